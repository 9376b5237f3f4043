//! One start of a run: what is set up before the scheduler, and taken down after it.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    convert::Infallible,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use tokio::time::timeout;

use super::{
    ResilientOrchestrator, RunError, RunEventKind, blocking, budget::Budget, events::Audience,
    guarded, ledger::Ledger, scheduler::Scheduler, services::Services, stop::Stop,
};
use crate::{
    BoxError, GraphSpec, Problem, Problems, RunName,
    graph::{GraphOptions, NodeKind, WorkSpec, template::Template, value::Value},
    store::{
        At, Executables, Journal, Owner, RunFailure, RunFiles, RunWorkspace, StoreError, StoredRun,
        Tally,
    },
    target::{self, RunContext, Runner, Target, TargetKind},
    trace::{Stage, Usage},
    workspace::{self, Copies},
};

const SWEEP_TIMEOUT: Duration = Duration::from_secs(60);

type Runners = HashMap<TargetKind, Arc<dyn Runner>>;

pub(super) async fn run(
    orchestrator: ResilientOrchestrator,
    name: RunName,
    spec: GraphSpec,
    template: Arc<Template>,
    stop: Stop,
) -> Result<(StoredRun, Result<Value, RunFailure>), RunError> {
    let is_real = |work: &&WorkSpec| {
        !orchestrator
            .substitutes
            .as_ref()
            .is_some_and(|substitutes| substitutes.covers(work))
    };
    let mut seen = HashSet::new();
    let targets = spec
        .all_nodes()
        .map(|node| &node.work)
        .filter(is_real)
        .filter_map(WorkSpec::target);
    let targets = Vec::from_iter(targets.filter(|&target| seen.insert(target)).cloned());

    let temp = std::fs::create_dir_all(&orchestrator.scratch)
        .and_then(|()| orchestrator.scratch.canonicalize());
    let owner = Owner::register(
        &orchestrator.store,
        &temp.at(&orchestrator.scratch)?,
        targets,
    )?;
    let context = RunContext {
        owner: owner.token.clone(),
        scratch: owner.leftovers.scratch.clone(),
        concurrency: spec
            .options
            .concurrency
            .unwrap_or(GraphOptions::DEFAULT_CONCURRENCY),
    };
    let audience = Audience {
        run: name,
        observers: orchestrator.observers.as_slice().into(),
    };
    let mut start = Start {
        orchestrator,
        owner,
        context,
        audience,
        stop,
        runners: Runners::new(),
    };
    let watching = watch_for_cancel(start.owner.cancel_request(), start.stop.clone());
    let running = async { Ok::<_, RunError>(start.prepare(spec, template).await?.run().await) };
    let ended = tokio::select! {
        ended = running => ended,
        never = watching => match never {},
    };
    shut_down(&start.runners).await;
    // If the engine has gone away, the owner's file stays, and a later start clears what is left.
    let targets = if ended.is_ok() {
        &start.owner.leftovers.targets[..]
    } else {
        &[]
    };
    let is_clear = start
        .clear(&start.owner, targets, &mut start.runners.clone())
        .await;
    start.sweep().await;
    // The run is owned until nothing of it is left running.
    let ended = ended.and_then(|(ledger, outcome)| Ok(ledger.finish(outcome)?));
    let Start {
        owner, audience, ..
    } = start;
    if is_clear {
        owner.release();
    }
    ended.inspect(|(stored, _)| {
        audience.tell(|| RunEventKind::Finished(Arc::new(stored.record().clone())))
    })
}

struct Start {
    orchestrator: ResilientOrchestrator,
    owner: Owner,
    context: RunContext,
    audience: Audience,
    stop: Stop,
    runners: Runners,
}

impl Start {
    async fn prepare(
        &mut self,
        spec: GraphSpec,
        template: Arc<Template>,
    ) -> Result<Scheduler, RunError> {
        let (store, name) = (self.orchestrator.store.clone(), self.audience.run.clone());
        store.refuse_if_owned(&name)?;
        DirBuilder::new()
            .mode(0o700)
            .create(&self.context.scratch)
            .at(&self.context.scratch)?;
        self.sweep().await;
        let images = self.provision().await?;

        let (workspace, scratch, secrets) = (
            spec.options.workspace.clone(),
            self.context.scratch.clone(),
            secret_files(&spec),
        );
        let directory = workspace
            .directory()
            .map(|directory| directory.canonicalize().at(directory))
            .transpose()?;
        let snapshot = {
            let store = store.clone();
            move || {
                let private = Vec::from_iter(
                    secrets
                        .iter()
                        .map(PathBuf::as_path)
                        .chain([store.path(), &scratch]),
                );
                Copies::new(
                    Arc::clone(store.snapshots()),
                    &workspace,
                    &private,
                    &scratch,
                )
            }
        };
        let copies = blocking(directory.is_none(), snapshot)
            .await
            .map_err(StoreError::from)?;
        if self.stop.reason().is_some() {
            return Err(RunError::Cancelled);
        }

        let executables = Executables::load(&store)?;
        if spec
            .all_nodes()
            .any(|node| matches!(node.work.kind(), NodeKind::Task | NodeKind::For))
        {
            executables.note_current(&store);
        }
        let files = RunFiles::new(store.path(), &name);
        let workspace = RunWorkspace {
            directory,
            start: copies.start(),
            end: Vec::new(),
        };
        let journal = Journal::claim(&store, &self.owner, name, &spec, workspace)?;
        self.audience
            .tell(|| RunEventKind::Started(Arc::new(journal.record().clone())));

        let mut budget = Budget::new("run", spec.options.max_tokens, spec.options.max_cost_usd);
        let Tally {
            usage,
            known_cost_usd,
            ..
        } = journal.record().tally;
        budget.spend(Usage {
            cost_usd: Some(known_cost_usd),
            ..usage.unwrap_or_default()
        });
        let services = Arc::new(Services {
            files,
            copies,
            runners: self.runners.clone(),
            images,
            adapters: self.orchestrator.adapters.clone(),
            hooks: self.orchestrator.hooks.clone(),
            substitutes: self.orchestrator.substitutes.clone(),
            audience: self.audience.clone(),
            stop: self.stop.clone(),
            scratch: self.context.scratch.clone(),
            sandboxes: Default::default(),
            budget: Mutex::new(budget),
            pauses: Mutex::default(),
        });
        let ledger = Ledger::new(journal, &services);
        Ok(Scheduler::new(
            template,
            &spec.options,
            ledger,
            executables,
            services,
        ))
    }

