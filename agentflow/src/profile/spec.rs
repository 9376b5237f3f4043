//! A profile's settings, as plain data.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use crate::{BackendName, EnvName, RelativePath, trace::Usage};

/// The settings of an [`AgentProfile`](super::AgentProfile), with the contents of its skills and
/// extensions, so that preparing an invocation reads no file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProfileSpec {
    /// The profile's name.
    pub name: String,
    /// The backend.
    pub agent: BackendName,
    /// The model, or the agent's default.
    pub model: Option<String>,
    /// What the agent's tools may do to the workspace.
    pub tools: ToolAccess,
    /// How long one attempt may take.
    pub timeout_seconds: u64,
    /// The model's endpoint, or the agent's default.
    pub provider: Option<Provider>,
    /// Settings for the model.
    pub model_settings: ModelSettings,
    /// What the model costs, for agents that don't report it.
    pub prices: Option<Prices>,
    /// Variables that the launcher fills from secret files.
    pub secret_env: BTreeMap<EnvName, SecretRef>,
    /// MCP servers.
    pub mcps: Vec<McpServer>,
    /// Skills.
    pub skills: Vec<Skill>,
    /// Pi extensions.
    pub extensions: Vec<Extension>,
    /// More arguments for the agent's command line.
    pub extra_args: Vec<String>,
}

impl ProfileSpec {
    /// Every distinct secret file that the profile or one of its MCP servers names, in order.
    pub fn secret_files(&self) -> Vec<&SecretRef> {
        let files = BTreeSet::from_iter(self.secrets().map(|(_, file)| file));
        files.into_iter().collect()
    }

    /// The file that supplies a variable. A profile never gives one variable two files.
    pub fn secret(&self, variable: &EnvName) -> Option<&SecretRef> {
        self.secrets()
            .find_map(|(name, file)| (name == variable).then_some(file))
    }

    fn secrets(&self) -> impl Iterator<Item = (&EnvName, &SecretRef)> {
        let of_servers = self.mcps.iter().flat_map(|server| &server.secret_env);
        self.secret_env.iter().chain(of_servers)
    }

    /// What the profile's digest covers.
    pub(super) fn without_host_paths(&self) -> Self {
        let mut spec = self.clone();
        for skill in &mut spec.skills {
            skill.source.clear();
        }
        for extension in &mut spec.extensions {
            extension.source.clear();
            // A lone file's name comes from its host path, and only its suffix means anything.
            if let [entry] = &mut extension.entries[..]
                && extension.files.len() == 1
                && let Some((_, suffix)) = entry.as_str().rsplit_once('.')
                && let Ok(index) = RelativePath::new(format!("index.{suffix}"))
                && let Some(content) = extension.files.remove(entry)
            {
                extension.files.insert(index.clone(), content);
                *entry = index;
            }
        }
        spec
    }
}

/// What an agent's tools may do to the workspace.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolAccess {
    /// Read it only.
    ReadOnly,
    /// Read and change it.
    #[default]
    ReadWrite,
}

/// The path of a secret file where the agent runs. It never holds the secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretRef {
    path: String,
}

impl SecretRef {
    /// Refers to the file at this absolute path.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into() }
    }

    /// The path.
    pub fn path(&self) -> &str {
        &self.path
    }
}

/// A model endpoint.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Provider {
    /// A label.
    pub name: String,
    /// The endpoint's URL.
    pub base_url: String,
    /// The protocol that it speaks.
    pub wire_api: WireApi,
    /// The secret variable that holds its key, or `None` for a keyless server.
    pub api_key_env: Option<EnvName>,
    /// Headers sent with each request. They are not secret.
    pub headers: BTreeMap<String, String>,
}

/// A protocol for talking to a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WireApi {
    /// OpenAI Responses.
    Responses,
    /// OpenAI Chat Completions.
    ChatCompletions,
    /// Anthropic Messages.
    AnthropicMessages,
    /// Google Generative AI.
    GoogleGenerativeAi,
}

