//! Nodes and the typed edges between them. All that `graph!` does is open to plain code here.
//!
//! ```
//! use agentflow::{Command, Graph, target::Local};
//!
//! let mut graph = Graph::builder("greeting");
//! let name = Command::new("whoami").bind("name", Local::new()).add_to(&mut graph)?;
//! let greet = Command::bind_with("greet", Local::new(), name, |name| {
//!     Command::new("echo").arg(format!("Hello, {}", name.stdout.trim()))
//! })
//! .retries(2)
//! .add_to(&mut graph)?;
//! let greeting = graph.finish(greet)?;
//! assert_eq!(greeting.spec().nodes[1].needs, ["name"]);
//! # Ok::<(), agentflow::GraphError>(())
//! ```

mod body;
mod builder;
mod captures;
mod command;
mod control;
mod describe;
mod handle;
mod identity;
mod node;
mod render;
mod restore;
mod spec;
pub(crate) mod template;
pub(crate) mod value;

pub use body::Body;
pub use builder::{Graph, GraphBuilder, GraphOptions};
pub use captures::Captures;
pub use command::{Command, CommandOutput};
pub use control::{MAX_FAN_OUT, Round};
pub use handle::{Computed, Handle, Inputs, Owned, Yield};
pub use node::{Fallible, FanOut, NodeBuilder, NodeSettings, Single};
pub use spec::{BodySpec, GraphSpec, NodeKind, NodeSpec, WorkSpec};
pub use value::Data;

use crate::{NameError, NodeId};

/// The name for the only node of a body. It adds no part to ids: `findings/3`, not `findings/3/_`.
pub const UNNAMED: &str = "_";

/// Why a graph could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// A name is malformed.
    #[error(transparent)]
    Name(#[from] NameError),
    /// Two nodes of one body have the same name.
    #[error("two nodes of one body are named `{0}`, apart from letter case; rename one")]
    Repeated(NodeId),
    /// An unnamed node shares its body with another, or is at the top of a graph.
    #[error(
        "only the single node of a `for`, an `if` or a `loop` can be unnamed; give each node a name"
    )]
    Unnamed,
    /// An option would have no effect.
    #[error("`{option}` has no effect on the node `{node}`: it is an option of {purpose}")]
    Misplaced {
        /// The node.
        node: NodeId,
        /// The option.
        option: &'static str,
        /// What the option is for.
        purpose: &'static str,
    },
    /// A loop can't succeed.
    #[error("the loop `{0}` can never yield a value: it needs a `break` and at least one round")]
    Endless(String),
    /// An unrolled fan-out has more than [`MAX_FAN_OUT`] items.
    #[error("the fan-out `{0}` has more than {MAX_FAN_OUT} items; put several in each member")]
    TooManyItems(String),
    /// A handle was used outside the graph or the body that it belongs to.
    #[error(
        "the graph `{0}` uses a handle from another graph, or from a body that has ended; pass the value in as a parameter or out as the body's result"
    )]
    ForeignHandle(String),
    /// A [`GraphSpec`] does not hold all that it takes to run a node.
    #[error("the node `{node}` can't run from a description: {reason}")]
    NotRunnable {
        /// The node.
        node: NodeId,
        /// What is missing.
        reason: String,
    },
}
