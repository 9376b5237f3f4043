//! Reads one run.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rusqlite::Connection;

use super::{
    At, AttemptFiles, Json, NodeRecord, NodeState, Owner, Result, RunFiles, RunRecord, RunStatus,
    Store, StoreError, Tally, WorkspaceChange,
    database::{self, json, keys},
};
use crate::{GraphSpec, NodeId, RunName, locked, trace::Usage, workspace::Diff};

/// A run in a store. Its [`record`](Self::record) is from when it was looked up, and its other
/// methods read the store as it is now.
#[derive(Debug, Clone)]
pub struct StoredRun {
    store: Store,
    row: RunRow,
    /// Where each node's row is. The table has no index, and a node never moves.
    keys: Arc<Mutex<HashMap<Box<str>, i64>>>,
}

#[derive(Debug, Clone)]
pub(super) struct RunRow {
    pub(super) id: i64,
    pub(super) owner: Option<String>,
    pub(super) record: RunRecord,
}

/// Reads the columns `id, owner, record` of `runs`.
pub(super) fn read_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<RunRow> {
    Ok(RunRow {
        id: row.get(0)?,
        owner: row.get(1)?,
        record: json(2)(row)?,
    })
}

impl RunRow {
    fn is_owned(&self, store: &Store) -> Result<bool> {
        self.owner
            .as_deref()
            .map_or(Ok(false), |token| Owner::is_alive(store, token))
    }

    pub(super) fn refuse_if_owned(&self, store: &Store) -> Result<()> {
        if self.is_owned(store)? {
            return Err(StoreError::Owned {
                name: self.record.name.clone(),
                pid: self.record.pid,
            });
        }
        Ok(())
    }
}

pub(super) fn tally(connection: &Connection, run: i64) -> rusqlite::Result<Tally> {
    let sql = "SELECT json_quote(state), count(*) FROM nodes
               WHERE key BETWEEN ? AND ? AND current AND kind IN ('actor', 'command', 'task') GROUP BY state";
    let nodes = database::query(connection, sql, keys(run), |row| {
        Ok((json(0)(row)?, row.get::<_, i64>(1)?.unsigned_abs()))
    })?;
    let sql = "SELECT coalesce(record -> 'attempts', '[]') FROM nodes WHERE key BETWEEN ? AND ? AND kind = 'actor'";
    let attempts = database::query(
        connection,
        sql,
        keys(run),
        json::<Vec<super::AttemptRecord>>(0),
    )?
    .concat();
    Ok(Tally {
        nodes: nodes.into_iter().collect(),
        usage: Usage::sum(attempts.iter().filter_map(|attempt| attempt.usage)),
        known_cost_usd: attempts
            .iter()
            .filter_map(|attempt| attempt.usage?.cost_usd)
            .fold(0.0, |sum, cost| sum + cost),
        usage_is_partial: attempts.iter().any(|attempt| attempt.usage_is_partial),
    })
}

impl StoredRun {
    pub(super) fn new(store: &Store, mut row: RunRow) -> Result<Self> {
        if row.record.status != RunStatus::Running {
            return Ok(Self {
                store: store.clone(),
                row,
                keys: Arc::default(),
            });
        }
        let is_owned = row.is_owned(store)?;
        if !is_owned {
            // An owner records its end before it lets go, so it may just have finished.
            let now = store
                .query(
                    "SELECT id, owner, record FROM runs WHERE id = ?",
                    [row.id],
                    read_row,
                )?
                .pop();
            if let Some(now) = now.filter(|now| now.owner != row.owner) {
                return Self::new(store, now);
            }
        }
        row.record.tally = tally(&store.connection(), row.id).at(store.path())?;
        if !is_owned {
            row.record.status = RunStatus::Interrupted;
            let nodes = &mut row.record.tally.nodes;
            let active = nodes
                .extract_if(.., |state, _| state.is_active())
                .map(|(_, count)| count)
                .sum();
            nodes.extend((active > 0).then_some((NodeState::Interrupted, active)));
        }
        Ok(Self {
            store: store.clone(),
            row,
            keys: Arc::default(),
        })
    }

