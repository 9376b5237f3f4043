//! The connection to an engine, and what sets that engine apart.

use bollard::{
    errors::Error,
    models::{SystemInfo, SystemVersion},
};

use crate::trace::{FailureClass, NodeFailure};

/// Where the docker CLI looks when nothing tells it otherwise.
const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";

/// An engine that has answered.
pub(crate) struct Engine {
    /// A client that speaks the engine's version of the API.
    pub client: bollard::Docker,
    /// Its address, in the form of `DOCKER_HOST`.
    #[cfg_attr(
        not(feature = "cli"),
        expect(dead_code, reason = "only `doctor` shows it")
    )]
    pub host: String,
    /// What `docker version` shows.
    pub version: SystemVersion,
    /// What `docker info` shows.
    pub info: SystemInfo,
}

impl Engine {
    /// Reaches the engine that the docker CLI would: by `DOCKER_HOST`, then `DOCKER_CONTEXT`, then
    /// the current context.
    pub async fn connect() -> Result<Self, NodeFailure> {
        let host = bollard::context::resolve_host(DEFAULT_HOST)
            .map_err(|error| refusal(format_args!("{error}; see `docker context ls`")))?;
        Self::connect_to(&host).await
    }

    /// Reaches the engine at `host`.
    pub async fn connect_to(host: &str) -> Result<Self, NodeFailure> {
        let wants_tls = std::env::var_os("DOCKER_TLS_VERIFY").is_some_and(|set| !set.is_empty());
        if !(host.starts_with("unix://") || host.starts_with("tcp://") && !wants_tls) {
            return Err(refusal(format_args!(
                "the Docker engine at {host} is reached over SSH or TLS, or is no engine's \
                 address; containers mount this host's files, so use a local engine \
                 (unix:///…), or the Kubernetes target"
            )));
        }
        let connect = async {
            let client = bollard::Docker::connect_with_host(host)?;
            let client = client.negotiate_version().await?;
            let (version, info) = tokio::try_join!(client.version(), client.info())?;
            Ok(Self {
                client,
                host: host.into(),
                version,
                info,
            })
        };
        connect.await.map_err(|error: Error| {
            let mut failure = failure(format_args!("reaching the Docker engine at {host}"), &error);
            failure.message += "; start it, check that this user may use it, or set DOCKER_HOST";
            failure
        })
    }

    /// Whether the container's root is the invoking user, so that the user's own id would name
    /// somebody else there. That holds for rootless Docker and Podman, and Docker Desktop on Linux.
    pub fn maps_user_to_root(&self) -> bool {
        let is_desktop = self.info.operating_system.as_deref() == Some("Docker Desktop");
        self.has_security_option("rootless") || is_desktop && cfg!(target_os = "linux")
    }

    /// Whether the engine shifts every id (`userns-remap`), which would lock the container out of
    /// the invoking user's files.
    pub fn remaps_users(&self) -> bool {
        self.has_security_option("userns")
    }

    /// Whether SELinux keeps containers from host files that were not relabelled for them.
    pub fn needs_relabelled_binds(&self) -> bool {
        self.has_security_option("selinux")
    }

    /// Whether this is Podman, which names the host by itself and lacks `host-gateway` before 4.7.
    pub fn is_podman(&self) -> bool {
        let mut components = self.version.components.iter().flatten();
        components.any(|component| component.name.starts_with("Podman"))
    }

    /// Whether a container can join another's network namespace and be removed apart from it.
    /// Podman ties the two together, and runtimes such as gVisor have a network stack of their own.
    pub fn shares_network_namespaces(&self) -> bool {
        let runtime = self.info.default_runtime.as_deref();
        !self.is_podman() && matches!(runtime, Some("runc" | "crun"))
    }

    fn has_security_option(&self, name: &str) -> bool {
        let options = self.info.security_options.iter().flatten();
        options
            .flat_map(|option| option.split(','))
            .any(|field| field.strip_prefix("name=") == Some(name))
    }
}

/// The status with which the engine refused a request, if it answered at all.
pub(super) fn status(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// Classes an error of the engine, which reports a full disk only in words.
pub(super) fn failure(doing: impl std::fmt::Display, error: &Error) -> NodeFailure {
    let failure = NodeFailure::infrastructure(doing, error);
    if failure.message.contains("no space left on device") {
        NodeFailure::new(FailureClass::DiskFull, failure.message)
    } else {
        failure.transient(status(error) != Some(400))
    }
}

/// A failure that another attempt would meet again.
pub(super) fn refusal(message: impl std::fmt::Display) -> NodeFailure {
    NodeFailure::new(FailureClass::Infrastructure, message).transient(false)
}
