//! Codex's profile file, `agentflow.config.toml`.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    EnvName,
    backend::{
        Request,
        launch::{self, Result},
        secrets::PROVIDER_KEY,
    },
    profile::{McpServer, McpTransport, Provider, ReasoningEffort, ToolAccess, WebSearch},
};

/// The id of a custom provider. The profile's own label could be one that Codex reserves.
const PROVIDER: &str = "agentflow";

/// Renders the settings. Tool commands don't get the variables in `hidden`.
pub fn render(request: &Request<'_>, hidden: Vec<&str>) -> Result<String> {
    let profile = request.profile;
    let config = Config {
        fixed: toml::from_str(include_str!("config.toml")).map_err(launch::unwritable)?,
        model: profile.model.as_deref(),
        model_provider: profile.provider.as_ref().map(|_| PROVIDER),
        model_reasoning_effort: profile.model_settings.reasoning_effort,
        model_context_window: profile.model_settings.context_window,
        web_search: profile.model_settings.web_search,
        sandbox_mode: match (request.layout.in_container, profile.tools) {
            // Codex's sandbox can't start in a hardened container, where the mount does its job.
            (true, _) => "danger-full-access",
            (false, ToolAccess::ReadOnly) => "read-only",
            (false, ToolAccess::ReadWrite) => "workspace-write",
        },
        shell_environment_policy: ShellEnvironment { exclude: hidden },
        projects: [(request.layout.workspace.as_str(), UNTRUSTED)].into(),
        model_providers: (profile.provider.iter())
            .map(|provider| (PROVIDER, provider.into()))
            .collect(),
        mcp_servers: (profile.mcps.iter())
            .map(|server| (server.name.as_str(), server.into()))
            .collect(),
    };
    toml::to_string(&config).map_err(launch::unwritable)
}

#[derive(Serialize)]
struct Config<'a> {
    model: Option<&'a str>,
    model_provider: Option<&'a str>,
    model_reasoning_effort: Option<ReasoningEffort>,
    model_context_window: Option<u64>,
    web_search: Option<WebSearch>,
    sandbox_mode: &'a str,
    #[serde(flatten)]
    fixed: toml::Table,
    shell_environment_policy: ShellEnvironment<'a>,
    projects: BTreeMap<&'a str, Project>,
    model_providers: BTreeMap<&'a str, ModelProvider<'a>>,
    mcp_servers: BTreeMap<&'a str, Server<'a>>,
}

#[derive(Serialize)]
struct ShellEnvironment<'a> {
    exclude: Vec<&'a str>,
}

#[derive(Serialize)]
struct Project {
    trust_level: &'static str,
}

/// A trusted workspace's own config would override the profile.
const UNTRUSTED: Project = Project {
    trust_level: "untrusted",
};

#[derive(Serialize)]
struct ModelProvider<'a> {
    name: &'a str,
    base_url: &'a str,
    env_key: Option<&'a str>,
    http_headers: &'a BTreeMap<String, String>,
    request_max_retries: u8,
}

impl<'a> From<&'a Provider> for ModelProvider<'a> {
    fn from(provider: &'a Provider) -> Self {
        Self {
            // Some names, such as `OpenAI`, switch on endpoints that a gateway lacks.
            name: PROVIDER,
            base_url: launch::base_url(provider),
            env_key: provider.api_key_env.as_ref().map(|_| PROVIDER_KEY),
            http_headers: &provider.headers,
            // These are silent, and multiply the five reconnections that Codex does report.
            request_max_retries: 0,
        }
    }
}

#[derive(Serialize)]
struct Server<'a> {
    /// Without this, a server that fails or is slow to start is left out in silence.
    required: bool,
    /// Nobody is there to ask, and declaring the server is the approval.
    default_tools_approval_mode: &'static str,
    startup_timeout_sec: Option<f64>,
    tool_timeout_sec: Option<f64>,
    #[serde(flatten)]
    transport: Transport<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Transport<'a> {
    Stdio {
        command: &'a str,
        args: &'a [String],
        env: &'a BTreeMap<EnvName, String>,
        env_vars: Vec<&'a EnvName>,
    },
    Http {
        url: &'a str,
        http_headers: &'a BTreeMap<String, String>,
        env_http_headers: &'a BTreeMap<String, EnvName>,
        bearer_token_env_var: Option<&'a EnvName>,
    },
}

impl<'a> From<&'a McpServer> for Server<'a> {
    fn from(server: &'a McpServer) -> Self {
        Self {
            required: true,
            default_tools_approval_mode: "approve",
            startup_timeout_sec: server.startup_timeout_sec,
            tool_timeout_sec: server.tool_timeout_sec,
            transport: match &server.transport {
                McpTransport::Stdio { command, args, env } => Transport::Stdio {
                    command,
                    args,
                    env,
                    env_vars: server.secret_env.keys().collect(),
                },
                McpTransport::StreamableHttp {
                    url,
                    headers,
                    env_http_headers,
                    bearer_token_env_var,
                } => Transport::Http {
                    url,
                    http_headers: headers,
                    env_http_headers,
                    bearer_token_env_var: bearer_token_env_var.as_ref(),
                },
            },
        }
    }
}
