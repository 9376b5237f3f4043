//! Builders for what an agent connects to: a provider and MCP servers.

use std::{collections::BTreeMap, marker::PhantomData};

use super::{McpServer, McpTransport, Provider, SecretRef, WireApi};
use crate::{EnvName, Problem};

/// A [`Provider`] so far. [`ProfileBuilder::build`](super::ProfileBuilder::build) checks it.
#[derive(Debug, Clone)]
#[must_use = "pass it to `ProfileBuilder::provider`"]
pub struct ProviderBuilder {
    provider: Provider,
    problems: Vec<Problem>,
}

impl Provider {
    /// Starts to describe an endpoint. With no [key](ProviderBuilder::api_key_env) it is keyless.
    ///
    /// ```
    /// use agentflow::profile::{AgentProfile, Codex, Provider, SecretRef, WireApi};
    ///
    /// let gateway = Provider::builder("gateway", "https://gateway.example/v1", WireApi::Responses)
    ///     .api_key_env("PROVIDER_KEY")
    ///     .header("x-team", "docs");
    /// let codex = AgentProfile::builder("default", Codex)
    ///     .provider(gateway)
    ///     .secret_env("PROVIDER_KEY", SecretRef::new("/run/secrets/provider"))
    ///     .build()?;
    /// # Ok::<(), agentflow::Problems>(())
    /// ```
    pub fn builder(
        name: impl Into<String>,
        base_url: impl Into<String>,
        wire_api: WireApi,
    ) -> ProviderBuilder {
        ProviderBuilder {
            provider: Self {
                name: name.into(),
                base_url: base_url.into(),
                wire_api,
                api_key_env: None,
                headers: BTreeMap::new(),
            },
            problems: Vec::new(),
        }
    }
}

impl ProviderBuilder {
    /// Names the variable of the profile's `secret_env` that holds the key.
    pub fn api_key_env(mut self, variable: impl AsRef<str>) -> Self {
        match env_name("api_key_env", variable.as_ref()) {
            Ok(variable) => self.provider.api_key_env = Some(variable),
            Err(problem) => self.problems.push(problem),
        }
        self
    }

    /// Sends a header that is not secret with each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.provider.headers.insert(name.into(), value.into());
        self
    }

    pub(super) fn finish(self, problems: &mut Vec<Problem>) -> Provider {
        problems.extend(under("provider", self.problems));
        self.provider
    }
}

/// Marks an [`McpBuilder`] for a child process of the agent.
#[derive(Debug, Clone, Copy)]
pub struct Stdio;

/// Marks an [`McpBuilder`] for a streamable HTTP endpoint.
#[derive(Debug, Clone, Copy)]
pub struct Http;

/// An [`McpServer`] so far, with the methods of its transport `T`.
/// [`ProfileBuilder::build`](super::ProfileBuilder::build) checks it.
#[derive(Debug, Clone)]
#[must_use = "pass it to `ProfileBuilder::mcp`"]
pub struct McpBuilder<T> {
    server: McpServer,
    problems: Vec<Problem>,
    transport: PhantomData<T>,
}

impl McpServer {
    /// Starts to describe a server that the agent starts, where the agent runs.
    pub fn stdio(name: impl Into<String>, command: impl Into<String>) -> McpBuilder<Stdio> {
        let transport = McpTransport::Stdio {
            command: command.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
        };
        McpBuilder::new(name.into(), transport)
    }

    /// Starts to describe a server that is reached over streamable HTTP.
    ///
    /// ```
    /// use agentflow::profile::{McpServer, SecretRef};
    ///
    /// let tracker = McpServer::streamable_http("tracker", "https://tracker.example/mcp")
    ///     .bearer_token_env_var("TRACKER_TOKEN")
    ///     .secret_env("TRACKER_TOKEN", SecretRef::new("/run/secrets/tracker"))
    ///     .tool_timeout_sec(120);
    /// ```
    pub fn streamable_http(name: impl Into<String>, url: impl Into<String>) -> McpBuilder<Http> {
        let transport = McpTransport::StreamableHttp {
            url: url.into(),
            headers: BTreeMap::new(),
            env_http_headers: BTreeMap::new(),
            bearer_token_env_var: None,
        };
        McpBuilder::new(name.into(), transport)
    }
}

