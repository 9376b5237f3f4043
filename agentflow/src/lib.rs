//! Typed workflows of coding agents.

pub mod actor;
pub mod backend;
mod digest;
pub mod graph;
pub mod lifecycle;
#[doc(hidden)]
pub mod macro_support;
mod name;
pub mod prelude;
mod problem;
pub mod profile;
pub mod store;
pub mod target;
#[cfg(feature = "testing")]
pub mod testing;
pub mod trace;
pub mod workspace;

pub use actor::{ActorNode, ArtifactContract, InstructionBundle, Instructions};
pub use agentflow_macros::{actor, graph};
pub use async_trait::async_trait;
pub use digest::Digest;
pub use graph::{Command, CommandOutput, Graph, GraphError, GraphSpec, NodeBuilder, NodeSpec};
pub use lifecycle::{ResilientOrchestrator, Run, RunError};
pub use name::{ArtifactPath, BackendName, EnvName, NameError, NodeId, RelativePath, RunName};
pub use problem::{Problem, Problems};
pub use profile::AgentProfile;
pub use trace::NodeFailure;
pub use workspace::Workspace;

/// Locks a mutex whose data stays valid if a holder panics.
fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Any error from an application's own code.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