    /// The run's name.
    pub fn name(&self) -> &RunName {
        &self.row.record.name
    }

    /// How it stood when it was looked up.
    pub fn status(&self) -> RunStatus {
        self.row.record.status
    }

    /// The run as a whole.
    pub fn record(&self) -> &RunRecord {
        &self.row.record
    }

    /// The store that holds it.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The description of the graph that it last started with.
    pub fn graph(&self) -> Result<GraphSpec> {
        let graph = self
            .store
            .query(
                "SELECT graph FROM details WHERE run = ?",
                [self.row.id],
                json(0),
            )?
            .pop();
        graph.ok_or_else(|| StoreError::NoRun(self.name().to_string()))
    }

    /// The graph's output, if the run succeeded.
    pub fn output_json(&self) -> Result<Option<Json>> {
        let sql = "SELECT output FROM details WHERE run = ? AND output IS NOT NULL";
        Ok(self.store.query(sql, [self.row.id], json(0))?.pop())
    }

    /// Its nodes, in the order in which they first became ready.
    pub fn nodes(&self) -> Result<Vec<NodeRecord>> {
        Ok(self.nodes_since(0)?.0)
    }

    /// The nodes that changed after `revision`, and the revision to ask from next time.
    ///
    /// Start from 0, and again whenever the run's `starts` or `status` changes: nodes can drop out
    /// of a run then.
    pub fn nodes_since(&self, revision: i64) -> Result<(Vec<NodeRecord>, i64)> {
        self.map_nodes(revision, |node| node)
    }

    /// Like [`nodes_since`](Self::nodes_since), without inputs and outputs, which can be large.
    #[cfg(feature = "cli")]
    pub(crate) fn summaries_since(&self, revision: i64) -> Result<(Vec<NodeRecord>, i64)> {
        self.map_nodes(revision, |node| NodeRecord {
            binding: None,
            output: None,
            ..node
        })
    }

    pub(crate) fn map_nodes<T>(
        &self,
        revision: i64,
        map: impl Fn(NodeRecord) -> T,
    ) -> Result<(Vec<T>, i64)> {
        let [first, last] = keys(self.row.id);
        let sql = "SELECT record, revision FROM nodes WHERE key BETWEEN ? AND ? AND current AND revision > ?";
        let mut latest = revision;
        let nodes = self.store.query(sql, [first, last, revision], |row| {
            latest = latest.max(row.get(1)?);
            self.read_node(row).map(&map)
        })?;
        Ok((nodes, latest))
    }

    /// The node with this id, such as `draft` or `patch/2/tests`.
    pub fn node(&self, id: impl AsRef<str>) -> Result<NodeRecord> {
        let (id, mut known) = (id.as_ref(), locked(&self.keys));
        if !known.contains_key(id) {
            let [first, last] = keys(self.row.id);
            let unseen = known.values().max().map_or(first, |key| key + 1);
            let sql = "SELECT id, key FROM nodes WHERE key BETWEEN ? AND ?";
            known.extend(
                self.store
                    .query(sql, [unseen, last], |row| Ok((row.get(0)?, row.get(1)?)))?,
            );
        }
        let sql = "SELECT record FROM nodes WHERE key = ? AND current";
        let node = self
            .store
            .query(sql, [known.get(id)], |row| self.read_node(row))?
            .pop();
        node.ok_or_else(|| StoreError::NoNode(id.into()))
    }

    fn read_node(&self, row: &rusqlite::Row<'_>) -> rusqlite::Result<NodeRecord> {
        let mut node: NodeRecord = json(0)(row)?;
        if node.state.is_active()
            && self.status() == RunStatus::Interrupted
            && node.start <= self.record().starts
        {
            node.state = NodeState::Interrupted;
        }
        Ok(node)
    }

    /// The logs, events and artifacts of one of a node's attempts.
    pub fn files(&self, node: &NodeId, attempt: u32) -> AttemptFiles {
        self.run_files().attempt(node, attempt)
    }

