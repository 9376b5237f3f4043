//! The runners of one start, and the removal of what runs leave on their targets.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::time::timeout;

use super::{ResilientOrchestrator, blocking, guarded, stop::Stop};
use crate::{
    BoxError, Problem,
    store::Owner,
    target::{self, RunContext, Runner, Target, TargetKind},
    trace::Stage,
    workspace,
};

const SWEEP_TIMEOUT: Duration = Duration::from_secs(60);

/// One runner for each kind of target, made when it is first asked for.
pub(super) struct Runners {
    pub(super) made: HashMap<TargetKind, Arc<dyn Runner>>,
    orchestrator: ResilientOrchestrator,
    context: RunContext,
}

impl Runners {
    pub(super) fn new(orchestrator: &ResilientOrchestrator, context: &RunContext) -> Self {
        Self {
            made: HashMap::new(),
            orchestrator: orchestrator.clone(),
            context: context.clone(),
        }
    }

    pub(super) fn of(&mut self, kind: TargetKind) -> Result<Arc<dyn Runner>, Problem> {
        Ok(Arc::clone(match self.made.entry(kind) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(match self.orchestrator.runners.get(&kind) {
                Some(make) => make(&self.context),
                None => target::runner(kind, &self.context)?,
            }),
        }))
    }

    /// Returns whether all that they made is gone.
    pub(super) async fn shut_down(&self) -> bool {
        let runners = self.made.values();
        let ends = runners.map(|runner| guarded(Stage::Runner, async { runner.shutdown().await }));
        let mut is_clear = true;
        for failure in join_all(ends).await.into_iter().filter_map(Result::err) {
            tracing::warn!(%failure, "could not clear all that the run made; a later start will");
            is_clear = false;
        }
        is_clear
    }

    /// Clears what the store's dead owners left. What can't be reached now is left for next time.
    pub(super) async fn sweep(mut self, stop: &Stop) {
        for dead in Owner::dead(&self.orchestrator.store) {
            if stop.reason().is_some() {
                break;
            }
            let mut is_clear = true;
            for target in &dead.leftovers.targets {
                if let Err(error) = self.sweep_target(target, &dead).await {
                    tracing::warn!(%error, "could not clear what a run left; a later start will");
                    is_clear = false;
                }
            }
            remove_scratch(&dead).await;
            // An engine may finish making a container after the process that asked for it has died,
            // so an owner is forgotten only by the second sweep.
            if is_clear && dead.mark_swept() {
                dead.release();
            }
        }
        self.shut_down().await;
    }

    async fn sweep_target(&mut self, target: &Target, dead: &Owner) -> Result<(), BoxError> {
        let runner = self.of(target.kind())?;
        let sweep = guarded(Stage::Runner, runner.sweep(target, &dead.token));
        Ok(timeout(SWEEP_TIMEOUT, sweep).await??)
    }
}

/// Raises the limit on open files, often 1,024, as far as that many attempts at once need.
pub(super) fn reserve_descriptors(concurrency: usize) {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = (concurrency as u64).saturating_mul(8).saturating_add(128);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted.min(limit.maximum.unwrap_or(u64::MAX)));
        // If this is refused, the attempt that runs out says so.
        _ = setrlimit(Resource::Nofile, limit);
    }
}

pub(super) async fn remove_scratch(owner: &Owner) {
    let scratch = owner.leftovers.scratch.clone();
    if std::fs::remove_dir(&scratch).is_err() {
        blocking(false, move || workspace::discard(&scratch)).await;
    }
}
