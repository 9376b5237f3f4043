//! One actor, command or task, through all its attempts.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, time::Instant};
use tracing::Instrument;

use super::{
    attempt::Attempt, budget::Budget, flow::Key, gates::Route, guarded, lineage::Lineage,
    services::Services, substitute::Substitute,
};
use crate::{
    Command, NodeFailure, NodeId,
    actor::Binding,
    graph::{
        NodeSettings,
        template::{ActorWork, TaskWork},
        value::Value,
    },
    store::AttemptRecord,
    target::Target,
    trace::{FailureClass, Stage, now_ms},
};

pub(super) struct Job {
    pub(super) key: Key,
    pub(super) id: NodeId,
    pub(super) route: Route,
    pub(super) settings: NodeSettings,
    pub(super) workspace: Lineage,
    pub(super) duty: Duty,
}

pub(super) enum Duty {
    Task(Arc<TaskWork>, Vec<Value>),
    Process(Process, Option<Substitute>),
}

pub(super) enum Process {
    Actor(Arc<ActorWork>, Arc<Binding>),
    Command(Arc<Target>, Arc<Command>),
}

impl Duty {
    /// The name of an actor's profile.
    pub(super) fn profile(&self) -> Option<&str> {
        match self {
            Self::Process(Process::Actor(work, _), _) => Some(&work.profile.spec().name),
            _ => None,
        }
    }
}

/// What a job tells the scheduler.
pub(super) struct Report {
    pub(super) key: Key,
    pub(super) attempt: AttemptRecord,
    /// Only in the job's last report.
    pub(super) end: Option<(Route, Result<Value, NodeFailure>)>,
}

/// The current attempt's record, and what the node has spent.
pub(super) struct Progress {
    pub(super) record: AttemptRecord,
    pub(super) budget: Budget,
    key: Key,
    reporter: mpsc::UnboundedSender<Report>,
}

impl Progress {
    /// Has the record stored as it is now.
    pub(super) fn report(&self) {
        self.send(self.record.clone(), None);
    }

    fn send(&self, attempt: AttemptRecord, end: Option<(Route, Result<Value, NodeFailure>)>) {
        // The scheduler outlives its jobs unless the runtime is shutting down.
        let _ = self.reporter.send(Report {
            key: self.key,
            attempt,
            end,
        });
    }
}

impl Job {
    pub(super) async fn run(
        self,
        record: AttemptRecord,
        services: Arc<Services>,
        reporter: mpsc::UnboundedSender<Report>,
    ) {
        let budget = Budget::new("node", self.settings.max_tokens, self.settings.max_cost_usd);
        let mut progress = Progress {
            record,
            budget,
            key: self.key,
            reporter,
        };
        let mut retried = 0;
        let outcome = loop {
            let span = tracing::info_span!("attempt", number = progress.record.number);
            let outcome = guarded(Stage::Runner, self.attempt(&services, &mut progress))
                .instrument(span)
                .await;
            progress.record.finished_ms = Some(now_ms());
            let Err(failure) = outcome else { break outcome };
            progress.record.failure = Some(failure.clone());

            let is_rate_limit = failure.class == FailureClass::RateLimit;
            let retry_at = Instant::now() + back_off(retried, is_rate_limit);
            if let Some(profile) = self.duty.profile().filter(|_| is_rate_limit) {
                services.pause(profile, retry_at);
            }
            if !failure.transient || retried >= self.settings.retries.unwrap_or(0) {
                break Err(failure);
            }
            tracing::info!(%failure, "retrying");
            progress.report();
            tokio::select! {
                () = tokio::time::sleep_until(retry_at) => retried += 1,
                interruption = services.stop.stopped() => break Err(interruption),
            }
            progress.record = AttemptRecord {
                number: progress.record.number + 1,
                started_ms: now_ms(),
                ..AttemptRecord::default()
            };
            progress.report();
        };
        let record = std::mem::take(&mut progress.record);
        progress.send(record, Some((self.route, outcome)));
    }

    async fn attempt(
        &self,
        services: &Arc<Services>,
        progress: &mut Progress,
    ) -> Result<Value, NodeFailure> {
        match &self.duty {
            Duty::Task(work, inputs) => {
                services
                    .stop
                    .or(async { work.start.evaluate(inputs)?.await })
                    .await
            }
            // Boxed, so that the far more numerous tasks don't carry this future's size.
            Duty::Process(process, substitute) => {
                Box::pin(Attempt::run(
                    self,
                    process,
                    substitute.as_ref(),
                    services,
                    progress,
                ))
                .await
            }
        }
    }
}

/// Doubles with each retry up to a minute. Jitter keeps nodes that failed together from all
/// coming back together.
fn back_off(retried: u32, is_rate_limit: bool) -> Duration {
    let first = Duration::from_millis(if is_rate_limit { 4000 } else { 500 });
    let longest = first
        .saturating_mul(1 << retried.min(16))
        .min(Duration::from_secs(60));
    longest.mul_f64(0.5 + fastrand::f64() / 2.0)
}
