//! Builds a profile in code.

use std::{
    collections::BTreeMap,
    marker::PhantomData,
    path::{Path, PathBuf},
};

use super::{
    AgentProfile, AnyBackend, Backend, Extension, McpBuilder, McpServer, ModelSettings, Prices,
    ProfileSpec, Provider, ProviderBuilder, ReasoningEffort, SecretRef, Skill, ToolAccess,
    WebSearch, endpoint::add_secret, options, supports,
};
use crate::{BackendName, EnvName, Problem, Problems};

const DEFAULT_TIMEOUT_SECONDS: u64 = 1800;

/// The settings of a profile so far. A method exists only for the backends that can honour it.
///
/// ```compile_fail,E0277
/// use agentflow::profile::{AgentProfile, McpServer, Pi};
///
/// AgentProfile::builder("default", Pi).mcp(McpServer::stdio("files", "mcp-files"));
/// ```
#[derive(Debug, Clone)]
#[must_use = "call `build` to get the profile"]
pub struct ProfileBuilder<B = AnyBackend> {
    name: String,
    agent: String,
    model: Option<String>,
    tools: ToolAccess,
    timeout_seconds: u64,
    provider: Option<Provider>,
    settings: ModelSettings,
    prices: Option<Prices>,
    secret_env: BTreeMap<EnvName, SecretRef>,
    mcps: Vec<McpServer>,
    skills: Vec<PathBuf>,
    extensions: Vec<PathBuf>,
    extra_args: Vec<String>,
    problems: Vec<Problem>,
    backend: PhantomData<fn() -> B>,
}

impl AgentProfile {
    /// Starts a profile for [`Codex`](super::Codex), [`Claude`](super::Claude), [`Pi`](super::Pi)
    /// or [`Terminus`](super::Terminus).
    pub fn builder<B: Backend>(name: impl Into<String>, _backend: B) -> ProfileBuilder<B> {
        ProfileBuilder::new(name.into(), B::NAME.into())
    }

    /// Starts a profile for a backend that is named at run time, such as a
    /// [registered](super::register_backend_capabilities) one. Every method compiles, and
    /// [`build`](ProfileBuilder::build) refuses what the backend lacks.
    pub fn builder_for(name: impl Into<String>, agent: impl Into<String>) -> ProfileBuilder {
        ProfileBuilder::new(name.into(), agent.into())
    }
}

impl<B> ProfileBuilder<B> {
    fn new(name: String, agent: String) -> Self {
        Self {
            name,
            agent,
            model: None,
            tools: ToolAccess::default(),
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            provider: None,
            settings: ModelSettings::default(),
            prices: None,
            secret_env: BTreeMap::new(),
            mcps: Vec::new(),
            skills: Vec::new(),
            extensions: Vec::new(),
            extra_args: Vec::new(),
            problems: Vec::new(),
            backend: PhantomData,
        }
    }

