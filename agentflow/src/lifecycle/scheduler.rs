//! The one loop that orders every event of a run.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::mpsc;
use tracing::Instrument;

use super::{
    flow::{Context, Done, Flow, Key, Outcome, Signal},
    gates::{GateId, Gates},
    guarded,
    job::{Job, Report},
    ledger::{Entry, Ledger},
    lineage::Lineage,
    services::Services,
};
use crate::{
    Digest, NodeFailure,
    graph::{GraphOptions, NodeSettings, template::Template},
    store::{AttemptRecord, Executables, Json, NodeRecord, NodeState, RunFailure},
    trace::{FailureClass, Stage, now_ms},
};

/// How many signals are handled before the journal is committed and other tasks get a turn.
const BATCH: usize = 1024;

pub(super) struct Scheduler {
    pub(super) flow: Flow,
    pub(super) ledger: Ledger,
    pub(super) gates: Gates<Job>,
    pub(super) profile_gates: HashMap<String, GateId>,
    pub(super) executables: Executables,
    pub(super) services: Arc<Services>,
    run_gate: GateId,
    fail_fast: bool,
    is_live: bool,
    running: usize,
    reporter: mpsc::UnboundedSender<Report>,
    reports: mpsc::UnboundedReceiver<Report>,
    outcome: Option<Outcome>,
}

impl Scheduler {
    pub(super) fn new(
        template: Arc<Template>,
        options: &GraphOptions,
        ledger: Ledger,
        executables: Executables,
        services: Arc<Services>,
    ) -> Self {
        let mut gates = Gates::new();
        let concurrency = options
            .concurrency
            .unwrap_or(GraphOptions::DEFAULT_CONCURRENCY);
        let run_gate = gates.add(concurrency);
        let profile_gates = options
            .profile_concurrency
            .iter()
            .map(|(name, &limit)| (name.clone(), gates.add(limit)))
            .collect();
        let context = Context {
            settings: NodeSettings::default(),
            is_caught: false,
            is_vouched_for: false,
            route: Arc::new([run_gate]),
        };
        // Behind a narrower limit the run's own gate always has room, and would let every member in.
        let window = concurrency.saturating_mul(4);
        // Caught failures are tried again once a start has reached the graph's end.
        let is_live = options.workspace.is_live();
        let failure_mark = is_live.then(|| Digest::of(ledger.last_complete_start().to_string()));
        let flow = Flow::new(
            template,
            context,
            Lineage::of(services.copies.start()),
            failure_mark,
            window,
        );
        let (reporter, reports) = mpsc::unbounded_channel();
        let fail_fast = options.fail_fast;
        Self {
            flow,
            ledger,
            gates,
            profile_gates,
            executables,
            services,
            run_gate,
            fail_fast,
            is_live,
            running: 0,
            reporter,
            reports,
            outcome: None,
        }
    }

    /// Runs until the graph ends or the run is stopped, and no job is left.
    pub(super) async fn run(mut self) -> (Ledger, Option<Outcome>) {
        let crashed = guarded(Stage::Scheduler, self.drive()).await.err();
        if let Some(failure) = &crashed {
            self.services.stop.fail(failure.clone());
        }
        // Jobs that finish while the run is stopping still have their results recorded.
        while self.running > 0
            && let Some(report) = self.reports.recv().await
        {
            self.take_report(report);
            self.ledger.commit();
        }
        crashed.inspect(|failure| self.ledger.abandon(failure));
        (self.ledger, self.outcome)
    }

    async fn drive(&mut self) -> Result<(), NodeFailure> {
        let stop = self.services.stop.clone();
        let mut stopped = std::pin::pin!(stop.stopped());
        let mut starting = Vec::new();
        loop {
            let is_idle = self.advance();
            while stop.reason().is_none()
                && let Some(job) = self.gates.next_admitted()
            {
                starting.push((self.begin(job.key), job));
            }
            // A node's end is in the journal before anything that depends on it starts.
            self.ledger.commit();
            starting
                .drain(..)
                .for_each(|(attempt, job)| self.spawn(job, attempt));
            if self.outcome.is_some() || stop.reason().is_some() {
                return Ok(());
            }
            if is_idle {
                tokio::select! {
                    biased;
                    Some(report) = self.reports.recv() => self.take_report(report),
                    _ = &mut stopped => {}
                }
            } else {
                tokio::task::yield_now().await;
            }
            while let Ok(report) = self.reports.try_recv() {
                self.take_report(report);
            }
        }
    }

