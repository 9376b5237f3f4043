//! The Pi coding agent, run as `pi --print --mode json`.

mod check;
mod events;
mod extensions;
mod models;

use schemars::Schema;
use serde_json::json;

use super::{
    Adapter, Decoder, Request,
    launch::{self, Launch, Result},
    schema::{Dialect, Lowered, OUTPUT_TOOL},
    secrets::{self, Secrets},
};
use crate::{
    Problem,
    profile::{ProfileSpec, ReasoningEffort, ToolAccess},
    target::Invocation,
};

const HOME: &str = "home/.pi/agent";
const SESSIONS: &str = "home/.pi/agent/sessions";

pub struct Pi;

impl Adapter for Pi {
    fn check(
        &self,
        profile: &ProfileSpec,
        output: Option<&Schema>,
        in_container: bool,
    ) -> Vec<Problem> {
        check::problems(profile, in_container)
            .chain(secrets::reserved(
                &Secrets::of_vendors(profile).tools,
                &["PI_"],
            ))
            .chain(Lowered::problems(output, Dialect::Tool))
            .collect()
    }

    fn reports_cost(&self, profile: &ProfileSpec) -> bool {
        profile.provider.is_none()
    }

    fn prepare(&self, request: &Request<'_>) -> Result<Invocation> {
        let profile = request.profile;
        let prompt = launch::prompt(request)?;
        let thinking = profile
            .model_settings
            .reasoning_effort
            .map(|effort| match effort {
                ReasoningEffort::None => "off".into(),
                effort => launch::word(effort),
            });

        let mut launch = Launch::new("pi", request);
        launch.args(&profile.extra_args);
        launch.args(["--mode", "json", "--offline"]);
        // Nothing is taken from the workspace or the directories above it.
        launch.args(["--no-approve", "--no-extensions", "--no-skills"]);
        launch.args(["--no-prompt-templates", "--no-context-files"]);
        launch.option(
            "--provider",
            profile.provider.as_ref().map(|_| models::PROVIDER),
        );
        launch.option("--model", profile.model.as_ref());
        launch.option("--thinking", thinking.as_ref());
        // A list without signs would also hide the extensions' tools.
        let tools = match profile.tools {
            ToolAccess::ReadOnly => "+grep,+find,+ls,-bash,-edit,-write",
            ToolAccess::ReadWrite => "+grep,+find,+ls",
        };
        launch.args(["--tools", tools]);
        launch.args(["--session-dir", &launch.path(SESSIONS)]);
        launch.option("--session", request.session());
        for skill in launch.skills("skills")? {
            launch.option("--skill", Some(skill));
        }

        let lowered = Lowered::for_request(request, Dialect::Tool)?;
        let bridge = json!({
            "model": profile.model,
            "thinking": thinking,
            "outputTool": OUTPUT_TOOL,
            "schema": lowered.as_ref().map(Lowered::schema),
        });
        let settings = launch.json("bridge.json", &bridge)?;
        launch.env("AGENTFLOW_PI_BRIDGE", settings)?;
        let bridge = launch.file("bridge.js", include_str!("bridge.js"))?;
        launch.option("--extension", Some(bridge));
        extensions::install(&mut launch, &profile.extensions)?;
        launch.args(["--print"]);

        launch.env("PI_CODING_AGENT_DIR", launch.path(HOME))?;
        launch.keep([SESSIONS, extensions::MANIFEST])?;
        connect(&mut launch, profile, &prompt)?;
        Ok(launch.finish(json!(prompt).to_string()))
    }

    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder> {
        Box::new(events::Reader::new(request))
    }
}

/// Gives Pi its provider, and keeps the key from tool commands.
fn connect(launch: &mut Launch<'_>, profile: &ProfileSpec, prompt: &str) -> Result {
    let secrets = Secrets::of_vendors(profile);
    launch.export(secrets.tools.clone())?;
    // Warming the cache would spend tokens that no event reports.
    let mut settings = json!({ "cacheWarming": "off" });
    if let Some(provider) = &profile.provider {
        let models = models::Models::new(profile, provider, prompt)?;
        launch.json(&format!("{HOME}/models.json"), &models)?;
        if let Some((_, file)) = secrets.key() {
            launch.secret(file, None);
            launch.env(models::KEY_FILE, file.path())?;
        }
    } else {
        launch.export(secrets.provider.clone())?;
        settings["shellCommandPrefix"] = secrets::unset(secrets.provider.keys()).into();
    }
    launch.json(&format!("{HOME}/settings.json"), &settings)?;
    launch.lend_login(".pi/agent/auth.json", secrets.key().is_some())
}
