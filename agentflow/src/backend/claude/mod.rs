//! Claude Code, run as `claude --print` with JSON lines in and out.

mod check;
mod events;
mod mcp;

use schemars::Schema;
use serde_json::json;

use super::{
    Adapter, Decoder, Request,
    launch::{self, Launch, Result},
    schema::{Dialect, Lowered},
    secrets::{self, NO_KEY, Secrets},
};
use crate::{
    Problem,
    profile::{ProfileSpec, ToolAccess, WebSearch},
    target::Invocation,
};

const HOME: &str = "home/.claude";
const SKILLS: &str = "home/.claude/skills";
const MAX_INPUT_BYTES: usize = 10_000_000;
const API_KEY: &str = "ANTHROPIC_API_KEY";
const BEARER_TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
const WEB_TOOLS: [&str; 2] = ["WebSearch", "WebFetch"];

const SWITCHES: &[&str] = &[
    // Everything but the provider's own endpoint.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS",
    // Work in the background would end in a second result.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
    // Either would answer with a model other than the profile's.
    "CLAUDE_CODE_DISABLE_LEGACY_MODEL_REMAP",
    "CLAUDE_CODE_NO_MODEL_FALLBACK",
];

pub struct Claude;

impl Adapter for Claude {
    fn check(&self, profile: &ProfileSpec, output: Option<&Schema>, _: bool) -> Vec<Problem> {
        let secrets = secrets(profile);
        let mut problems = check::problems(profile, output);
        problems.extend(secrets.one_key());
        problems.extend(secrets::reserved(
            &secrets.tools,
            &["ANTHROPIC_", "CLAUDE_"],
        ));
        problems
    }

    fn reports_cost(&self, profile: &ProfileSpec) -> bool {
        let model = profile.model.as_deref();
        profile.provider.is_none() || model.is_none_or(|model| model.starts_with("claude-"))
    }

    fn prepare(&self, request: &Request<'_>) -> Result<Invocation> {
        let profile = request.profile;
        let settings = &profile.model_settings;
        // `client_composed` stops `/command` and `@file` from being acted on.
        let message = json!({ "role": "user", "content": launch::prompt(request)? });
        let input = json!({ "type": "user", "message": message, "client_composed": true });
        let input = format!("{input}\n");
        launch::within(input.len(), MAX_INPUT_BYTES, "bytes that Claude Code takes")?;

        let mut launch = Launch::new("claude", request);
        launch.args(&profile.extra_args);
        launch.args(["--print", "--verbose"]);
        launch.args([
            "--input-format",
            "stream-json",
            "--output-format",
            "stream-json",
        ]);
        // Otherwise the workspace's settings run hooks and choose where the key is sent.
        launch.args(["--setting-sources", "user", "--strict-mcp-config"]);
        launch.option("--model", profile.model.as_ref());
        launch.option("--effort", settings.reasoning_effort.map(launch::word));
        launch.option("--max-turns", settings.max_turns);
        launch.option("--tools", Some(tools(profile).join(",")));
        let lowered = Lowered::for_request(request, Dialect::Tool)?;
        launch.option("--json-schema", lowered.as_ref().map(Lowered::schema));
        launch.option("--resume", request.session());
        permissions(&mut launch, request)?;

        launch.env("CLAUDE_CONFIG_DIR", launch.path(HOME))?;
        // It retries even a 401, by default for three minutes.
        launch.env("CLAUDE_CODE_MAX_RETRIES", 4)?;
        for switch in SWITCHES {
            launch.env(switch, 1)?;
        }
        if let Some(tokens) = settings.max_output_tokens {
            launch.env("CLAUDE_CODE_MAX_OUTPUT_TOKENS", tokens)?;
        }
        launch.skills(SKILLS)?;
        launch.keep([&format!("{HOME}/projects"), "mcp.json"])?;
        connect(&mut launch, profile)?;
        Ok(launch.finish(input))
    }

    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder> {
        Box::new(events::Reader::new(request))
    }
}

