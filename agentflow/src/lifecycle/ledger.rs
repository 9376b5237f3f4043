//! Keeps each node's record in step with the run, in the journal and for observers.

use std::{collections::HashMap, fs, io, sync::Arc};

use super::{
    RunEventKind,
    events::Audience,
    flow::{Key, Outcome, Place},
    services::Services,
    stop::Stop,
};
use crate::{
    NodeFailure,
    graph::{template::guarded, value::Value},
    store::{
        Earlier, Journal, Json, NodeRecord, NodeState, Row, RunFailure, RunFiles, RunStatus,
        StoreError, StoredRun,
    },
    trace::{FailureClass, Stage},
};

/// A node's record, and its place in the store.
pub(super) struct Entry {
    row: Row,
    pub(super) record: NodeRecord,
}

pub(super) struct Ledger {
    journal: Journal,
    /// The nodes that are queued or running.
    open: HashMap<Key, Entry>,
    /// What observers are told once it is committed.
    news: Vec<RunEventKind>,
    files: RunFiles,
    audience: Audience,
    stop: Stop,
    is_finished: bool,
}

impl Ledger {
    pub(super) fn new(journal: Journal, services: &Services) -> Self {
        let (files, audience, stop) = (
            services.files.clone(),
            services.audience.clone(),
            services.stop.clone(),
        );
        Self {
            journal,
            open: HashMap::new(),
            news: Vec::new(),
            files,
            audience,
            stop,
            is_finished: false,
        }
    }

    /// Whether no start has reached the graph's end since this record was written.
    pub(super) fn is_from_unfinished_start(&self, record: &NodeRecord) -> bool {
        record.start > self.last_complete_start()
    }

    pub(super) fn last_complete_start(&self) -> u32 {
        self.journal.record().last_complete_start
    }

    /// A fresh record for a node that this start has reached, and what earlier starts left of it.
    /// `None` means that the store failed, and that the run is stopping.
    pub(super) fn visit(&mut self, place: &Place) -> Option<(Entry, Option<Earlier>)> {
        let visited = self.journal.visit(&place.id);
        let (row, earlier) = self.or_stop(visited)?;
        let mut record = NodeRecord::new(
            place.id.clone(),
            place.spec.clone(),
            place.node().work.kind(),
            self.journal.record().starts,
        );
        if let Some(earlier) = &earlier {
            record.attempts.clone_from(&earlier.latest.attempts);
        }
        Some((Entry { row, record }, earlier))
    }

    /// Records a node as queued or running.
    pub(super) fn open(&mut self, key: Key, entry: Entry) {
        self.stage(&entry);
        self.open.insert(key, entry);
    }

    pub(super) fn update<T>(&mut self, key: Key, change: impl FnOnce(&mut NodeRecord) -> T) -> T {
        let mut entry = self.take(key);
        let result = change(&mut entry.record);
        self.open(key, entry);
        result
    }

    pub(super) fn take(&mut self, key: Key) -> Entry {
        self.open
            .remove(&key)
            .expect("a node is open from when it is ready until it ends")
    }

    pub(super) fn succeed(&mut self, mut entry: Entry, output: Option<Json>) {
        (entry.record.state, entry.record.output) = (NodeState::Succeeded, output);
        self.stage(&entry);
    }

    pub(super) fn fail(&mut self, mut entry: Entry, failure: NodeFailure) {
        if failure.stage.is_some()
            && let Err(error) = self.write_exception(&entry.record, &failure)
        {
            tracing::warn!(node = %entry.record.id, %error, "could not write the exception artifact");
        }
        entry.record.state = if failure.class == FailureClass::Cancelled {
            NodeState::Cancelled
        } else {
            NodeState::Failed
        };
        entry.record.failure = Some(failure);
        self.stage(&entry);
    }

    pub(super) fn skip(&mut self, mut entry: Entry, cause: &RunFailure) {
        entry.record.state = NodeState::Skipped;
        entry.record.reason = cause.node.as_ref().map(|node| format!("`{node}` failed"));
        self.stage(&entry);
    }

