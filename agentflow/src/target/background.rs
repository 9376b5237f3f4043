//! Work that nobody waits for until the runner shuts down.

use tokio::{runtime::Handle, sync::watch, task::JoinHandle};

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
        let pending = self.0.subscribe();
        join(tokio::spawn(async move { (task.await, pending) })).await
    }

    /// Like [`complete`](Self::complete), for work that blocks.
    pub async fn block<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let pending = self.0.subscribe();
        join(tokio::task::spawn_blocking(move || (work(), pending))).await
    }

    /// Waits for every task, including those that tasks start.
    pub async fn idle(&self) {
        self.0.closed().await;
    }
}

/// If nobody takes the result, it is dropped before the task stops counting.
async fn join<T>(task: JoinHandle<(T, watch::Receiver<()>)>) -> T {
    let (result, _pending) = crate::joined(task).await;
    result
}
