//! The settings that Codex would change or drop without a word.

use crate::{
    Problem,
    backend::check::{self, refuse},
    profile::{ProfileSpec, WebSearch},
};

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-m", "--model", "-p", "--profile", "--oss", "--local-provider", "--enable", "--disable",
    "-s", "--sandbox", "--approve-for-me", "--full-auto", "--yolo", "--add-dir", "--trust",
    "--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust", "--search",
    "-C", "--cd", "--worktree", "--cloud", "--env", "--remote", "--remote-auth-token-env",
    "--json", "--output-schema", "--strict-config", "--skip-git-repo-check", "--ephemeral",
    "--ignore-user-config", "-h", "--help", "-V", "--version",
];

/// The tables and keys that `--config` may not reach.
#[rustfmt::skip]
const KEYS: &[&str] = &[
    "model", "model_provider", "model_providers", "openai_base_url", "chatgpt_base_url",
    "model_reasoning_effort", "model_context_window", "model_catalog_json", "profile", "profiles",
    "approval_policy", "sandbox_mode", "sandbox_workspace_write", "permissions",
    "default_permissions", "shell_environment_policy", "allow_login_shell", "projects",
    "project_root_markers", "web_search", "tools", "mcp_servers", "skills", "features", "agents",
];

pub fn problems(profile: &ProfileSpec) -> impl Iterator<Item = Problem> {
    let settings = &profile.model_settings;
    // Codex also knows a model under a gateway's prefix.
    let model = profile
        .model
        .as_deref()
        .and_then(|id| id.rsplit('/').next());
    let window = model.map_or(872_000, largest_window);
    let by_model = [
        refuse(
            settings.context_window.is_some_and(|asked| asked > window),
            "model_settings.context_window",
            format_args!("Codex allows this model at most {window}; lower the setting"),
        ),
        refuse(
            settings.web_search == Some(WebSearch::Live)
                && profile.provider.is_some()
                && model.is_none_or(uses_code_mode),
            "model_settings.web_search",
            "Codex offers this model no web search through a custom provider; remove the setting",
        ),
    ];
    (by_model.into_iter().flatten())
        .chain(check::extra_args(profile, FLAGS))
        .chain(config_overrides(&profile.extra_args))
}

/// Whether Codex's catalog has this model reach its tools through JavaScript.
fn uses_code_mode(model: &str) -> bool {
    let families = ["gpt-5.6", "gpt-6", "gpt-daybreak"];
    families.iter().any(|family| model.starts_with(family))
}

/// Where Codex caps a model's context window.
fn largest_window(model: &str) -> u64 {
    match model {
        "gpt-daybreak-red-latest" => 372_000,
        _ if uses_code_mode(model) => 872_000,
        _ => 272_000,
    }
}

fn config_overrides(args: &[String]) -> impl Iterator<Item = Problem> {
    args.iter().enumerate().filter_map(|(index, arg)| {
        let setting = match arg.strip_prefix("--config").or(arg.strip_prefix("-c"))? {
            "" => args.get(index + 1)?,
            attached => attached.trim_start_matches('='),
        };
        let key = setting
            .split(['.', '='])
            .next()?
            .trim_matches([' ', '"', '\'']);
        refuse(
            KEYS.contains(&key),
            "extra_args",
            format_args!(
                "`{key}` would override what the profile sets; use the profile's own setting"
            ),
        )
    })
}