    /// Puts an earlier record in the place of the fresh one. `is_stored` says that readers already
    /// see it, so that resuming a large run writes nothing.
    pub(super) fn reuse(&mut self, fresh: Entry, earlier: NodeRecord, is_stored: bool) {
        let is_stored = is_stored && earlier.spec == fresh.record.spec;
        let record = NodeRecord {
            attempts: fresh.record.attempts,
            spec: fresh.record.spec,
            ..earlier
        };
        if !is_stored {
            let staged = self.journal.stage(fresh.row, &record);
            self.or_stop(staged);
        }
        if self.audience.is_listening() {
            self.news.push(RunEventKind::Reused(Arc::new(record)));
        }
    }

    fn write_exception(&self, record: &NodeRecord, failure: &NodeFailure) -> io::Result<()> {
        let path = self.files.exception(&record.id);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, serde_json::to_vec_pretty(failure)?)
    }

    fn stage(&mut self, Entry { row, record }: &Entry) {
        tracing::debug!(node = %record.id, state = %record.state, reason = record.reason);
        let staged = self.journal.stage(*row, record);
        self.or_stop(staged);
        if self.audience.is_listening() {
            self.news.push(RunEventKind::Node(Arc::new(record.clone())));
        }
    }

    pub(super) fn commit(&mut self) {
        let committed = self.journal.commit();
        self.or_stop(committed);
        self.news
            .drain(..)
            .for_each(|news| self.audience.tell(|| news));
    }

    /// Work that can't be recorded could be lost, so no more is done once the store fails.
    fn or_stop<T>(&self, result: Result<T, StoreError>) -> Option<T> {
        let stop = |error: StoreError| {
            let class = if matches!(error, StoreError::DiskFull(_)) {
                FailureClass::DiskFull
            } else {
                FailureClass::Infrastructure
            };
            self.stop
                .fail(NodeFailure::new(class, error).at(Stage::Scheduler));
        };
        result.map_err(stop).ok()
    }

    /// Ends every node that is still open with this failure.
    pub(super) fn abandon(&mut self, failure: &NodeFailure) {
        for (_, entry) in std::mem::take(&mut self.open) {
            self.fail(entry, failure.clone());
        }
    }

    /// Records the end of the run. `outcome` is `None` if it was stopped before the graph ended.
    pub(super) fn finish(
        mut self,
        outcome: Option<Outcome>,
    ) -> Result<(StoredRun, Result<Value, RunFailure>), StoreError> {
        self.record_end(outcome)
    }

    fn record_end(
        &mut self,
        outcome: Option<Outcome>,
    ) -> Result<(StoredRun, Result<Value, RunFailure>), StoreError> {
        self.is_finished = true;
        let is_complete = outcome.is_some();
        let outcome = outcome.unwrap_or_else(|| {
            self.stop.cancel("the async runtime shut down");
            self.abandon(&self.stop.interruption().expect("the run was just stopped"));
            Err(self
                .stop
                .reason()
                .expect("the run was just stopped")
                .clone())
        });
        self.commit();
        let outcome = outcome
            .and_then(|done| Ok((Json(guarded(Stage::Scheduler, || done.value.json())?), done)));
        let end = |run: &mut crate::store::RunRecord| match &outcome {
            Ok((_, done)) => {
                (run.status, run.workspace.end) =
                    (RunStatus::Succeeded, done.workspace.heads().to_vec())
            }
            Err(root) => {
                let is_cancelled = root.failure.class == FailureClass::Cancelled;
                run.status = if is_cancelled {
                    RunStatus::Cancelled
                } else {
                    RunStatus::Failed
                };
                run.failure = Some(root.clone());
            }
        };
        let stored = self.journal.finish(
            end,
            outcome.as_ref().ok().map(|(json, _)| json),
            is_complete,
        )?;
        Ok((stored, outcome.map(|(_, done)| done.value)))
    }
}

/// When `main` returns right after dropping a run's future, this is all that is left to record it.
impl Drop for Ledger {
    fn drop(&mut self) {
        if !self.is_finished
            && let Err(error) = self.record_end(None)
        {
            tracing::error!(%error, "could not record the end of the run");
        }
    }
}
