//! Harbor's Terminus 2, run by a controller that is copied into the container.

mod events;

use std::collections::BTreeMap;

use schemars::Schema;
use serde::Serialize;

use super::{
    Adapter, Decoder, Request,
    check::refuse,
    launch::{self, Launch, Result},
    secrets::{self, NO_KEY, PROVIDER_KEY, Secrets},
};
use crate::{
    Problem,
    profile::{ModelSettings, ProfileSpec, Provider, WireApi},
    target::Invocation,
};

const TRAJECTORY: &str = "terminus-trajectory";

/// Terminus has no limit of its own, and does not pause between turns.
const DEFAULT_MAX_TURNS: u32 = 500;

pub struct Terminus;

/// What `controller.py` reads from its standard input. It holds no secret.
#[derive(Serialize)]
struct Task<'a> {
    prompt: &'a str,
    answer_schema: Option<&'a Schema>,
    /// The directory of the turn to continue, and that of this one.
    previous_logs: Option<&'a str>,
    logs: String,
    workspace: &'a str,
    skills: Option<String>,
    requested_model: &'a str,
    model: String,
    api_base: Option<&'a str>,
    headers: Option<&'a BTreeMap<String, String>>,
    /// The variable from which LiteLLM takes the custom provider's key.
    key_variable: Option<&'static str>,
    /// The variables that the terminal must not have.
    hidden: Vec<&'a str>,
    settings: ModelSettings,
}

impl Adapter for Terminus {
    fn check(&self, profile: &ProfileSpec, _: Option<&Schema>, _: bool) -> Vec<Problem> {
        let refusals = [
            refuse(
                profile.model.is_none(),
                "model",
                "Terminus has no default model; name one",
            ),
            refuse(
                profile.model_settings.max_turns == Some(1),
                "model_settings.max_turns",
                "Terminus needs a second turn to confirm that it is done; allow at least 2",
            ),
        ];
        let reserved = secrets::reserved(&Secrets::of_vendors(profile).tools, &["LITELLM_"]);
        refusals.into_iter().flatten().chain(reserved).collect()
    }

    fn reports_cost(&self, profile: &ProfileSpec) -> bool {
        profile.provider.is_none()
    }

    fn prepare(&self, request: &Request<'_>) -> Result<Invocation> {
        let profile = request.profile;
        let provider = profile.provider.as_ref();
        let mut launch = Launch::new("python3", request);
        launch.file(
            "harbor.lock.json",
            include_str!("../../../image/harbor.lock.json"),
        )?;
        let controller = launch.file("controller.py", include_str!("controller.py"))?;
        // Isolated, so that no module of the workspace or the home is imported.
        launch.args(["-I", &controller]);
        launch.keep([TRAJECTORY])?;

        let secrets = Secrets::of_vendors(profile);
        launch.export(secrets.tools.clone())?;
        let hidden = match (provider, secrets.key()) {
            (None, _) => {
                launch.export(secrets.provider.clone())?;
                secrets.provider.keys().map(|name| name.as_str()).collect()
            }
            (Some(_), key) => {
                match key {
                    Some((_, file)) => launch.export([(PROVIDER_KEY, file)])?,
                    None => launch.env(PROVIDER_KEY, NO_KEY)?,
                }
                vec![PROVIDER_KEY]
            }
        };

        let mut settings = profile.model_settings.clone();
        settings.max_turns.get_or_insert(DEFAULT_MAX_TURNS);
        let requested_model = profile.model.as_deref().unwrap_or_default();
        let (prefix, key_variable) = provider.map(litellm_route).unzip();
        let skills = launch.skills("skills")?;
        let task = Task {
            prompt: &launch::prompt(request)?,
            answer_schema: request.output,
            previous_logs: request.session(),
            logs: logs(request),
            workspace: &request.layout.workspace,
            skills: skills.first().map(|_| launch.path("skills")),
            requested_model,
            model: format!("{}{requested_model}", prefix.unwrap_or_default()),
            api_base: provider.map(launch::base_url),
            headers: provider.map(|provider| &provider.headers),
            key_variable,
            hidden,
            settings,
        };
        Ok(launch.finish(serde_json::to_string(&task).map_err(launch::unwritable)?))
    }

    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder> {
        Box::new(events::Reader::new(request, logs(request)))
    }
}

/// The directory for this turn's trajectory. A repair turn's lies inside that of the turn before.
fn logs(request: &Request<'_>) -> String {
    match request.session() {
        Some(previous) => format!("{previous}/repair"),
        None => request.layout.runtime_path(TRAJECTORY),
    }
}

/// LiteLLM's prefix for a protocol, and the variable that it takes the key from.
///
/// Every id gets the prefix, since one with a `/` would otherwise be read as naming a provider.
fn litellm_route(provider: &Provider) -> (&'static str, &'static str) {
    match provider.wire_api {
        WireApi::Responses => ("openai/responses/", "OPENAI_API_KEY"),
        WireApi::ChatCompletions => ("openai/", "OPENAI_API_KEY"),
        WireApi::AnthropicMessages => ("anthropic/", "ANTHROPIC_API_KEY"),
        WireApi::GoogleGenerativeAi => ("gemini/", "GEMINI_API_KEY"),
    }
}
