//! Typed workflows of coding agents.

pub mod actor;
pub mod backend;
mod digest;
mod name;
mod problem;
pub mod profile;
pub mod target;
pub mod trace;

pub use actor::{ArtifactContract, InstructionBundle, Instructions};
pub use digest::Digest;
pub use name::{ArtifactPath, BackendName, EnvName, NameError, NodeId, RelativePath, RunName};
pub use problem::{Problem, Problems};
pub use profile::AgentProfile;
pub use trace::NodeFailure;
