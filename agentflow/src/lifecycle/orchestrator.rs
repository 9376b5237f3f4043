//! The entry point.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures_util::Stream;
use tokio::sync::broadcast::{self, error::RecvError};
use tracing::Instrument;

use super::{
    Hooks, Plan, Run, RunError, RunEvent,
    events::Observer,
    preflight, start,
    stop::{self, Registration, Stop},
    substitute::Substitutes,
};
use crate::{
    Graph, Problems, RunName,
    backend::AdapterRegistry,
    graph::Data,
    store::{Store, StoreError},
    target::{RunContext, Runner, TargetKind},
    trace::now_ms,
};

pub(super) type MakeRunner = Arc<dyn Fn(&RunContext) -> Arc<dyn Runner> + Send + Sync>;

/// Runs graphs, and records all that happens in a [`Store`].
///
/// An error or a panic in preparation, a runner or the scheduler becomes a node's failure, with
/// exit code 70. Its dependents are skipped, other nodes finish, and the call returns the run.
///
/// ```
/// use agentflow::{Graph, NodeBuilder, ResilientOrchestrator};
///
/// # #[tokio::main] async fn main() -> Result<(), agentflow::BoxError> {
/// # let directory = tempfile::tempdir()?;
/// let mut graph = Graph::builder("answer");
/// let answer = NodeBuilder::task("answer", (), |()| async { Ok(42) }).add_to(&mut graph)?;
/// let graph = graph.finish(answer)?;
///
/// let run = ResilientOrchestrator::open(&directory)?.run(&graph).await?;
/// assert_eq!(run.output()?, 42);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct ResilientOrchestrator {
    pub(super) store: Store,
    pub(super) adapters: AdapterRegistry,
    pub(super) runners: HashMap<TargetKind, MakeRunner>,
    pub(super) hooks: Vec<Arc<dyn Hooks>>,
    pub(super) observers: Vec<Observer>,
    pub(super) scratch: PathBuf,
    pub(crate) substitutes: Option<Arc<Substitutes>>,
    handles_signals: bool,
    family: Arc<()>,
}