/// Settings for the model. Each takes effect or is refused.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelSettings {
    /// How hard the model thinks.
    pub reasoning_effort: Option<ReasoningEffort>,
    /// Whether the agent's built-in web tools are offered.
    pub web_search: Option<WebSearch>,
    /// The model's context window, in tokens.
    pub context_window: Option<u64>,
    /// The longest reply, in tokens.
    pub max_output_tokens: Option<u64>,
    /// The sampling temperature.
    pub temperature: Option<f64>,
    /// The most model turns in one session.
    pub max_turns: Option<u32>,
}

/// How hard a model thinks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReasoningEffort {
    /// No reasoning.
    None,
    /// The least that is offered.
    Minimal,
    /// Low.
    Low,
    /// Medium.
    Medium,
    /// High.
    High,
    /// Above high.
    XHigh,
    /// The most that is offered.
    Max,
}

/// Whether an agent's built-in web tools are offered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WebSearch {
    /// They are removed. MCP tools stay.
    Disabled,
    /// They are offered.
    Live,
}

/// What a model costs, in US dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    /// Input that was not cached.
    pub input: f64,
    /// Input read from the provider's cache. `None` means the price of other input.
    pub cached_input: Option<f64>,
    /// Output.
    pub output: f64,
}

impl Prices {
    /// What these tokens cost, in US dollars.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let cached = usage.cached_input_tokens.min(usage.input_tokens);
        let per_million = (usage.input_tokens - cached) as f64 * self.input
            + cached as f64 * self.cached_input.unwrap_or(self.input)
            + usage.output_tokens as f64 * self.output;
        per_million / 1e6
    }
}

/// An MCP server that the agent must connect to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct McpServer {
    /// Its name, which prefixes its tools.
    pub name: String,
    /// How to reach it.
    pub transport: McpTransport,
    /// Variables for this server that the launcher fills from secret files.
    pub secret_env: BTreeMap<EnvName, SecretRef>,
    /// How long it may take to start.
    pub startup_timeout_sec: Option<f64>,
    /// How long one tool call may take.
    pub tool_timeout_sec: Option<f64>,
}

/// How an MCP server is reached.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpTransport {
    /// A child process of the agent.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Variables that are not secret.
        env: BTreeMap<EnvName, String>,
    },
    /// A streamable HTTP endpoint.
    StreamableHttp {
        /// Its URL.
        url: String,
        /// Headers that are not secret.
        headers: BTreeMap<String, String>,
        /// Headers whose values come from secret variables.
        env_http_headers: BTreeMap<String, EnvName>,
        /// The secret variable that holds a bearer token.
        bearer_token_env_var: Option<EnvName>,
    },
}

/// The content of a file that is copied to where the agent runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileContent {
    /// Its bytes. They are serialized as a string if they are UTF-8.
    #[serde(with = "text_or_bytes")]
    pub bytes: Vec<u8>,
    /// Whether it may be executed.
    pub executable: bool,
}

impl<T: Into<Vec<u8>>> From<T> for FileContent {
    fn from(bytes: T) -> Self {
        Self {
            bytes: bytes.into(),
            executable: false,
        }
    }
}

mod text_or_bytes {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(bytes) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.collect_seq(bytes),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either {
            Text(String),
            Bytes(Vec<u8>),
        }
        Ok(match Either::deserialize(deserializer)? {
            Either::Text(text) => text.into(),
            Either::Bytes(bytes) => bytes,
        })
    }
}

/// A skill: a directory with a `SKILL.md`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skill {
    /// The name in its front matter, which is also a valid directory name.
    pub name: String,
    /// Where it was read from.
    pub source: PathBuf,
    /// Its files.
    pub files: BTreeMap<RelativePath, FileContent>,
}

/// A Pi extension: one file, or a directory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Extension {
    /// Where it was read from.
    pub source: PathBuf,
    /// Its files.
    pub files: BTreeMap<RelativePath, String>,
    /// The files that Pi loads.
    pub entries: Vec<RelativePath>,
}
