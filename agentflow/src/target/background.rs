//! Work that nobody waits for until the runner shuts down.

use std::panic::resume_unwind;

use tokio::{runtime::Handle, sync::watch};

/// Counts tasks, so that clean-up leaves a node's critical path and still finishes.
#[derive(Clone, Default)]
pub(crate) struct Background(watch::Sender<()>);

impl Background {
    /// Starts `task`, unless the runtime is gone. The next start then sweeps what is left.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let pending = self.0.subscribe();
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move {
                task.await;
                drop(pending);
            });
        }
    }

    /// Runs `task` to its end even if the caller stops waiting, and then drops its result.
    pub async fn complete<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        self.spawn(async move { drop(sender.send(task.await)) });
        receiver.await.expect("a runner's task does not panic")
    }

    /// Like [`complete`](Self::complete), for work that blocks.
    pub async fn block<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let pending = self.0.subscribe();
        match tokio::task::spawn_blocking(move || (work(), pending)).await {
            Ok((result, _pending)) => result,
            Err(error) => resume_unwind(error.into_panic()),
        }
    }

    /// Waits for every task, including those that tasks start.
    pub async fn idle(&self) {
        self.0.closed().await;
    }
}