impl<T> McpBuilder<T> {
    fn new(name: String, transport: McpTransport) -> Self {
        Self {
            server: McpServer {
                name,
                transport,
                secret_env: BTreeMap::new(),
                startup_timeout_sec: None,
                tool_timeout_sec: None,
            },
            problems: Vec::new(),
            transport: PhantomData,
        }
    }

    /// Fills a variable for this server from a secret file. The agent's tools don't get it.
    pub fn secret_env(mut self, variable: impl AsRef<str>, file: SecretRef) -> Self {
        let added = add_secret(&mut self.server.secret_env, variable.as_ref(), file);
        self.problems.extend(added.err());
        self
    }

    /// Limits how long the server may take to start.
    pub fn startup_timeout_sec(mut self, seconds: impl Into<f64>) -> Self {
        self.server.startup_timeout_sec = Some(seconds.into());
        self
    }

    /// Limits how long one tool call may take.
    pub fn tool_timeout_sec(mut self, seconds: impl Into<f64>) -> Self {
        self.server.tool_timeout_sec = Some(seconds.into());
        self
    }

    fn variable(&mut self, key: &str, name: &str) -> Option<EnvName> {
        let refuse = |problem| self.problems.push(problem);
        env_name(key, name).map_err(refuse).ok()
    }

    pub(super) fn finish(self, index: usize, problems: &mut Vec<Problem>) -> McpServer {
        problems.extend(under(&format!("mcps[{index}]"), self.problems));
        self.server
    }
}

impl McpBuilder<Stdio> {
    /// Adds an argument.
    pub fn arg(self, arg: impl Into<String>) -> Self {
        self.args([arg])
    }

    /// Adds arguments.
    pub fn args(mut self, more: impl IntoIterator<Item: Into<String>>) -> Self {
        if let McpTransport::Stdio { args, .. } = &mut self.server.transport {
            args.extend(more.into_iter().map(Into::into));
        }
        self
    }

    /// Sets a variable that is not secret.
    pub fn env(mut self, variable: impl AsRef<str>, value: impl Into<String>) -> Self {
        if let Some(variable) = self.variable("env", variable.as_ref())
            && let McpTransport::Stdio { env, .. } = &mut self.server.transport
        {
            env.insert(variable, value.into());
        }
        self
    }
}

impl McpBuilder<Http> {
    /// Sends a header that is not secret.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        if let McpTransport::StreamableHttp { headers, .. } = &mut self.server.transport {
            headers.insert(name.into(), value.into());
        }
        self
    }

    /// Sends a header whose value is that of a secret variable.
    pub fn env_http_header(mut self, name: impl Into<String>, variable: impl AsRef<str>) -> Self {
        let name = name.into();
        if let Some(variable) =
            self.variable(&format!("env_http_headers.{name}"), variable.as_ref())
            && let McpTransport::StreamableHttp {
                env_http_headers, ..
            } = &mut self.server.transport
        {
            env_http_headers.insert(name, variable);
        }
        self
    }

    /// Sends the value of a secret variable as a bearer token.
    pub fn bearer_token_env_var(mut self, variable: impl AsRef<str>) -> Self {
        let variable = self.variable("bearer_token_env_var", variable.as_ref());
        if let McpTransport::StreamableHttp {
            bearer_token_env_var,
            ..
        } = &mut self.server.transport
        {
            *bearer_token_env_var = variable;
        }
        self
    }
}

/// The error doesn't quote `name`, since the usual mistake is to put the secret itself there.
fn env_name(key: &str, name: &str) -> Result<EnvName, Problem> {
    EnvName::new(name).map_err(|_| {
        let reason = "this takes the name of a variable, not its value: \
                      ASCII letters, digits and `_`, with no digit first";
        Problem::new(key, reason)
    })
}

pub(super) fn add_secret(
    secrets: &mut BTreeMap<EnvName, SecretRef>,
    variable: &str,
    file: SecretRef,
) -> Result<(), Problem> {
    let variable = env_name("secret_env", variable)?;
    let key = format!("secret_env.{variable}");
    if *secrets.entry(variable).or_insert_with(|| file.clone()) == file {
        Ok(())
    } else {
        Err(Problem::new(key, super::credentials::TWO_FILES))
    }
}

/// Turns problems with the keys of a table into problems with dotted keys.
fn under(table: &str, problems: Vec<Problem>) -> impl Iterator<Item = Problem> {
    problems.into_iter().map(move |problem| {
        let key = problem.location.join(".");
        Problem::new(format_args!("{table}.{key}"), problem.reason)
    })
}