    /// Handles what the flow has to say. Returns whether it has nothing more until a job ends.
    fn advance(&mut self) -> bool {
        for _ in 0..BATCH {
            if self.services.stop.reason().is_some() {
                return true;
            }
            match self.flow.next_signal() {
                Some(Signal::Ready(key)) => self.dispatch(key),
                Some(Signal::Skipped(place, cause)) => {
                    if place.node().work.kind() != crate::graph::NodeKind::Step
                        && let Some((entry, _)) = self.ledger.visit(&place)
                    {
                        self.ledger.skip(entry, &cause);
                    }
                }
                Some(Signal::Gathered(key, outcome)) => self.gathered(key, outcome),
                Some(Signal::Finished(outcome)) => self.outcome = Some(outcome),
                None if self.gates.has_room(self.run_gate) && self.flow.open_member() => {}
                None => return true,
            }
        }
        false
    }

    fn gathered(&mut self, key: Key, outcome: Outcome) {
        let entry = self.ledger.take(key);
        match &outcome {
            Ok(_) => self.ledger.succeed(entry, None),
            Err(root) => {
                let mut failure = root.failure.clone();
                if let Some(node) = root.node.as_ref().filter(|&node| *node != entry.record.id) {
                    failure.message = format!("in `{node}`: {}", failure.message);
                }
                self.ledger.fail(entry, failure);
            }
        }
        self.settle(key, outcome);
    }

    /// Records that a node failed by itself, and lets the failure flow.
    pub(super) fn fail(&mut self, key: Key, entry: Entry, failure: NodeFailure) {
        let root = RunFailure {
            node: Some(entry.record.id.clone()),
            failure: failure.clone(),
        };
        self.ledger.fail(entry, failure);
        self.settle(key, Err(root));
    }

    pub(super) fn settle(&mut self, key: Key, outcome: Outcome) {
        let stop = &self.services.stop;
        if let Err(root) = &outcome {
            // What follows a full disk would fail too, after spending its tokens.
            let is_fatal = root.failure.class == FailureClass::DiskFull;
            if is_fatal || self.fail_fast && !self.flow.is_caught(key) {
                stop.fail(root.clone());
            }
        }
        if stop.reason().is_none() {
            self.flow.settle(key, outcome);
        }
    }

    /// The workspace that a job which succeeded passes on.
    pub(super) fn workspace_after(&self, key: Key, record: &NodeRecord) -> Lineage {
        Lineage::left_by(record, self.is_live).unwrap_or_else(|| self.flow.workspace(key))
    }

    /// Records the first attempt of a job that is about to start.
    fn begin(&mut self, key: Key) -> AttemptRecord {
        self.ledger.update(key, |record| {
            let attempt = AttemptRecord {
                number: record.attempts.len() as u32 + 1,
                started_ms: now_ms(),
                ..AttemptRecord::default()
            };
            record.state = NodeState::Running;
            record.attempts.push(attempt.clone());
            attempt
        })
    }

    fn spawn(&mut self, job: Job, attempt: AttemptRecord) {
        self.running += 1;
        let span = tracing::info_span!("node", id = %job.id);
        tokio::spawn(
            job.run(attempt, Arc::clone(&self.services), self.reporter.clone())
                .instrument(span),
        );
    }

    fn take_report(&mut self, Report { key, attempt, end }: Report) {
        let note = |attempts: &mut Vec<AttemptRecord>| {
            attempts.pop_if(|last| last.number == attempt.number);
            attempts.push(attempt);
        };
        let Some((route, outcome)) = end else {
            return self.ledger.update(key, |record| note(&mut record.attempts));
        };
        self.running -= 1;
        self.gates.leave(&route);
        let mut entry = self.ledger.take(key);
        note(&mut entry.record.attempts);
        match outcome.and_then(|value| Ok((Json(value.json()?), value))) {
            Ok((output, value)) => {
                entry.record.state = NodeState::Succeeded;
                let workspace = self.workspace_after(key, &entry.record);
                self.ledger.succeed(entry, Some(output));
                self.settle(key, Ok(Done { value, workspace }));
            }
            Err(failure) => self.fail(key, entry, failure),
        }
    }
}
