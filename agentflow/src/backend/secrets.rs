//! Sorts a profile's secrets by who may see them.

use std::collections::BTreeMap;

use crate::{
    EnvName, Problem,
    profile::{McpServer, McpTransport, ProfileSpec, SecretRef},
};

/// The variable in which an agent gets the key of a custom provider, where it can choose.
pub const PROVIDER_KEY: &str = "AGENTFLOW_PROVIDER_KEY";

/// Stands in for the key of a server that has none, since most agents won't start without one.
pub const NO_KEY: &str = "none";

type Variables<'a> = BTreeMap<&'a EnvName, &'a SecretRef>;

/// A profile's secrets. One that is a provider's or a server's is never also the tools'.
pub struct Secrets<'a> {
    /// The custom provider's key, or without one, the keys of the agent's own providers.
    pub provider: Variables<'a>,
    /// What MCP servers need.
    pub mcp: Variables<'a>,
    /// What the agent's tool commands get.
    pub tools: Variables<'a>,
}

impl<'a> Secrets<'a> {
    /// `is_own_key` tells the variables from which the agent's own providers take a key.
    pub fn of(profile: &'a ProfileSpec, is_own_key: impl Fn(&str) -> bool) -> Self {
        let of_servers = profile.mcps.iter().flat_map(|server| &server.secret_env);
        let all = Variables::from_iter(profile.secret_env.iter().chain(of_servers));
        let select = |wanted: &dyn Fn(&EnvName) -> bool| {
            let selected = all.iter().filter(|(name, _)| wanted(name));
            Variables::from_iter(selected.map(|(&name, &file)| (name, file)))
        };
        let provider = select(&|name| match &profile.provider {
            Some(provider) => provider.api_key_env.as_ref() == Some(name),
            None => profile.secret_env.contains_key(name) && is_own_key(name.as_str()),
        });
        let mcp = select(&|name| profile.mcps.iter().any(|server| needs(server, name)));
        let tools = select(&|name| !provider.contains_key(name) && !mcp.contains_key(name));
        Self {
            provider,
            mcp,
            tools,
        }
    }

    /// For an agent that knows many providers.
    pub fn of_vendors(profile: &'a ProfileSpec) -> Self {
        Self::of(profile, |name| is_vendor_key(profile, name))
    }

    /// The first provider key.
    pub fn key(&self) -> Option<(&'a EnvName, &'a SecretRef)> {
        let (&name, &file) = self.provider.first_key_value()?;
        Some((name, file))
    }

    /// Refuses a second key on an agent that would use one and ignore the other.
    pub fn one_key(&self) -> Option<Problem> {
        let (first, second) = (self.key()?.0, self.provider.keys().nth(1)?);
        Some(Problem::new(
            format_args!("secret_env.{second}"),
            format_args!("`{first}` already gives the agent its key; keep one of them"),
        ))
    }
}

/// Refuses variables that would change how the agent itself runs.
pub fn reserved(variables: &Variables<'_>, prefixes: &[&str]) -> Vec<Problem> {
    let is_reserved = |name: &str| {
        let mut prefixes = prefixes.iter().chain(&["AGENTFLOW_"]);
        prefixes.any(|prefix| name.starts_with(prefix))
    };
    let problem = |name| {
        Problem::new(
            format_args!("secret_env.{name}"),
            "this variable would configure the agent itself; rename it, \
             or if it is the provider's key, name it in `provider.api_key_env`",
        )
    };
    let names = variables.keys().filter(|name| is_reserved(name.as_str()));
    names.map(problem).collect()
}

/// Whether Pi or LiteLLM may take the key of one of their own providers from this variable.
fn is_vendor_key(profile: &ProfileSpec, name: &str) -> bool {
    const VENDORS: &[&str] = &[
        "AI_GATEWAY",
        "ANTHROPIC",
        "AZURE",
        "AZURE_OPENAI",
        "CEREBRAS",
        "DEEPSEEK",
        "FIREWORKS",
        "GEMINI",
        "GROQ",
        "MISTRAL",
        "MOONSHOT",
        "OPENAI",
        "OPENROUTER",
        "TOGETHER",
        "TOGETHERAI",
        "XAI",
    ];
    let prefix = profile.model.as_deref().and_then(|id| id.split_once('/'));
    let prefix = prefix.map(|(prefix, _)| prefix.to_ascii_uppercase().replace('-', "_"));
    match (name.strip_suffix("_API_KEY"), prefix.as_deref()) {
        (Some(vendor), prefix) => VENDORS.contains(&vendor) || prefix == Some(vendor),
        (None, Some("BEDROCK" | "AMAZON_BEDROCK")) => name.starts_with("AWS_"),
        (None, Some("HUGGINGFACE")) => name == "HF_TOKEN",
        (None, Some("GITHUB_COPILOT")) => name == "COPILOT_GITHUB_TOKEN",
        (None, _) => matches!(name, "ANTHROPIC_AUTH_TOKEN" | "ANTHROPIC_OAUTH_TOKEN"),
    }
}

fn needs(server: &McpServer, name: &EnvName) -> bool {
    server.secret_env.contains_key(name)
        || match &server.transport {
            McpTransport::Stdio { .. } => false,
            McpTransport::StreamableHttp {
                env_http_headers,
                bearer_token_env_var,
                ..
            } => (env_http_headers.values().chain(bearer_token_env_var)).any(|used| used == name),
        }
}

/// The shell commands that remove these variables, whose names need no quoting.
pub fn unset(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let command = |name| format!("unset {name}\n");
    names.into_iter().map(command).collect()
}
