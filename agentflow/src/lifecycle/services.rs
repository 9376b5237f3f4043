//! What all the jobs of one run share.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use tokio::time::Instant;

use super::{Hooks, budget::Budget, events::Audience, stop::Stop, substitute::Substitutes};
use crate::{
    backend::AdapterRegistry,
    locked,
    store::RunFiles,
    target::{Runner, Target, TargetKind},
    trace::Usage,
    workspace::Copies,
};

pub(super) struct Services {
    pub(super) files: RunFiles,
    pub(super) copies: Copies,
    pub(super) runners: HashMap<TargetKind, Arc<dyn Runner>>,
    pub(super) images: HashMap<Arc<Target>, Option<Arc<str>>>,
    pub(super) adapters: AdapterRegistry,
    pub(super) hooks: Vec<Arc<dyn Hooks>>,
    pub(super) substitutes: Option<Arc<Substitutes>>,
    pub(super) audience: Audience,
    pub(super) stop: Stop,
    pub(super) scratch: PathBuf,
    /// How many sandboxes have been given a path.
    pub(super) sandboxes: AtomicU64,
    pub(super) budget: Mutex<Budget>,
    /// By profile name: until when its provider has asked to be left alone.
    pub(super) pauses: Mutex<HashMap<String, Instant>>,
}

impl Services {
    pub(super) fn sandbox_path(&self) -> PathBuf {
        self.scratch.join(format!(
            "attempt-{}",
            self.sandboxes.fetch_add(1, Ordering::Relaxed)
        ))
    }

    /// Counts what an agent reported, if anything, and stops the run if it is over its budget.
    pub(super) fn spend(&self, usage: Option<Usage>) {
        let mut budget = locked(&self.budget);
        usage.into_iter().for_each(|usage| budget.spend(usage));
        if let Err(exhausted) = budget.check() {
            self.stop.fail(exhausted);
        }
    }

    pub(super) fn pause(&self, profile: &str, until: Instant) {
        let mut pauses = locked(&self.pauses);
        let pause = pauses.entry(profile.into()).or_insert(until);
        *pause = until.max(*pause);
    }

    /// Waits until no node of this profile has a back-off from a rate limit still running.
    pub(super) async fn await_pause(&self, profile: &str) {
        let pause = || {
            locked(&self.pauses)
                .get(profile)
                .copied()
                .filter(|&until| until > Instant::now())
        };
        while let Some(until) = pause() {
            tokio::time::sleep_until(until).await;
        }
    }
}
