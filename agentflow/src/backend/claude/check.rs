//! The settings that Claude Code would change or drop without a word.

use schemars::Schema;

use crate::{
    Problem,
    backend::{
        check::{self, refuse},
        launch::word,
        schema::{Dialect, Lowered},
    },
    profile::{McpTransport, ProfileSpec, ReasoningEffort},
};

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "--model", "--fallback-model", "--effort", "--max-turns", "--agent", "--agents",
    "--tools", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools",
    "--permission-mode", "--permission-prompts", "--permission-prompt-tool", "--add-dir",
    "--dangerously-skip-permissions", "--allow-dangerously-skip-permissions", "--restricted",
    "--settings", "--setting-sources", "--mcp-config", "--strict-mcp-config", "--bare",
    "--safe-mode", "--plugin-dir", "--plugin-url", "--disable-slash-commands", "--chrome",
    "-p", "--print", "--input-format", "--output-format", "--json-schema", "--verbose",
    "-c", "--continue", "-r", "--resume", "--session-id", "--fork-session", "--from-pr",
    "--no-session-persistence", "-w", "--worktree", "--bg", "--background", "--cloud",
    "--environment", "--teleport", "--remote-control", "-h", "--help", "-v", "--version",
];

/// Linux's limit on one argument, which is how Claude Code takes a schema.
const MAX_SCHEMA_BYTES: usize = (128 << 10) - 1;

pub fn problems(profile: &ProfileSpec, output: Option<&Schema>) -> Vec<Problem> {
    let settings = &profile.model_settings;
    let (efforts, longest_reply) = limits(profile.model.as_deref().unwrap_or_default());
    let mut problems = check::extra_args(profile, FLAGS);
    problems.extend(refuse(
        settings
            .reasoning_effort
            .is_some_and(|effort| !efforts.contains(&effort)),
        "model_settings.reasoning_effort",
        match efforts {
            [] => "Claude Code sends this model no effort; remove the setting".into(),
            _ => format!(
                "Claude Code sends this model only {}",
                Vec::from_iter(efforts.iter().map(word)).join(", ")
            ),
        },
    ));
    problems.extend(refuse(
        settings
            .max_output_tokens
            .is_some_and(|asked| asked > longest_reply),
        "model_settings.max_output_tokens",
        format_args!("Claude Code allows this model at most {longest_reply}; lower the setting"),
    ));
    problems.extend(profile.mcps.iter().filter_map(|server| {
        refuse(
            server.tool_timeout_sec.is_some_and(|seconds| seconds < 1.0),
            &format!("mcps.{}.tool_timeout_sec", server.name),
            "Claude Code ignores a timeout under one second; raise it",
        )
    }));
    problems.extend(profile.mcps.iter().filter_map(|server| {
        let McpTransport::StreamableHttp { url, headers, .. } = &server.transport else {
            return None;
        };
        refuse(
            headers.values().chain([url]).any(|text| text.contains("${")),
            &format!("mcps.{}", server.name),
            "Claude Code would expand `${` in a URL or a header; for a secret, use `env_http_headers`",
        )
    }));
    match output.map(|schema| Lowered::new(schema, Dialect::Tool)) {
        Some(Ok(lowered)) => problems.extend(refuse(
            lowered.schema().to_string().len() > MAX_SCHEMA_BYTES,
            "output",
            "the schema is past the 128 KiB that Claude Code takes; shorten the type or its docs",
        )),
        Some(Err(refused)) => problems.extend(refused),
        None => {}
    }
    problems
}

/// The efforts that Claude Code passes on to a model, and the most output tokens it asks for.
fn limits(model: &str) -> (&'static [ReasoningEffort], u64) {
    use ReasoningEffort::{High, Low, Max, Medium, XHigh};
    let is = |families: &[&str]| families.iter().any(|family| model.contains(family));
    if is(&["claude-3", "opus-4-0", "opus-4-1", "opus-4-2025"]) {
        (&[], 32_000)
    } else if is(&["haiku-4-5", "sonnet-4-0", "sonnet-4-5", "sonnet-4-2025"]) {
        (&[], 64_000)
    } else if is(&["opus-4-5"]) {
        (&[Low, Medium, High], 64_000)
    } else if is(&["opus-4-6", "sonnet-4-6"]) {
        (&[Low, Medium, High, Max], 128_000)
    } else {
        (&[Low, Medium, High, XHigh, Max], 128_000)
    }
}
