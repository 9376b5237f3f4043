//! Pi's `models.json`, which declares a custom provider and its one model.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    backend::{
        launch::{self, Result},
        secrets::NO_KEY,
    },
    profile::{ProfileSpec, Provider, ReasoningEffort, WireApi},
};

/// The id of a custom provider. The profile's own label could be that of a built-in one.
pub const PROVIDER: &str = "agentflow";

/// The variable that names the key's file. Pi reads it, so no process has the key in its
/// environment.
pub const KEY_FILE: &str = "AGENTFLOW_KEY_FILE";

const DEFAULT_WINDOW: u64 = 128_000;
/// What Pi holds back from the window, and room for its own prompt and the start of a reply.
const OVERHEAD_TOKENS: u64 = 4096 + 4096;

#[derive(Serialize)]
pub struct Models<'a> {
    providers: BTreeMap<&'static str, Endpoint<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint<'a> {
    base_url: &'a str,
    api: &'static str,
    api_key: String,
    headers: BTreeMap<&'a str, String>,
    models: [Model<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Model<'a> {
    id: &'a str,
    context_window: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    /// Without this, Pi ignores the thinking level.
    reasoning: bool,
    /// Without this, Pi lowers `xhigh` and `max` to `high`.
    thinking_level_map: BTreeMap<&'static str, &'static str>,
    sampling_params: BTreeMap<&'static str, f64>,
    compat: BTreeMap<&'static str, &'static str>,
}

impl<'a> Models<'a> {
    pub fn new(profile: &'a ProfileSpec, provider: &'a Provider, prompt: &str) -> Result<Self> {
        let settings = &profile.model_settings;
        let id = profile.model.as_deref().unwrap_or_default();
        let mut compat = BTreeMap::new();
        if provider.wire_api == WireApi::GoogleGenerativeAi && !id.contains("gemini-2") {
            // For a model that it does not know, Pi would leave the effort to the provider.
            compat.insert("thinkingConfig", "level");
        }
        let model = Model {
            id,
            compat,
            context_window: context_window(settings.context_window, prompt)?,
            max_tokens: settings.max_output_tokens,
            reasoning: settings.reasoning_effort.is_some(),
            thinking_level_map: match (settings.reasoning_effort, provider.wire_api) {
                (Some(ReasoningEffort::XHigh), _) => [("xhigh", "xhigh")].into(),
                (Some(ReasoningEffort::Max), _) => [("max", "max")].into(),
                (Some(ReasoningEffort::None), WireApi::ChatCompletions) => [("off", "none")].into(),
                _ => BTreeMap::new(),
            },
            sampling_params: (settings.temperature.iter())
                .map(|&degrees| ("temperature", degrees))
                .collect(),
        };
        let endpoint = Endpoint {
            base_url: launch::base_url(provider),
            api: match provider.wire_api {
                WireApi::Responses => "openai-responses",
                WireApi::ChatCompletions => "openai-completions",
                WireApi::AnthropicMessages => "anthropic-messages",
                WireApi::GoogleGenerativeAi => "google-generative-ai",
            },
            api_key: match provider.api_key_env {
                Some(_) => format!("!cat \"${KEY_FILE}\""),
                None => NO_KEY.into(),
            },
            headers: (provider.headers.iter())
                .map(|(name, value)| (name.as_str(), literal(value)))
                .collect(),
            models: [model],
        };
        Ok(Self {
            providers: [(PROVIDER, endpoint)].into(),
        })
    }
}

/// Pi shrinks its replies, down to one token, as a prompt fills the window. So a prompt must fit a
/// stated window, and where none is stated, the provider is left to judge.
fn context_window(stated: Option<u64>, prompt: &str) -> Result<u64> {
    // Pi's estimate is 3.5 UTF-16 units to a token.
    let tokens = (prompt.encode_utf16().count() * 2).div_ceil(7);
    let Some(window) = stated else {
        return Ok(DEFAULT_WINDOW.max(2 * tokens as u64));
    };
    let room = usize::try_from(window.saturating_sub(OVERHEAD_TOKENS)).unwrap_or(usize::MAX);
    launch::within(tokens, room, "tokens that fit in `context_window`")?;
    Ok(window)
}

/// Whether a window leaves any room for a prompt.
pub fn is_usable(window: u64) -> bool {
    window > OVERHEAD_TOKENS
}

/// Pi expands `$NAME` in a value, and runs one that starts with `!` as a command.
fn literal(value: &str) -> String {
    let escape = if value.starts_with('!') { "$" } else { "" };
    format!("{escape}{}", value.replace('$', "$$"))
}
