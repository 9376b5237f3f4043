//! What the store says about runs, nodes and attempts.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::Fingerprint;
use crate::{
    BackendName, Command, Digest, NodeFailure, NodeId, RunName,
    actor::{ActorSpec, Artifact, Binding},
    graph::NodeKind,
    trace::Usage,
    workspace::SnapshotId,
};

/// A run as a whole. Times are milliseconds since the Unix epoch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunRecord {
    /// Its name.
    pub name: RunName,
    /// The name of its graph.
    pub graph: String,
    /// How it stands.
    pub status: RunStatus,
    /// How many times it has been started or continued.
    pub starts: u32,
    /// The last start that reached the graph's end without being stopped, or 0.
    pub last_complete_start: u32,
    /// The process of its latest start.
    pub pid: u32,
    /// When it first started.
    pub created_ms: u64,
    /// When it last started.
    pub started_ms: u64,
    /// When that start ended.
    pub finished_ms: Option<u64>,
    /// The failure that ended it: the first that nothing caught, or the reason it was stopped.
    pub failure: Option<RunFailure>,
    /// Its actors, commands and tasks, and what they spent.
    pub tally: Tally,
    /// Its files.
    pub workspace: RunWorkspace,
}

/// How a run stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// Its owner is at work.
    Running,
    /// It has an output. That says nothing about whether the work is right.
    Succeeded,
    /// A node failed, or a budget ran out.
    Failed,
    /// It was told to stop.
    Cancelled,
    /// Its owner died.
    Interrupted,
}

/// Why a run has no output.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunFailure {
    /// The node that failed, unless the run was stopped as a whole.
    pub node: Option<NodeId>,
    /// What happened.
    pub failure: NodeFailure,
}

/// Sums over a run's actors, commands and tasks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// How many are in each state.
    pub nodes: BTreeMap<NodeState, u64>,
    /// All that agents reported, over every attempt of every start.
    pub usage: Option<Usage>,
    /// The cost of the attempts whose cost is known, in US dollars.
    pub known_cost_usd: f64,
    /// Whether some attempt may have spent more than it reported.
    pub usage_is_partial: bool,
}

/// Where a run's files start and end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunWorkspace {
    /// The directory that it started from, if any.
    pub directory: Option<PathBuf>,
    /// Whether nodes worked in that directory itself, so that no changes were recorded.
    pub is_live: bool,
    /// Its snapshot.
    pub start: SnapshotId,
    /// The snapshots that merge into the final workspace. Only a run that succeeded has any.
    pub end: Vec<SnapshotId>,
}

/// One node of a run. A node has a record from the moment that its inputs are known.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeRecord {
    /// Its path, such as `patch/2/tests`.
    pub id: NodeId,
    /// The id of its [`NodeSpec`](crate::NodeSpec), such as `patch/tests`.
    pub spec: NodeId,
    /// What kind of node it is.
    pub kind: NodeKind,
    /// How it stands.
    pub state: NodeState,
    /// The start of the run that wrote this record. A later start that reuses the node keeps it.
    pub start: u32,
    /// Why it was skipped, or why it ran again although it had finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The role and the profile, for an actor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<Arc<ActorRecord>>,
    /// The input and the instructions, for an actor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binding: Option<Arc<Binding>>,
    /// The command, for a command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Arc<Command>>,
    /// The items, for a fan-out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<Json>>,
    /// What its output depends on, the id of its image included.
    #[serde(default)]
    pub fingerprint: Box<Fingerprint>,
    /// Its attempts, over every start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<AttemptRecord>,
    /// The output of an actor, a command or a task that succeeded.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub output: Option<Json>,
    /// Why it failed or was cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<NodeFailure>,
}

/// An output of `null` is still an output.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

impl NodeRecord {
    pub(crate) fn new(id: NodeId, spec: NodeId, kind: NodeKind, start: u32) -> Self {
        Self {
            id,
            spec,
            kind,
            state: NodeState::Queued,
            start,
            reason: None,
            actor: None,
            binding: None,
            command: None,
            items: None,
            fingerprint: Box::default(),
            attempts: Vec::new(),
            output: None,
            failure: None,
        }
    }

    /// The attempt that its state comes from: the last that succeeded, or else the last.
    pub fn attempt(&self) -> Option<&AttemptRecord> {
        let succeeded = self.state == NodeState::Succeeded;
        self.attempts.iter().rfind(|attempt| {
            !succeeded || attempt.finished_ms.is_some() && attempt.failure.is_none()
        })
    }

    /// Its process's exit code, or 70 after an error or a panic on the host.
    pub fn exit_code(&self) -> Option<i32> {
        self.failure
            .as_ref()
            .and_then(|failure| failure.exit_code)
            .or_else(|| self.attempt()?.exit_code)
    }

    /// What became of each artifact contract, once it has succeeded.
    pub fn artifacts(&self) -> &[Artifact] {
        self.attempt().map_or(&[], |attempt| &attempt.artifacts)
    }

    /// All that its attempts reported.
    pub fn usage(&self) -> Option<Usage> {
        Usage::sum(self.attempts.iter().filter_map(|attempt| attempt.usage))
    }
}

/// How a node stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// Its inputs are known, and it waits for a free slot.
    Queued,
    /// It is at work.
    Running,
    /// It has an output.
    Succeeded,
    /// It ended without one.
    Failed,
    /// A node that it needs failed.
    Skipped,
    /// The run was stopped first.
    Cancelled,
    /// The run's owner died first.
    Interrupted,
}

impl NodeState {
    /// Whether it is queued or running.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }

    /// The word for it, in JSON and in the database too.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }
}

/// The role that a node plays, and the profile that it runs on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActorRecord {
    /// Its id, version, schemas and capabilities.
    pub spec: Arc<ActorSpec>,
    /// The backend.
    pub backend: BackendName,
    /// The model that the profile names.
    pub model: Option<String>,
    /// The profile's name.
    pub profile: String,
    /// The profile's identity.
    pub profile_digest: Digest,
}

/// One try at a node. Times are milliseconds since the Unix epoch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AttemptRecord {
    /// Its number, from 1.
    pub number: u32,
    /// When it began.
    pub started_ms: u64,
    /// When it ended. One that a crash cut short has no end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_ms: Option<u64>,
    /// Its last process's exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<NodeFailure>,
    /// What the agent reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Whether the agent may have spent more than it reported, because a turn did not end well.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub usage_is_partial: bool,
    /// What became of each artifact contract.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<Artifact>,
    /// What it did to its workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<WorkspaceChange>,
}

/// An attempt's workspace before and after.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkspaceChange {
    /// The snapshot that the run had started from at the time.
    pub start: SnapshotId,
    /// What it started from.
    pub before: SnapshotId,
    /// What it left.
    pub after: SnapshotId,
}

/// A stored value, as JSON text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(pub(crate) Box<RawValue>);

impl Json {
    /// The text.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// The value as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.as_str())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Display for NodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        })
    }
}

impl From<NodeFailure> for RunFailure {
    fn from(failure: NodeFailure) -> Self {
        Self {
            node: None,
            failure,
        }
    }
}

impl fmt::Display for RunFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node {
            Some(node) => write!(f, "the node `{node}` failed: {}", self.failure),
            None => write!(f, "the run ended early: {}", self.failure),
        }
    }
}

// `fn main() -> Result<…>` prints its error with `Debug`.
impl fmt::Debug for RunFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for RunFailure {}
