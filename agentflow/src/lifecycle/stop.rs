//! Stopping runs: by a call, a dropped future, a budget or a signal.

use std::{
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, Once, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use signal_hook::{
    consts::{SIGINT, SIGTERM},
    iterator::Signals,
};
use tokio_util::sync::CancellationToken;

use crate::{
    RunName, locked,
    store::RunFailure,
    trace::{FailureClass, NodeFailure},
};

/// Tells every wait of one run to end, and why. The first reason stands.
#[derive(Clone, Default)]
pub(super) struct Stop {
    token: CancellationToken,
    reason: Arc<OnceLock<RunFailure>>,
}

impl Stop {
    pub(super) fn fail(&self, reason: impl Into<RunFailure>) {
        self.reason.get_or_init(|| reason.into());
        self.token.cancel();
    }

    pub(super) fn cancel(&self, why: &str) {
        self.fail(NodeFailure::new(FailureClass::Cancelled, why));
    }

    pub(super) fn reason(&self) -> Option<&RunFailure> {
        self.reason.get()
    }

    /// How a node ends that is under way when the run is stopped.
    pub(super) fn interruption(&self) -> Option<NodeFailure> {
        self.reason().map(|reason| match reason {
            RunFailure {
                node: Some(node), ..
            } => NodeFailure::new(FailureClass::Cancelled, format!("`{node}` failed first")),
            RunFailure { failure, .. } => {
                NodeFailure::new(FailureClass::Cancelled, &failure.message)
            }
        })
    }

    /// Waits for the run to be stopped, and returns the [`interruption`](Self::interruption).
    pub(super) async fn stopped(&self) -> NodeFailure {
        self.token.cancelled().await;
        self.interruption()
            .expect("the reason is set before the token is cancelled")
    }

    /// Like [`stopped`](Self::stopped), but a budget or another node's failure does not end the wait.
    pub(super) async fn cancelled(&self) -> NodeFailure {
        let interruption = self.stopped().await;
        match self.reason() {
            Some(reason) if reason.failure.class == FailureClass::Cancelled => interruption,
            _ => std::future::pending().await,
        }
    }

    /// Awaits `future` unless the run is stopped first.
    pub(super) async fn or<T>(
        &self,
        future: impl Future<Output = Result<T, NodeFailure>>,
    ) -> Result<T, NodeFailure> {
        if let Some(interruption) = self.interruption() {
            return Err(interruption);
        }
        tokio::select! {
            biased;
            outcome = future => outcome,
            interruption = self.stopped() => Err(interruption),
        }
    }
}

/// A run of this process that has not ended.
struct Active {
    store: PathBuf,
    name: RunName,
    /// Tells one orchestrator and its clones from others.
    family: Arc<()>,
    /// Whether the next signal is for this run to handle.
    awaits_signal: AtomicBool,
    stop: Stop,
    ended: CancellationToken,
}

static ACTIVE: Mutex<Vec<Arc<Active>>> = Mutex::new(Vec::new());

/// Keeps a run within reach of cancel calls and signals until it is dropped.
pub(super) struct Registration(Arc<Active>);

impl Registration {
    pub(super) fn new(
        store: &Path,
        name: RunName,
        family: Arc<()>,
        on_signal: bool,
        stop: Stop,
    ) -> Self {
        if on_signal {
            static LISTENING: Once = Once::new();
            LISTENING.call_once(listen_for_signals);
        }
        let active = Arc::new(Active {
            store: store.into(),
            name,
            family,
            awaits_signal: on_signal.into(),
            stop,
            ended: CancellationToken::new(),
        });
        locked(&ACTIVE).push(Arc::clone(&active));
        Self(active)
    }

    /// Waits for a start of the same run that is winding down, as one does after its future is
    /// dropped, so that continuing it at once is not refused.
    pub(super) async fn await_predecessor(&self) {
        let earlier = Vec::from_iter(
            locked(&ACTIVE)
                .iter()
                .take_while(|other| !Arc::ptr_eq(other, &self.0))
                .cloned(),
        );
        for other in earlier {
            if (&other.store, &other.name) == (&self.0.store, &self.0.name)
                && other.stop.reason().is_some()
            {
                other.ended.cancelled().await;
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        locked(&ACTIVE).retain(|other| !Arc::ptr_eq(other, &self.0));
        self.0.ended.cancel();
    }
}

pub(super) fn cancel_family(family: &Arc<()>) {
    for run in locked(&ACTIVE)
        .iter()
        .filter(|run| Arc::ptr_eq(&run.family, family))
    {
        run.stop.cancel("the application cancelled the run");
    }
}

/// A handler can't be taken back, so this one does what the signal would have done whenever there
/// is no run left to cancel. That is also what makes a second Ctrl-C kill at once.
fn listen_for_signals() {
    let mut signals = match Signals::new([SIGINT, SIGTERM]) {
        Ok(signals) => signals,
        Err(error) => return tracing::warn!(%error, "could not listen for signals"),
    };
    std::thread::spawn(move || {
        for signal in &mut signals {
            let active = locked(&ACTIVE);
            let mut going = active
                .iter()
                .filter(|run| run.awaits_signal.swap(false, Ordering::Relaxed))
                .peekable();
            if going.peek().is_none() {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
            let why = if signal == SIGINT {
                "Ctrl-C was pressed"
            } else {
                "the process received SIGTERM"
            };
            going.for_each(|run| run.stop.cancel(why));
        }
    });
}
