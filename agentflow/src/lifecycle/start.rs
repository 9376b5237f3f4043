//! One start of a run: what is set up before the scheduler, and taken down after it.

use std::{
    collections::{HashMap, HashSet},
    convert::Infallible,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{
    ResilientOrchestrator, RunError, RunEventKind, blocking,
    budget::Budget,
    events::Audience,
    guarded,
    ledger::Ledger,
    runners::{self, Runners},
    scheduler::Scheduler,
    services::Services,
    stop::Stop,
};
use crate::{
    GraphSpec, Problem, Problems, RunName,
    graph::{GraphOptions, NodeKind, WorkSpec, template::Template, value::Value},
    store::{
        At, Executables, Journal, Owner, RunFailure, RunFiles, RunWorkspace, StoreError, StoredRun,
        Tally,
    },
    target::{RunContext, Target},
    trace::{Stage, Usage},
    workspace::Copies,
};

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
        name.clone(),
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
    runners::reserve_descriptors(context.concurrency);
    let audience = Audience {
        run: name,
        observers: orchestrator.observers.as_slice().into(),
    };
    let mut start = Start {
        runners: Runners::new(&orchestrator, &context),
        orchestrator,
        owner,
        context,
        audience,
        stop,
    };
    let watching = watch_for_cancel(start.owner.cancel_request(), start.stop.clone());
    let running = async { Ok::<_, RunError>(start.prepare(spec, template).await?.run().await) };
    let ended = tokio::select! {
        ended = running => ended,
        never = watching => match never {},
    };
    // If the engine has gone away, the owner's file stays, and a later start clears what is left.
    let is_clear = start.runners.shut_down().await || ended.is_err();
    runners::remove_scratch(&start.owner).await;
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
            is_live: spec.options.workspace.is_live(),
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
            runners: self.runners.made.clone(),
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

    /// Makes every target ready, and returns the id of each one's image.
    async fn provision(&mut self) -> Result<HashMap<Arc<Target>, Option<Arc<str>>>, RunError> {
        let (mut images, mut problems) = (HashMap::new(), Vec::new());
        let progress = |step: &str| {
            tracing::info!(step, "provisioning");
            self.audience
                .tell(|| RunEventKind::Provisioning(step.into()));
        };
        for target in &self.owner.leftovers.targets {
            let provisioned = match self.runners.of(target.kind()) {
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
        if self.stop.reason().is_some() {
            return Err(RunError::Cancelled);
        }
        Problems::check(problems)
            .map(|()| images)
            .map_err(RunError::Preflight)
    }

    async fn sweep(&self) {
        let runners = Runners::new(&self.orchestrator, &self.context);
        runners.sweep(&self.stop).await;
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
