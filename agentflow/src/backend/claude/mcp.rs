//! Claude Code's MCP file, which refers to secrets by variable and never holds one.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    EnvName,
    profile::{McpServer, McpTransport},
};

/// A variable that holds `$`. Claude Code has no other way to escape `${`.
pub const DOLLAR: &str = "AGENTFLOW_DOLLAR";

/// The name under which Claude Code gets a server's secret. It blanks some well-known names, such
/// as `NPM_TOKEN`, when they are used in a header.
pub fn variable(name: &EnvName) -> String {
    format!("AGENTFLOW_MCP_{name}")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Config<'a> {
    mcp_servers: BTreeMap<&'a str, Server<'a>>,
}

#[derive(Serialize)]
struct Server<'a> {
    #[serde(flatten)]
    transport: Transport<'a>,
    /// Milliseconds for one tool call.
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Transport<'a> {
    Stdio {
        command: String,
        args: Vec<String>,
        env: BTreeMap<&'a str, String>,
    },
    Http {
        url: &'a str,
        headers: BTreeMap<&'a str, String>,
    },
}

impl<'a> Config<'a> {
    /// `secrets` are all the secret variables that Claude Code has. A child would inherit them, so
    /// each is blanked for every server that does not declare it.
    pub fn new(servers: &'a [McpServer], secrets: &'a [String]) -> Self {
        let entry = |server: &'a McpServer| {
            let timeout = server
                .tool_timeout_sec
                .map(|seconds| (seconds * 1000.0).ceil() as u64);
            let transport = Transport::new(server, secrets);
            (server.name.as_str(), Server { transport, timeout })
        };
        Self {
            mcp_servers: servers.iter().map(entry).collect(),
        }
    }
}

impl<'a> Transport<'a> {
    fn new(server: &'a McpServer, secrets: &'a [String]) -> Self {
        match &server.transport {
            McpTransport::Stdio { command, args, env } => Self::Stdio {
                command: literal(command),
                args: args.iter().map(|arg| literal(arg)).collect(),
                env: (secrets.iter().map(|name| (name.as_str(), String::new())))
                    .chain(
                        env.iter()
                            .map(|(name, text)| (name.as_str(), literal(text))),
                    )
                    .chain(
                        server
                            .secret_env
                            .keys()
                            .map(|name| (name.as_str(), reference(name))),
                    )
                    .collect(),
            },
            McpTransport::StreamableHttp {
                url,
                headers,
                env_http_headers,
                bearer_token_env_var,
            } => {
                let bearer = |name| ("Authorization", format!("Bearer {}", reference(name)));
                Self::Http {
                    url,
                    headers: (headers
                        .iter()
                        .map(|(header, text)| (&**header, text.clone())))
                    .chain(
                        env_http_headers
                            .iter()
                            .map(|(header, name)| (&**header, reference(name))),
                    )
                    .chain(bearer_token_env_var.iter().map(bearer))
                    .collect(),
                }
            }
        }
    }
}

fn reference(name: &EnvName) -> String {
    format!("${{{}}}", variable(name))
}

/// This holds for a child process. An HTTP server's settings are expanded twice, so there `${` is
/// refused.
fn literal(text: &str) -> String {
    text.replace("${", &format!("${{{DOLLAR}}}{{"))
}