    /// The stored copy of a node's artifact, or `None` if it is missing.
    pub fn artifact(&self, node: impl AsRef<str>, name: &str) -> Result<Option<PathBuf>> {
        let node = self.node(node)?;
        let artifact = node
            .artifacts()
            .iter()
            .find(|artifact| artifact.name == name && artifact.file.is_some());
        Ok(node.attempt().zip(artifact).map(|(attempt, artifact)| {
            self.files(&node.id, attempt.number)
                .artifact(&artifact.path)
        }))
    }

    /// The exception artifact of a node that failed with exit code 70: its failure as JSON.
    pub fn exception(&self, node: impl AsRef<str>) -> Result<Option<PathBuf>> {
        let node = self.node(node)?;
        let is_exception = node.failure.is_some_and(|failure| failure.stage.is_some());
        Ok(is_exception.then(|| self.run_files().exception(&node.id)))
    }

    fn run_files(&self) -> RunFiles {
        RunFiles::new(self.store.path(), self.name())
    }

    /// Asks the run's owner, in any process, to cancel it. Returns whether it was going.
    pub fn cancel(&self) -> Result<bool> {
        Owner::of_run(&self.store, self.name()).try_fold(false, |_, (token, _)| {
            Owner::request_cancel(&self.store, &token).map(|()| true)
        })
    }

    /// What the run changed in its workspace.
    pub fn diff(&self) -> Result<Diff> {
        self.diff_of(self.whole_change()?)
    }

    /// What one actor or command changed, even if it failed.
    pub fn node_diff(&self, node: impl AsRef<str>) -> Result<Diff> {
        self.diff_of(self.change(node.as_ref())?)
    }

    /// What one attempt changed.
    pub fn diff_of(&self, change: WorkspaceChange) -> Result<Diff> {
        Ok(self.store.snapshots().diff(change.before, change.after)?)
    }

    /// Writes the run's changes into the directory that it started from. If you have changed any
    /// of those files since, it names them and writes nothing.
    pub fn apply(&self) -> Result<()> {
        self.apply_with(None, None)
    }

    /// Like [`apply`](Self::apply), for the workspace that one `node` left, or another `directory`.
    pub fn apply_with(&self, node: Option<&str>, directory: Option<&Path>) -> Result<()> {
        let workspace = &self.record().workspace;
        let directory = directory.or(workspace.directory.as_deref());
        let directory = directory.ok_or_else(|| StoreError::NoDirectory(self.name().clone()))?;
        // A node may be from an earlier start, when the directory held other files.
        let change = self.left_by(node)?;
        Ok(self
            .store
            .snapshots()
            .apply(change.start, change.after, directory)?)
    }

    /// Writes the final workspace, or the one that `node` left, into a new directory.
    pub fn export(&self, node: Option<&str>, directory: impl AsRef<Path>) -> Result<()> {
        Ok(self
            .store
            .snapshots()
            .export(self.left_by(node)?.after, directory.as_ref())?)
    }

    fn left_by(&self, node: Option<&str>) -> Result<WorkspaceChange> {
        node.map_or_else(|| self.whole_change(), |node| self.change(node))
    }

    fn refuse_if_live(&self) -> Result<()> {
        if self.record().workspace.is_live {
            return Err(StoreError::Live(self.name().clone()));
        }
        Ok(())
    }

    fn change(&self, node: &str) -> Result<WorkspaceChange> {
        self.refuse_if_live()?;
        let change = self
            .node(node)?
            .attempt()
            .and_then(|attempt| attempt.workspace);
        change.ok_or_else(|| StoreError::NoChanges(node.into()))
    }

    fn whole_change(&self) -> Result<WorkspaceChange> {
        self.refuse_if_live()?;
        let start = self.record().workspace.start;
        match self.record().workspace.end.as_slice() {
            [] => Err(StoreError::Unfinished(self.name().clone(), self.status())),
            heads => Ok(WorkspaceChange {
                start,
                before: start,
                after: self.store.snapshots().merge(heads)?,
            }),
        }
    }
}
