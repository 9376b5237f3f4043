//! A model server that follows a script, for the real agents to talk to.
//!
//! A request is read into a protocol-neutral conversation (`conversation`), the script picks a
//! step for it (`script`), the step becomes what the calling agent needs (`agent`, `terminus`,
//! `lower`), and that is written in the request's protocol (`wire`).

mod agent;
mod conversation;
mod lower;
mod script;
mod server;
mod terminus;
#[cfg(test)]
mod tests;
mod wire;

use std::{
    fs, io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use conversation::ModelRequest;
pub use script::{Script, Step};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_util::sync::DropGuard;

use crate::{
    profile::{
        AgentProfile, Backend, Claude, Codex, Pi, ProfileBuilder, Provider, ProviderBuilder,
        SecretRef, Terminus, WireApi,
    },
    target::Docker,
};

const KEY_VARIABLE: &str = "SCRIPTED_MODEL_KEY";
const KEY_IN_CONTAINER: &str = "/run/secrets/scripted-model";

/// A model server that follows a [`Script`]. It stops when it is dropped.
///
/// It speaks OpenAI Responses, OpenAI Chat Completions, Anthropic Messages and Google Generative
/// AI, streaming or not, and records every request.
///
/// ```no_run
/// use agentflow::testing::{Script, ScriptedModel, Step};
///
/// # async fn test() -> Result<(), Box<dyn std::error::Error>> {
/// let script = Script::new().when(
///     "Write an article",
///     [
///         Step::shell("echo 'Compilers are fun.' > article.md"),
///         Step::answer(serde_json::json!({ "path": "article.md" })),
///     ],
/// );
/// let model = ScriptedModel::start(script).await?;
/// let codex = model.codex().build()?;
/// let docker = model.docker("agentflow-agents");
/// // Run a graph with `profile = &codex, target = &docker`, then look at `model.requests()`.
/// # Ok(())
/// # }
/// ```
pub struct ScriptedModel {
    server: Arc<server::Server>,
    address: SocketAddr,
    base_url: String,
    key: String,
    key_file: PathBuf,
    secret: SecretRef,
    _key_directory: TempDir,
    _stop: DropGuard,
}

impl ScriptedModel {
    /// The model that the ready profiles name.
    pub const MODEL: &str = "scripted-model";

    /// Listens where the containers of the user's Docker engine reach it, and nowhere else: on the
    /// gateway of the default bridge, or on loopback with Docker Desktop.
    pub async fn start(script: Script) -> io::Result<Self> {
        let (address, name) = server::docker_host().await?;
        let mut model = Self::start_on((address, 0).into(), script).await?;
        if let Some(name) = name {
            model.base_url = format!("http://{name}:{}/v1", model.address.port());
        }
        Ok(model)
    }

    /// Listens on loopback, for the `Local` target. The ready profiles name the key's host path.
    pub async fn start_local(script: Script) -> io::Result<Self> {
        let mut model = Self::start_on((Ipv4Addr::LOCALHOST, 0).into(), script).await?;
        model.secret = SecretRef::new(model.key_file.to_string_lossy());
        Ok(model)
    }

    /// Listens on an address of this host that containers or Pods reach. Port 0 picks a free one.
    pub async fn start_on(address: SocketAddr, script: Script) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await.map_err(|error| {
            let reason = format!(
                "the scripted model can't listen on {address}: {error}; give \
                 `ScriptedModel::start_on` an address of this host that the agent reaches"
            );
            io::Error::new(error.kind(), reason)
        })?;
        let address = listener.local_addr()?;
        let key = format!("sk-scripted-{:032x}", fastrand::u128(..));
        let key_directory = TempDir::with_prefix("scripted-model-")?;
        let key_file = key_directory.path().join("key");
        fs::write(&key_file, format!("{key}\n"))?;
        let (server, stop) = server::spawn(listener, script);
        Ok(Self {
            server,
            address,
            base_url: format!("http://{address}/v1"),
            key,
            key_file,
            secret: SecretRef::new(KEY_IN_CONTAINER),
            _key_directory: key_directory,
            _stop: stop,
        })
    }

    /// Where it listens on this host.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its URL as the agent sees it, ending in `/v1`.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// The fake key, which is new for each server. Requests are served with or without it.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The host file that holds the [key](Self::key).
    pub fn key_file(&self) -> &Path {
        &self.key_file
    }

    /// Where the ready profiles look for the key.
    pub fn secret(&self) -> &SecretRef {
        &self.secret
    }

    /// A Docker target that has the key file.
    pub fn docker(&self, image: impl Into<String>) -> Docker {
        Docker::image(image).secret(&self.key_file, self.secret.path())
    }

    /// This server as a provider, to replace that of a ready profile: for another protocol, or to
    /// add headers.
    pub fn provider(&self, wire_api: WireApi) -> ProviderBuilder {
        Provider::builder("scripted", &self.base_url, wire_api).api_key_env(KEY_VARIABLE)
    }

    /// A Codex profile that talks to this server.
    pub fn codex(&self) -> ProfileBuilder<Codex> {
        self.connect(AgentProfile::builder(Codex::NAME, Codex), Codex::NAME)
    }

    /// A Claude Code profile that talks to this server.
    pub fn claude(&self) -> ProfileBuilder<Claude> {
        self.connect(AgentProfile::builder(Claude::NAME, Claude), Claude::NAME)
    }

    /// A Pi profile that talks to this server.
    pub fn pi(&self) -> ProfileBuilder<Pi> {
        self.connect(AgentProfile::builder(Pi::NAME, Pi), Pi::NAME)
    }

    /// A Terminus 2 profile that talks to this server.
    pub fn terminus(&self) -> ProfileBuilder<Terminus> {
        self.connect(
            AgentProfile::builder(Terminus::NAME, Terminus),
            Terminus::NAME,
        )
    }

    /// A profile for the backend with this name, for tests that loop over backends. A custom
    /// backend gets Chat Completions.
    pub fn profile(&self, agent: &str) -> ProfileBuilder {
        self.connect(AgentProfile::builder_for(agent, agent), agent)
    }

    fn connect<B>(&self, profile: ProfileBuilder<B>, agent: &str) -> ProfileBuilder<B> {
        let wire_api = match agent {
            Codex::NAME => WireApi::Responses,
            Claude::NAME => WireApi::AnthropicMessages,
            _ => WireApi::ChatCompletions,
        };
        profile
            .model(Self::MODEL)
            .provider(self.provider(wire_api))
            .secret_env(KEY_VARIABLE, self.secret.clone())
    }

    /// Every `POST` so far, in the order of arrival.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.server.requests.borrow().clone()
    }

    /// Waits until a request like this has arrived, and returns the first such.
    pub async fn wait_for(&self, wanted: impl Fn(&ModelRequest) -> bool) -> ModelRequest {
        let mut requests = self.server.requests.subscribe();
        loop {
            if let Some(request) = requests.borrow_and_update().iter().find(|one| wanted(one)) {
                return request.clone();
            }
            // `self` holds the sender, so the channel can't close.
            _ = requests.changed().await;
        }
    }
}

impl std::fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ScriptedModel")
            .field("base_url", &self.base_url)
            .finish_non_exhaustive()
    }
}
