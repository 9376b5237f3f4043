//! What most programs need: `use agentflow::prelude::*;`.
//!
//! `Serialize`, `Deserialize` and `JsonSchema` are serde's and schemars' own traits. Their derives
//! take the same attributes as the originals, and work without a dependency on either crate.

pub use agentflow_macros::{Deserialize, JsonSchema, Serialize, actor, graph};
pub use serde::{de::Deserialize, ser::Serialize};

pub use self::schema::*;
pub use crate::{
    ActorNode, AgentProfile, ArtifactContract, BoxError, Command, CommandOutput, Graph, GraphError,
    InstructionBundle, Instructions, NameError, NodeBuilder, NodeFailure, NodeSpec,
    ResilientOrchestrator, Run, Workspace,
    profile::{
        Claude, Codex, McpServer, Pi, Provider, ReasoningEffort, SecretRef, Terminus, WireApi,
    },
    target::{Docker, Kubernetes, Local, Mount, Network},
};

/// Schemars has one path for the trait and its derive. Through a glob, our derive takes its place.
mod schema {
    #[allow(unused_imports)]
    pub use schemars::JsonSchema;
}
