//! A graph's description, as plain data.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Command, GraphOptions, NodeSettings};
use crate::{
    AgentProfile, Digest, NodeId,
    actor::{ActorSpec, Binding},
    target::Target,
};

/// Everything about a graph but its closures. It serializes to JSON and back.
///
/// One whose inputs are all known runs again through [`Graph::from_spec`](super::Graph::from_spec).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct GraphSpec {
    /// The graph's name.
    pub name: String,
    /// Its options.
    #[serde(default)]
    pub options: GraphOptions,
    /// The profiles that its actors use, by digest.
    #[serde(default)]
    pub profiles: BTreeMap<Digest, AgentProfile>,
    /// Its top-level nodes, each after those that it needs.
    pub nodes: Vec<NodeSpec>,
}

/// The description of one node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NodeSpec {
    /// Its path with no item or round numbers, such as `patch/tests`.
    pub id: NodeId,
    /// The nodes that it waits for, in its own body or an enclosing one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<NodeId>,
    /// The nodes whose workspace it starts from, if not those that it needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<Vec<NodeId>>,
    /// Whether its failure, or each member's, is a value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fallible: bool,
    /// Its options.
    #[serde(default)]
    pub settings: NodeSettings,
    /// What it does.
    pub work: WorkSpec,
}

/// What a node does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum WorkSpec {
    /// It runs an agent.
    Actor {
        /// The role.
        actor: Arc<ActorSpec>,
        /// The key of its profile in [`GraphSpec::profiles`].
        profile: Digest,
        /// Where it runs.
        target: Arc<Target>,
        /// Its input and instructions, if they are known before the run. Otherwise the node's
        /// [record](crate::store::NodeRecord::binding) gets them as soon as they are.
        binding: Option<Arc<Binding>>,
    },
    /// It runs a program.
    Command {
        /// Where it runs.
        target: Arc<Target>,
        /// The command, if it is known before the run.
        command: Option<Arc<Command>>,
    },
    /// It runs Rust on the host.
    Task,
    /// It ends a loop or updates the carried values.
    Step,
    /// It runs a body for each item.
    For(BodySpec),
    /// It runs each of several bodies.
    Unrolled(Vec<BodySpec>),
    /// It runs the first body, or else the second if there is one.
    If(Vec<BodySpec>),
    /// It runs a body until a step breaks.
    Loop {
        /// The most rounds.
        max_rounds: u32,
        /// One round.
        body: BodySpec,
    },
    /// It runs another graph.
    Graph {
        /// That graph's options.
        options: Arc<GraphOptions>,
        /// That graph's nodes.
        body: BodySpec,
    },
}

/// The nodes inside another node.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct BodySpec {
    /// The nodes, each after those that it needs.
    pub nodes: Vec<NodeSpec>,
}

/// A [`WorkSpec`] without its details.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum NodeKind {
    Actor,
    Command,
    Task,
    Step,
    For,
    Unrolled,
    If,
    Loop,
    Graph,
}

impl NodeKind {
    /// Whether the node does work itself, rather than through the nodes inside it.
    pub fn is_leaf(self) -> bool {
        matches!(self, Self::Actor | Self::Command | Self::Task)
    }
}

impl fmt::Display for NodeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Actor => "actor",
            Self::Command => "command",
            Self::Task => "async",
            Self::Step => "break?",
            Self::For => "for",
            Self::Unrolled => "unrolled for",
            Self::If => "if",
            Self::Loop => "loop",
            Self::Graph => "graph",
        })
    }
}

impl WorkSpec {
    /// Which kind of work this is.
    pub fn kind(&self) -> NodeKind {
        match self {
            Self::Actor { .. } => NodeKind::Actor,
            Self::Command { .. } => NodeKind::Command,
            Self::Task => NodeKind::Task,
            Self::Step => NodeKind::Step,
            Self::For(_) => NodeKind::For,
            Self::Unrolled(_) => NodeKind::Unrolled,
            Self::If(_) => NodeKind::If,
            Self::Loop { .. } => NodeKind::Loop,
            Self::Graph { .. } => NodeKind::Graph,
        }
    }

    /// The bodies inside it.
    pub fn bodies(&self) -> &[BodySpec] {
        match self {
            Self::Actor { .. } | Self::Command { .. } | Self::Task | Self::Step => &[],
            Self::For(body) | Self::Loop { body, .. } | Self::Graph { body, .. } => {
                std::slice::from_ref(body)
            }
            Self::Unrolled(bodies) | Self::If(bodies) => bodies,
        }
    }

    /// Where it runs, if it is a process.
    pub fn target(&self) -> Option<&Arc<Target>> {
        match self {
            Self::Actor { target, .. } | Self::Command { target, .. } => Some(target),
            _ => None,
        }
    }
}

impl NodeSpec {
    /// The nodes directly inside this one.
    pub fn inner(&self) -> impl DoubleEndedIterator<Item = &NodeSpec> {
        self.work.bodies().iter().flat_map(|body| &body.nodes)
    }
}

impl GraphSpec {
    /// Every node, each followed by the nodes inside it.
    pub fn all_nodes(&self) -> impl Iterator<Item = &NodeSpec> {
        let mut stack = Vec::from_iter(self.nodes.iter().rev());
        std::iter::from_fn(move || stack.pop().inspect(|node| stack.extend(node.inner().rev())))
    }
}
