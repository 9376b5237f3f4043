//! Typed workflows of coding agents.
//!
//! Declare roles with [`#[actor]`](macro@actor), wire them with [`graph!`], and run them on Codex,
//! Claude Code, Pi or Terminus 2, each in its own container. A mistake is caught by the compiler
//! or in preflight, before a token is spent, and no crash loses finished work.
//!
//! ```no_run
//! use agentflow::prelude::*;
//!
//! #[derive(Debug, Serialize, Deserialize, JsonSchema)]
//! struct Draft { path: String }
//!
//! #[actor(id = "writer", version = "1", output = Draft, instructions = "Write about {topic}.")]
//! struct Writer { topic: String }
//!
//! #[actor(id = "reviewer", version = "1", instructions = "Review {path}.")]
//! struct Reviewer { path: String }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), BoxError> {
//!     let codex = AgentProfile::load("profiles/codex.toml")?;
//!     let docker = Docker::image("agentflow-agents").secret("provider.key", "/run/secrets/provider");
//!     let writing = graph!("writing", profile = &codex, target = &docker, {
//!         let draft = Writer { topic: "compilers".into() };
//!         let review = Reviewer { path: draft.path.clone() };
//!         (draft, review)
//!     })?;
//!     let run = ResilientOrchestrator::open(".agentflow")?.run(&writing).await?;
//!     println!("{:?}", run.output()?);
//!     Ok(())
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | declare a role | [`macro@actor`], [`ActorNode`], [`InstructionBundle`] |
//! | choose an agent and a model | [`profile`] |
//! | choose where it runs | [`target`] |
//! | wire nodes together | [`graph!`], or [`mod@graph`] with no macro |
//! | run, cancel and continue | [`ResilientOrchestrator`] |
//! | read results, logs and changes | [`store`], [`trace`], [`workspace`] |
//! | add an agent of your own | [`backend`] |
//!
//! The features `cli` (the `agentflow` command, its run viewer and a front for your own binary) and
//! `testing` (stand-ins and a scripted model) are on by default. `kubernetes` is not.

pub mod actor;
pub mod backend;
#[cfg(feature = "cli")]
pub mod cli;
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
/// Makes a struct an [`ActorNode`]: a role for an agent, whose value is its input.
///
/// ```
/// use agentflow::prelude::*;
///
/// #[derive(Serialize, Deserialize, JsonSchema)]
/// struct Draft {
///     path: String,
/// }
///
/// #[actor(id = "example.writer", version = "1", output = Draft,
///         instructions = "Write an article about {topic}.",
///         requires(read_write), artifact(name = "article", path = "article.md"))]
/// struct Writer {
///     topic: String,
/// }
///
/// let writer = Writer { topic: "compilers".into() };
/// assert_eq!(writer.instructions().text(), "Write an article about compilers.");
/// ```
///
/// `id` and `version` are required. With no `output`, the actor yields the agent's final text. With
/// no `instructions`, implement [`Instructions`]. The manual's page on actors has every option.
///
pub use agentflow_macros::actor;
/// Builds a [`Graph`] from Rust syntax, and evaluates to a `Result<Graph<T>, GraphError>`.
///
/// Each `let` is a node, and using its name is an edge. The last expression is the graph's output.
///
/// ```
/// use agentflow::prelude::*;
///
/// let graph = graph!("sizes", target = Local::new(), {
///     let listing = Command::new("ls");
///     #[node(concurrency = 4)]
///     let sizes = for name in listing.stdout.lines() {
///         Command::new("wc").args(["-c", "--", &name])
///     };
///     let count = async { sizes.len() };
///     count
/// })?;
/// assert_eq!(graph.spec().nodes[2].needs, ["sizes"]);
/// # Ok::<(), GraphError>(())
/// ```
///
/// A node is an actor, a [`Command`], another graph, or an `async`, `for`, `if` or `loop`. The
/// manual's page on the language has the rules and every option.
///
pub use agentflow_macros::graph;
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

/// Awaits a task, and passes its panic on.
async fn joined<T>(task: tokio::task::JoinHandle<T>) -> T {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop the caller too.
        Err(Err(_cancelled)) => std::future::pending().await,
    }
}