    /// Names the model. The default is the agent's own.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.model = Some(model.into());
        self
    }

    /// Sends requests to this endpoint. The default is the agent's own.
    pub fn provider(mut self, provider: ProviderBuilder) -> Self {
        self.provider = Some(provider.finish(&mut self.problems));
        self
    }

    /// Limits one attempt. The default is 1800 seconds.
    pub fn timeout_seconds(mut self, seconds: u64) -> Self {
        self.timeout_seconds = seconds;
        self
    }

    /// States what the model costs, for agents that don't report it.
    pub fn prices(mut self, prices: Prices) -> Self {
        self.prices = Some(prices);
        self
    }

    /// Fills a variable from a secret file, just before the agent starts.
    ///
    /// The key of a provider or an MCP server is kept from the agent's tools. Any other secret is
    /// meant for them.
    pub fn secret_env(mut self, variable: impl AsRef<str>, file: SecretRef) -> Self {
        let added = add_secret(&mut self.secret_env, variable.as_ref(), file);
        self.problems.extend(added.err());
        self
    }

    /// Limits the agent to reading the workspace.
    pub fn read_only(mut self) -> Self
    where
        B: supports::ReadOnly,
    {
        self.tools = ToolAccess::ReadOnly;
        self
    }

    /// Adds an MCP server. A declaration grants no network access.
    pub fn mcp<T>(mut self, server: McpBuilder<T>) -> Self
    where
        B: supports::Mcp,
    {
        let server = server.finish(self.mcps.len(), &mut self.problems);
        self.mcps.push(server);
        self
    }

    /// Adds the skill in this host directory, which holds a `SKILL.md`.
    pub fn skill(mut self, directory: impl Into<PathBuf>) -> Self
    where
        B: supports::Skills,
    {
        self.skills.push(directory.into());
        self
    }

    /// Adds a Pi extension from the host: a self-contained JavaScript or TypeScript file, or a
    /// directory with `index.ts`, `index.js` or `pi.extensions` in its `package.json`.
    pub fn extension(mut self, path: impl Into<PathBuf>) -> Self
    where
        B: supports::Extensions,
    {
        self.extensions.push(path.into());
        self
    }

    /// Adds arguments to the agent's command line. Preflight refuses any that would override the
    /// profile.
    pub fn extra_args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self
    where
        B: supports::ExtraArgs,
    {
        self.extra_args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Offers the agent's built-in web tools.
    pub fn enable_web_search(mut self) -> Self
    where
        B: supports::WebSearch,
    {
        self.settings.web_search = Some(WebSearch::Live);
        self
    }

    /// Removes the agent's built-in web tools, if it has any. MCP tools stay.
    pub fn disable_web_search(mut self) -> Self {
        self.settings.web_search = Some(WebSearch::Disabled);
        self
    }

    /// Sets how hard the model thinks.
    pub fn reasoning_effort(mut self, effort: ReasoningEffort) -> Self
    where
        B: supports::ReasoningEffort,
    {
        self.settings.reasoning_effort = Some(effort);
        self
    }

    /// States the model's context window, in tokens.
    pub fn context_window(mut self, tokens: u64) -> Self
    where
        B: supports::ContextWindow,
    {
        self.settings.context_window = Some(tokens);
        self
    }

    /// Limits one reply, in tokens.
    pub fn max_output_tokens(mut self, tokens: u64) -> Self
    where
        B: supports::MaxOutputTokens,
    {
        self.settings.max_output_tokens = Some(tokens);
        self
    }

    /// Sets the sampling temperature, from 0 to 2.
    pub fn temperature(mut self, temperature: f64) -> Self
    where
        B: supports::Temperature,
    {
        self.settings.temperature = Some(temperature);
        self
    }

    /// Limits the model's turns in one session.
    pub fn max_turns(mut self, turns: u32) -> Self
    where
        B: supports::MaxTurns,
    {
        self.settings.max_turns = Some(turns);
        self
    }

    /// Reads the skills and extensions and checks every setting. It reads no secret.
    pub fn build(self) -> Result<AgentProfile<B>, Problems> {
        let agent = BackendName::new(self.agent).map_err(|error| Problem::new("agent", error))?;
        let mut problems = self.problems;
        let spec = ProfileSpec {
            name: self.name,
            agent,
            model: self.model,
            tools: self.tools,
            timeout_seconds: self.timeout_seconds,
            provider: self.provider,
            model_settings: self.settings,
            prices: self.prices,
            secret_env: self.secret_env,
            mcps: self.mcps,
            skills: read_all("skills", &self.skills, Skill::read, &mut problems),
            extensions: read_all(
                "extensions",
                &self.extensions,
                Extension::read,
                &mut problems,
            ),
            extra_args: self.extra_args,
        };
        problems.extend(options::unsupported(&spec, []));
        AgentProfile::checked(spec, problems)
    }
}

fn read_all<T>(
    key: &str,
    paths: &[PathBuf],
    read: fn(&Path) -> Result<T, Problem>,
    problems: &mut Vec<Problem>,
) -> Vec<T> {
    let mut all = Vec::new();
    for (index, path) in paths.iter().enumerate() {
        match read(path) {
            Ok(one) => all.push(one),
            Err(problem) => problems.push(problem.within(format_args!("{key}[{index}]"))),
        }
    }
    all
}
