//! The settings that Pi would drop without a word, or could not enforce.

use super::models;
use crate::{
    Problem,
    backend::check::{self, refuse},
    profile::{ProfileSpec, ReasoningEffort, ToolAccess, WireApi},
};

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "--provider", "--model", "--models", "--api-key", "--thinking", "--agent-dir",
    "-t", "--tools", "-xt", "--exclude-tools", "-nt", "--no-tools", "-nbt", "--no-builtin-tools",
    "-e", "--extension", "--skill", "-a", "--approve", "--mode", "-p", "--print",
    "-c", "--continue", "-r", "--resume", "--session", "--session-id", "--session-dir", "--fork",
    "--no-session", "--export", "--list-models", "-h", "--help", "-v", "--version",
];

pub fn problems(profile: &ProfileSpec, in_container: bool) -> impl Iterator<Item = Problem> {
    let settings = &profile.model_settings;
    let protocol = profile.provider.as_ref().map(|provider| provider.wire_api);
    let is_openai = matches!(
        protocol,
        Some(WireApi::Responses | WireApi::ChatCompletions)
    );
    let is_extreme = |effort| matches!(effort, ReasoningEffort::XHigh | ReasoningEffort::Max);
    let refusals = [
        refuse(
            protocol.is_some() && profile.model.is_none(),
            "model",
            "Pi has no default model for a custom provider; name one",
        ),
        refuse(
            settings.temperature.is_some() && !is_openai,
            "model_settings.temperature",
            "Pi sends a temperature only to a custom provider whose `wire_api` is `responses` or \
             `chat_completions`; remove the setting",
        ),
        refuse(
            settings.reasoning_effort.is_some_and(is_extreme) && protocol.is_some() && !is_openai,
            "model_settings.reasoning_effort",
            "on this protocol Pi has no thinking budget above that of `high`; lower the setting",
        ),
        refuse(
            settings
                .context_window
                .is_some_and(|window| !models::is_usable(window)),
            "model_settings.context_window",
            "Pi needs 8192 tokens of the window for itself; raise the setting",
        ),
        refuse(
            !in_container && profile.tools == ToolAccess::ReadWrite,
            "tools",
            "Pi has no sandbox to keep its writes inside the workspace; \
             make the profile read-only, or use a container",
        ),
        refuse(
            !in_container && !profile.extensions.is_empty(),
            "extensions",
            "outside a container nothing holds an extension to read-only access; use a container",
        ),
    ];
    (refusals.into_iter().flatten()).chain(check::extra_args(profile, FLAGS))
}