impl ResilientOrchestrator {
    /// Opens the store in `directory`, or makes one there.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self, StoreError> {
        Store::open(directory).map(Self::new)
    }

    /// Uses a store that is deleted once this orchestrator and its runs are dropped.
    pub fn temporary() -> Result<Self, StoreError> {
        Store::temporary().map(Self::new)
    }

    fn new(store: Store) -> Self {
        Self {
            store,
            adapters: AdapterRegistry::default(),
            runners: HashMap::new(),
            hooks: Vec::new(),
            observers: Vec::new(),
            // `/tmp` is in memory on many systems, and copies of a repository can be large.
            scratch: std::env::var_os("TMPDIR").map_or("/var/tmp".into(), PathBuf::from),
            substitutes: None,
            handles_signals: true,
            family: Arc::new(()),
        }
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Resolves backend names through this registry.
    #[must_use]
    pub fn adapters(mut self, adapters: AdapterRegistry) -> Self {
        self.adapters = adapters;
        self
    }

    /// Replaces the runner for a kind of target. `make` is called once for each run.
    #[must_use]
    pub fn runner(
        mut self,
        kind: TargetKind,
        make: impl Fn(&RunContext) -> Arc<dyn Runner> + Send + Sync + 'static,
    ) -> Self {
        self.runners.insert(kind, Arc::new(make));
        self
    }

    /// Adds hooks. Several run in the order added, and in reverse after an attempt.
    #[must_use]
    pub fn hooks(mut self, hooks: impl Hooks) -> Self {
        self.hooks.push(Arc::new(hooks));
        self
    }

    /// Calls `observer` with every event. The run waits for it, so it must be quick.
    #[must_use]
    pub fn observe(mut self, observer: impl Fn(&RunEvent) + Send + Sync + 'static) -> Self {
        self.observers.push(Arc::new(observer));
        self
    }

    /// The events of the runs that start from now on, as a stream that ends when this orchestrator
    /// and its clones are dropped.
    ///
    /// The run never waits for the reader. One that falls 4,096 events behind gets `Err` with the
    /// number that it missed; the store has them all.
    ///
    /// ```
    /// use agentflow::prelude::*;
    /// use futures_util::StreamExt;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// let graph = graph!("answer", { async { 42 } })?;
    /// let mut orchestrator = ResilientOrchestrator::temporary()?;
    /// let events = orchestrator.events().for_each(async |event| println!("{event:?}"));
    /// // The orchestrator moves into the future, so the stream ends with the run.
    /// let (run, ()) = tokio::join!(async move { orchestrator.run(&graph).await }, events);
    /// assert_eq!(run?.output()?, 42);
    /// # Ok(()) }
    /// ```
    pub fn events(&mut self) -> impl Stream<Item = Result<RunEvent, u64>> + Send + Unpin + use<> {
        let (sender, receiver) = broadcast::channel(4096);
        self.observers
            .push(Arc::new(move |event| drop(sender.send(event.clone()))));
        Box::pin(futures_util::stream::unfold(
            receiver,
            async |mut receiver| match receiver.recv().await {
                Ok(event) => Some((Ok(event), receiver)),
                Err(RecvError::Lagged(missed)) => Some((Err(missed), receiver)),
                Err(RecvError::Closed) => None,
            },
        ))
    }

    /// Where attempts get their working directories. The default is `TMPDIR`, or else `/var/tmp`.
    /// The engine must be able to mount from it.
    #[must_use]
    pub fn scratch_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.scratch = directory.into();
        self
    }

    /// Whether Ctrl-C and SIGTERM cancel the runs, as they do by default. A second signal, or one
    /// that arrives with no run going, ends the process. Turn this off if your program handles
    /// them itself, and call [`cancel`](Self::cancel).
    #[must_use]
    pub fn handle_signals(mut self, handle: bool) -> Self {
        self.handles_signals = handle;
        self
    }

    /// Cancels the runs of this orchestrator and its clones. Their calls return once the
    /// containers are stopped and the state is recorded.
    pub fn cancel(&self) {
        stop::cancel_family(&self.family);
    }

    /// Checks the whole graph and reports every problem at once. It starts nothing and needs no
    /// engine. Each run begins with this.
    pub fn preflight<T>(&self, graph: &Graph<T>) -> Result<Plan, Problems> {
        preflight::check(graph, &self.adapters, self.substitutes.as_deref())
    }

    /// Runs the graph under a new name.
    pub async fn run<T: Data>(&self, graph: &Graph<T>) -> Result<Run<T>, RunError> {
        let stem = graph
            .name()
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .take(64);
        let name = format!(
            "{}-{:x}{:04x}",
            String::from_iter(stem),
            now_ms(),
            crate::store::random_token() as u16
        );
        self.run_named(&name, graph).await
    }

    /// Starts the run with this name, or continues it: nodes that have finished are reused, unless
    /// something that they depend on has changed.
    ///
    /// Dropping the future cancels the run.
    pub async fn run_named<T: Data>(
        &self,
        name: &str,
        graph: &Graph<T>,
    ) -> Result<Run<T>, RunError> {
        let name = RunName::new(name)?;
        let Plan { graph: spec, .. } = self.preflight(graph).map_err(RunError::Preflight)?;
        let stop = Stop::default();
        let _dropped = CancelOnDrop(stop.clone());
        let registration = Registration::new(
            self.store.path(),
            name.clone(),
            self.family.clone(),
            self.handles_signals,
            stop.clone(),
        );
        let span = tracing::info_span!("run", %name, graph = graph.name());
        let (orchestrator, template) = (self.clone(), Arc::clone(&graph.template));
        // A task of its own, so that it can clean up after this future is gone.
        let run = async move {
            registration.await_predecessor().await;
            start::run(orchestrator, name, spec, template, stop).await
        };
        match tokio::spawn(run.instrument(span))
            .await
            .map_err(|error| error.try_into_panic())
        {
            Ok(ended) => ended.map(|(stored, output)| Run::new(stored, output)),
            Err(Ok(payload)) => std::panic::resume_unwind(payload),
            Err(Err(_)) => Err(RunError::Cancelled),
        }
    }
}

struct CancelOnDrop(Stop);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel("the run's future was dropped");
    }
}

impl std::fmt::Debug for ResilientOrchestrator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ResilientOrchestrator")
            .field("store", &self.store)
            .finish_non_exhaustive()
    }
}
