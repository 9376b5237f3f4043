//! What a user can choose about a container.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::target::{HasHostLogin, container::millicpus};

/// Runs each attempt in a fresh container.
///
/// The container runs as the invoking user, with no capabilities, no way to gain privileges, an
/// init and a limit on processes. The image needs `/bin/sh`; its `ENTRYPOINT` and `CMD` are not
/// used. Relative host paths start at the current directory.
///
/// ```
/// use agentflow::target::{Docker, Mount, Network};
///
/// let docker = Docker::image("agentflow-agents")
///     .secret("provider.key", "/run/secrets/provider")
///     .mount(Mount::read_only("datasets", "/data"))
///     .network(Network::Named("egress".into()))
///     .cpus(1.5)
///     .memory_mib(4096);
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Docker {
    pub(super) image: String,
    #[serde(default)]
    pub(super) secrets: Vec<SecretFile>,
    #[serde(default)]
    pub(super) mounts: Vec<Mount>,
    #[serde(default)]
    pub(super) network: Network,
    pub(super) millicpus: Option<u32>,
    pub(super) memory_mib: Option<u32>,
    pub(super) pids: Option<u32>,
    /// Only JSON can set this. It is read so that preflight can say why it is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) inherit_credentials: bool,
}

impl Docker {
    /// The host's side of each secret.
    pub(crate) fn secret_files(&self) -> impl Iterator<Item = &Path> {
        self.secrets.iter().map(|secret| secret.host.as_path())
    }

    /// The most processes and threads in a container, unless [`pids`](Self::pids) says otherwise.
    pub const DEFAULT_PIDS: u32 = 4096;

    /// Containers of this image, which is pulled if the engine lacks it.
    pub fn image(name: impl Into<String>) -> Self {
        Self {
            image: name.into(),
            secrets: Vec::new(),
            mounts: Vec::new(),
            network: Network::default(),
            millicpus: None,
            memory_mib: None,
            pids: None,
            inherit_credentials: false,
        }
    }

    /// Mounts `host_file` read-only at `path`, but only for nodes whose profile names `path` in a
    /// [`SecretRef`](crate::profile::SecretRef). The file need not exist until such a node starts.
    pub fn secret(mut self, host_file: impl Into<PathBuf>, path: impl Into<String>) -> Self {
        self.secrets.push(SecretFile {
            host: host_file.into(),
            path: path.into(),
        });
        self
    }

    /// Adds a mount to every container.
    pub fn mount(mut self, mount: Mount) -> Self {
        self.mounts.push(mount);
        self
    }

    /// Chooses the network. The default is [`Network::Bridge`].
    pub fn network(mut self, network: Network) -> Self {
        self.network = network;
        self
    }

    /// Limits each container to this many CPUs' worth of time.
    pub fn cpus(mut self, cpus: f64) -> Self {
        self.millicpus = Some(millicpus(cpus));
        self
    }

    /// Limits each container's memory, swap included.
    pub fn memory_mib(mut self, mebibytes: u32) -> Self {
        self.memory_mib = Some(mebibytes);
        self
    }

    /// Limits the processes and threads of each container.
    pub fn pids(mut self, pids: u32) -> Self {
        self.pids = Some(pids);
        self
    }

    /// Does not compile: a container never gets the host's login. Use [`secret`](Self::secret).
    ///
    /// ```compile_fail,E0277
    /// agentflow::target::Docker::image("agentflow-agents").inherit_credentials();
    /// ```
    pub fn inherit_credentials<'a>(mut self) -> Self
    where
        Self: HasHostLogin<'a>,
    {
        self.inherit_credentials = true;
        self
    }
}

/// A host file that backs a secret's path.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretFile {
    pub host: PathBuf,
    pub path: String,
}

/// Something that appears at a path in every container of a [`Docker`] target.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mount {
    pub(super) source: Source,
    pub(super) path: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    ReadOnly(PathBuf),
    ReadWrite(PathBuf),
    TmpfsMib(u32),
}

impl Mount {
    /// A file or directory of the host that containers can read.
    pub fn read_only(host: impl Into<PathBuf>, path: impl Into<String>) -> Self {
        Self::new(Source::ReadOnly(host.into()), path)
    }

    /// A file or directory of the host that containers can change. All of them share it, and a
    /// retry does not undo what they write.
    pub fn read_write(host: impl Into<PathBuf>, path: impl Into<String>) -> Self {
        Self::new(Source::ReadWrite(host.into()), path)
    }

    /// An empty directory in memory for each container, which holds this many mebibytes.
    pub fn tmpfs(path: impl Into<String>, mebibytes: u32) -> Self {
        Self::new(Source::TmpfsMib(mebibytes), path)
    }

    fn new(source: Source, path: impl Into<String>) -> Self {
        let path = path.into();
        Self { source, path }
    }

    pub(super) fn host(&self) -> Option<&Path> {
        match &self.source {
            Source::ReadOnly(host) | Source::ReadWrite(host) => Some(host),
            Source::TmpfsMib(_) => None,
        }
    }
}

/// The network of a container.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    /// Loopback only.
    None,
    /// The engine's default bridge. The host is `host.docker.internal`.
    #[default]
    Bridge,
    /// The host's own interfaces and ports, which all containers then share.
    Host,
    /// A network that already exists on the engine.
    Named(String),
}