    fn runner(&self, runners: &mut Runners, kind: TargetKind) -> Result<Arc<dyn Runner>, Problem> {
        Ok(Arc::clone(match runners.entry(kind) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(match self.orchestrator.runners.get(&kind) {
                Some(make) => make(&self.context),
                None => target::runner(kind, &self.context)?,
            }),
        }))
    }

    /// Makes every target ready, and returns the id of each one's image.
    async fn provision(&mut self) -> Result<HashMap<Arc<Target>, Option<Arc<str>>>, RunError> {
        let (mut images, mut problems, mut runners) = (HashMap::new(), Vec::new(), Runners::new());
        let progress = |step: &str| {
            tracing::info!(step, "provisioning");
            self.audience
                .tell(|| RunEventKind::Provisioning(step.into()));
        };
        for target in &self.owner.leftovers.targets {
            let provisioned = match self.runner(&mut runners, target.kind()) {
                Ok(runner) => {
                    let provision = self
                        .stop
                        .or(guarded(Stage::Runner, runner.provision(target, &progress)));
                    provision
                        .await
                        .map_err(|failure| Problem::new("target", failure.message))
                }
                Err(problem) => Err(problem),
            };
            match provisioned {
                Ok(provisioned) => {
                    drop(images.insert(Arc::clone(target), provisioned.image_id.map(Arc::from)))
                }
                Err(problem) if !problems.contains(&problem) => problems.push(problem),
                Err(_) => {}
            }
        }
        self.runners = runners;
        if self.stop.reason().is_some() {
            return Err(RunError::Cancelled);
        }
        Problems::check(problems)
            .map(|()| images)
            .map_err(RunError::Preflight)
    }

    /// Clears what the store's dead owners left. What can't be reached now is left for next time.
    async fn sweep(&self) {
        let mut runners = Runners::new();
        for dead in Owner::dead(&self.orchestrator.store) {
            // An engine may finish making a container after the process that asked for it has died,
            // so an owner is forgotten only by the second sweep.
            if self.stop.reason().is_none()
                && self
                    .clear(&dead, &dead.leftovers.targets, &mut runners)
                    .await
                && dead.mark_swept()
            {
                dead.release();
            }
        }
        shut_down(&runners).await;
    }

    /// Removes an owner's scratch directory and what it has on these targets. Returns whether all
    /// of that is gone.
    async fn clear(&self, owner: &Owner, targets: &[Arc<Target>], runners: &mut Runners) -> bool {
        let mut is_clear = true;
        for target in targets {
            let sweep = async {
                let runner = self.runner(runners, target.kind())?;
                Ok::<_, BoxError>(
                    timeout(
                        SWEEP_TIMEOUT,
                        guarded(Stage::Runner, runner.sweep(target, &owner.token)),
                    )
                    .await??,
                )
            };
            if let Err(error) = sweep.await {
                tracing::warn!(%error, "could not clear what a run left; its next start will");
                is_clear = false;
            }
        }
        let scratch = owner.leftovers.scratch.clone();
        if std::fs::remove_dir(&scratch).is_err() {
            blocking(false, move || workspace::discard(&scratch)).await;
        }
        is_clear
    }
}

async fn shut_down(runners: &Runners) {
    let shut_down = |runner: Arc<dyn Runner>| {
        guarded(Stage::Runner, async move {
            runner.shutdown().await;
            Ok(())
        })
    };
    for failure in join_all(runners.values().cloned().map(shut_down))
        .await
        .into_iter()
        .filter_map(Result::err)
    {
        tracing::warn!(%failure, "a runner could not shut down");
    }
}

/// The host's secret files that the graph's actors use, which no snapshot may hold.
fn secret_files(spec: &GraphSpec) -> Vec<PathBuf> {
    let mut files = HashSet::new();
    for node in spec.all_nodes() {
        match (&node.work, node.work.target().map(|target| &**target)) {
            (_, Some(Target::Docker(docker))) => files.extend(docker.secret_files()),
            (WorkSpec::Actor { profile, .. }, Some(Target::Local(_))) => {
                files.extend(
                    spec.profiles[profile]
                        .spec()
                        .secret_files()
                        .into_iter()
                        .map(|file| Path::new(file.path())),
                );
            }
            _ => {}
        }
    }
    files.into_iter().map(Path::to_owned).collect()
}

/// Another process asks for a cancellation by making a file, which works whoever it runs as and
/// leaves the application's other runs alone.
async fn watch_for_cancel(request: PathBuf, stop: Stop) -> Infallible {
    while !request.exists() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    stop.cancel("the run was cancelled through its store");
    std::future::pending().await
}