fn secrets(profile: &ProfileSpec) -> Secrets<'_> {
    Secrets::of(profile, |name| {
        [API_KEY, BEARER_TOKEN, "CLAUDE_CODE_OAUTH_TOKEN"].contains(&name)
    })
}

fn tools(profile: &ProfileSpec) -> Vec<&'static str> {
    let mut tools = vec!["Read", "Glob", "Grep"];
    if profile.tools == ToolAccess::ReadWrite {
        tools.extend(["Write", "Edit", "NotebookEdit", "Bash"]);
    }
    if profile.model_settings.web_search != Some(WebSearch::Disabled) {
        tools.extend(WEB_TOOLS);
    }
    if !profile.skills.is_empty() {
        tools.push("Skill");
    }
    tools
}

/// In a container everything is allowed. On the host, Claude Code's own checks stay on.
fn permissions(launch: &mut Launch<'_>, request: &Request<'_>) -> Result {
    let (profile, layout) = (request.profile, request.layout);
    if layout.in_container {
        launch.args(["--permission-mode", "bypassPermissions"]);
        // Without this, root may not use that mode.
        return launch.env("IS_SANDBOX", 1);
    }
    let writes = profile.tools == ToolAccess::ReadWrite;
    launch.args([
        "--permission-mode",
        if writes { "acceptEdits" } else { "dontAsk" },
    ]);
    let readable = [&layout.bundle, &launch.path(SKILLS)].map(|path| format!("Read(/{path}/**)"));
    let mut allow = [&readable[..], &["Skill".into()]].concat();
    allow.extend(
        profile
            .mcps
            .iter()
            .map(|server| format!("mcp__{}", server.name)),
    );
    if profile.model_settings.web_search == Some(WebSearch::Live) {
        allow.extend(WEB_TOOLS.map(String::from));
    }
    let settings = json!({
        "permissions": { "allow": allow },
        "sandbox": {
            "enabled": writes,
            "failIfUnavailable": writes,
            "autoAllowBashIfSandboxed": true,
            "allowUnsandboxedCommands": false,
        },
    });
    launch.json(&format!("{HOME}/settings.json"), &settings)?;
    Ok(())
}

/// Gives Claude Code its provider and its MCP servers, and keeps their secrets from the rest.
fn connect(launch: &mut Launch<'_>, profile: &ProfileSpec) -> Result {
    let secrets = secrets(profile);
    let key = secrets.key().map(|(name, file)| match name.as_str() {
        name if profile.provider.is_none() || name == BEARER_TOKEN => (name.to_owned(), file),
        _ => (API_KEY.to_owned(), file),
    });
    if let Some(provider) = &profile.provider {
        launch.env("ANTHROPIC_BASE_URL", launch::base_url(provider))?;
        let headers = provider
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}"));
        launch.env(
            "ANTHROPIC_CUSTOM_HEADERS",
            Vec::from_iter(headers).join("\n"),
        )?;
        if key.is_none() {
            launch.env(API_KEY, NO_KEY)?;
        }
    }
    let of_servers = secrets
        .mcp
        .iter()
        .map(|(name, &file)| (mcp::variable(name), file));
    let hidden = Vec::from_iter(key.into_iter().chain(of_servers));
    let mut names = Vec::from_iter(hidden.iter().map(|(name, _)| name.clone()));
    launch.export(hidden)?;
    launch.export(secrets.tools.clone())?;

    // The Bash tool runs this before each command.
    let unset = launch.file("tool-env.sh", secrets::unset(&names))?;
    launch.env("CLAUDE_ENV_FILE", unset)?;
    if !profile.mcps.is_empty() {
        names.extend(secrets.tools.keys().map(ToString::to_string));
        let config = launch.json("mcp.json", &mcp::Config::new(&profile.mcps, &names))?;
        launch.option("--mcp-config", Some(config));
        launch.env(mcp::DOLLAR, '$')?;
    }
    launch.lend_login(".claude/.credentials.json", secrets.key().is_some())
}
