//! Runs graphs: preflight, the scheduler, and the states of one attempt.
//!
//! One task, the scheduler, orders all events and is the only writer of the run's journal. Each
//! actor, command and `async` node runs as a job that shares no state with it, and reports back
//! over a channel.

mod agent;
mod attempt;
mod budget;
mod command;
mod dispatch;
mod events;
mod flow;
mod gates;
mod hooks;
mod job;
mod ledger;
mod lineage;
mod log;
mod orchestrator;
mod output;
mod preflight;
mod pump;
mod reuse;
mod run;
mod runners;
mod scheduler;
mod services;
mod start;
mod stop;
pub(crate) mod substitute;
mod transcript;

pub use events::{RunEvent, RunEventKind};
pub use hooks::{AttemptInfo, Candidate, Hooks};
pub use orchestrator::ResilientOrchestrator;
pub use preflight::Plan;
pub use run::{Run, RunError};

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::trace::{NodeFailure, Stage};

/// Awaits code that may be the user's, turning a panic into a failure.
async fn guarded<T>(
    stage: Stage,
    future: impl Future<Output = Result<T, NodeFailure>>,
) -> Result<T, NodeFailure> {
    let outcome = AssertUnwindSafe(future).catch_unwind().await;
    outcome.unwrap_or_else(|payload| Err(NodeFailure::panic(stage, &*payload)))
}

/// Calls `work` on a thread that may block, unless it is known to be `quick`.
async fn blocking<T: Send + 'static>(quick: bool, work: impl FnOnce() -> T + Send + 'static) -> T {
    if quick {
        return work();
    }
    crate::joined(tokio::task::spawn_blocking(work)).await
}
