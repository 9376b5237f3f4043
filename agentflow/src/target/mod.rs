//! Where a node's process runs.

mod background;
mod container;
pub(crate) mod docker;
pub(crate) mod files;
mod invocation;
mod kubernetes;
mod launcher;
mod local;
mod runner;
mod secret;

use std::sync::Arc;

use background::Background;
pub use docker::{Docker, DockerRunner, Mount, Network};
pub use invocation::{Invocation, Layout, SecretUse};
pub use kubernetes::{Kubernetes, TaintEffect, Toleration};
pub use local::Local;
pub use runner::{
    Exit, Output, Provisioned, RunContext, Runner, Sandbox, SandboxSpec, SharedDirectory,
};
use serde::{Deserialize, Serialize};

use crate::{
    Problem,
    profile::SecretRef,
    trace::{FailureClass, NodeFailure},
};

/// Where a node's process runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Target {
    /// In a Docker container.
    Docker(Docker),
    /// In a Kubernetes Pod.
    Kubernetes(Kubernetes),
    /// On this host, with no container.
    Local(Local),
}

/// A [`Target`] without its settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    /// See [`Docker`].
    Docker,
    /// See [`Kubernetes`].
    Kubernetes,
    /// See [`Local`].
    Local,
}

impl TargetKind {
    /// Whether the process runs in a container.
    pub fn is_container(self) -> bool {
        self != Self::Local
    }
}

impl Target {
    /// Which kind of target this is.
    pub fn kind(&self) -> TargetKind {
        match self {
            Self::Docker(_) => TargetKind::Docker,
            Self::Kubernetes(_) => TargetKind::Kubernetes,
            Self::Local(_) => TargetKind::Local,
        }
    }

    /// What is wrong with the settings for a node that needs these secrets. Reads no secret and
    /// talks to no engine.
    pub(crate) fn check(&self, secrets: &[&SecretRef]) -> Vec<Problem> {
        match self {
            Self::Docker(docker) => docker.check(secrets),
            Self::Kubernetes(kubernetes) => kubernetes.check(secrets),
            Self::Local(local) => local.check(secrets),
        }
    }
}

/// Implemented by nothing, so that asking a container for the host's login does not compile. The
/// lifetime makes the compiler check the bound at the call and not at the method's definition.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't inherit credentials: a container never gets the host's login",
    label = "only `Local` has this option",
    note = "put the key in a file, supply it with the target's `.secret(…)`, and name its path \
            in the profile's `secret_env`"
)]
pub trait HasHostLogin<'a> {}

macro_rules! into_target {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Target {
            fn from(target: $kind) -> Self {
                Self::$kind(target)
            }
        }
    )*};
}
into_target!(Docker, Kubernetes, Local);

impl<T: Clone + Into<Target>> From<&T> for Target {
    fn from(target: &T) -> Self {
        target.clone().into()
    }
}

/// The built-in runner for a kind of target. It connects to nothing until it is used.
///
/// # Errors
///
/// If this build leaves that kind out.
pub fn runner(kind: TargetKind, run: &RunContext) -> Result<Arc<dyn Runner>, Problem> {
    match kind {
        TargetKind::Docker => Ok(Arc::new(DockerRunner::new(run))),
        TargetKind::Local => Ok(Arc::new(local::LocalRunner::default())),
        #[cfg(feature = "kubernetes")]
        TargetKind::Kubernetes => Ok(Arc::new(kubernetes::KubernetesRunner::new(run))),
        #[cfg(not(feature = "kubernetes"))]
        TargetKind::Kubernetes => Err(Problem::new(
            "target",
            "this build can't run on Kubernetes; enable agentflow's `kubernetes` feature",
        )),
    }
}

/// The failure of a runner that is used against the order of its contract.
fn misuse(what: &str) -> NodeFailure {
    NodeFailure::new(FailureClass::Exception, what)
}
