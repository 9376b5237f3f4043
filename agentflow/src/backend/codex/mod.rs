//! Codex CLI, run as `codex exec --json`.

mod check;
mod config;
mod events;

use schemars::Schema;

use super::{
    Adapter, Decoder, Request,
    launch::{self, Launch, Result},
    schema::{Dialect, Lowered},
    secrets::{self, PROVIDER_KEY, Secrets},
};
use crate::{Problem, profile::ProfileSpec, target::Invocation};

const HOME: &str = "home/.codex";
const CONFIG: &str = "home/.codex/agentflow.config.toml";
const MAX_PROMPT_CHARS: usize = 1 << 20;

pub struct Codex;

impl Adapter for Codex {
    fn check(&self, profile: &ProfileSpec, output: Option<&Schema>, _: bool) -> Vec<Problem> {
        let secrets = secrets(profile);
        check::problems(profile)
            .chain(secrets.one_key())
            .chain(secrets::reserved(&secrets.tools, &["CODEX_"]))
            .chain(secrets::reserved(&secrets.mcp, &["CODEX_"]))
            .chain(Lowered::problems(output, Dialect::Strict))
            .collect()
    }

    fn prepare(&self, request: &Request<'_>) -> Result<Invocation> {
        let profile = request.profile;
        let prompt = launch::prompt(request)?;
        let size = prompt.chars().count();
        launch::within(size, MAX_PROMPT_CHARS, "characters that Codex takes")?;

        let mut launch = Launch::new("codex", request);
        launch.args(["exec"]);
        launch.args(&profile.extra_args);
        launch.args(["--json", "--strict-config", "--skip-git-repo-check"]);
        launch.args(["--profile", "agentflow"]);
        if let Some(lowered) = Lowered::for_request(request, Dialect::Strict)? {
            let path = launch.json("output-schema.json", lowered.schema())?;
            launch.option("--output-schema", Some(path));
        }
        launch.option("resume", request.session());
        launch.args(["-"]);

        let secrets = secrets(profile);
        // Codex's own provider ignores `OPENAI_API_KEY`.
        let key_name = match profile.provider {
            Some(_) => PROVIDER_KEY,
            None => "CODEX_API_KEY",
        };
        launch.export(secrets.key().map(|(_, file)| (key_name, file)))?;
        launch.export(secrets.mcp.clone())?;
        launch.export(secrets.tools.clone())?;
        let hidden = secrets.mcp.keys().map(|name| name.as_str());
        let config = config::render(request, hidden.chain([key_name]).collect())?;

        launch.file(CONFIG, config)?;
        launch.skills(&format!("{HOME}/skills"))?;
        launch.env("CODEX_HOME", launch.path(HOME))?;
        if !request.layout.in_container {
            // Codex leaves out `apply_patch` when its home is inside the temporary directory.
            launch.env("TMPDIR", launch.path("tmp"))?;
        }
        launch.keep([CONFIG, &format!("{HOME}/sessions")])?;
        launch.through("start.sh", include_str!("start.sh"), &[])?;
        launch.lend_login(".codex/auth.json", secrets.key().is_some())?;
        Ok(launch.finish(prompt))
    }

    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder> {
        let has_key = secrets(request.profile).key().is_some();
        Box::new(events::Reader::new(request, has_key))
    }
}

fn secrets(profile: &ProfileSpec) -> Secrets<'_> {
    Secrets::of(profile, |name| {
        matches!(name, "CODEX_API_KEY" | "OPENAI_API_KEY")
    })
}
