//! What a run tells the application as it goes.

use std::sync::Arc;

use serde::Serialize;

use crate::{
    NodeId, RunName,
    graph::template::guarded,
    store::{NodeRecord, RunRecord},
    trace::{Event, Stage},
};

/// Something that happened in a run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunEvent {
    /// The run.
    pub run: RunName,
    /// What happened.
    pub kind: RunEventKind,
}

/// What happened in a run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunEventKind {
    /// A step in getting a target ready, such as pulling its image.
    Provisioning(String),
    /// The run has started, or continues.
    Started(Arc<RunRecord>),
    /// A node's record changed.
    Node(Arc<NodeRecord>),
    /// A node's output from an earlier start is used again.
    Reused(Arc<NodeRecord>),
    /// An agent said or did something.
    Agent {
        /// Its node.
        node: NodeId,
        /// What it said or did.
        event: Event,
    },
    /// The run has ended, and its end is stored.
    Finished(Arc<RunRecord>),
}

pub(super) type Observer = Arc<dyn Fn(&RunEvent) + Send + Sync>;

/// Those who listen to one run.
#[derive(Clone)]
pub(super) struct Audience {
    pub(super) run: RunName,
    pub(super) observers: Arc<[Observer]>,
}

impl Audience {
    pub(super) fn is_listening(&self) -> bool {
        !self.observers.is_empty()
    }

    /// Makes the event only if someone listens.
    pub(super) fn tell(&self, kind: impl FnOnce() -> RunEventKind) {
        if !self.is_listening() {
            return;
        }
        let event = RunEvent {
            run: self.run.clone(),
            kind: kind(),
        };
        for observer in &*self.observers {
            // A progress display that breaks is no reason to lose an agent's work.
            let observe = || {
                observer(&event);
                Ok(())
            };
            if let Err(failure) = guarded(Stage::Scheduler, observe) {
                tracing::warn!(%failure, "an observer panicked");
            }
        }
    }
}
