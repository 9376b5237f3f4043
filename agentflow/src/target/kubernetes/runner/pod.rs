//! One Pod, from its creation to its deletion.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1 as core;
use kube::{
    ResourceExt,
    api::{AttachParams, AttachedProcess, DeleteParams, PostParams},
};
use tokio::{
    sync::watch,
    time::{Instant, timeout, timeout_at},
};

use super::{
    namespace::{Namespace, TIME_TO_REMOVE, failure, persist},
    status::State,
};
use crate::{
    target::Background,
    trace::{FailureClass, NodeFailure},
};

/// How long the news of a Pod's end may lag behind the end of its streams.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(15);

/// How long a Pod may leave a request unanswered. The API server keeps a connection alive after the
/// node behind it has frozen.
pub const TIME_TO_ANSWER: Duration = Duration::from_secs(60);

/// How long a refused connection to a Pod is tried again.
const TIME_TO_CONNECT: Duration = Duration::from_secs(5);

/// How much of each of a command's streams is held in memory.
const BUFFER: usize = 32 * 1024;

/// A Pod that is deleted when this is dropped.
pub struct Pod {
    pub namespace: Arc<Namespace>,
    name: String,
    states: watch::Receiver<State>,
    background: Background,
}

impl Pod {
    /// Creates the Pod and waits until it runs, for at most `patience`.
    pub async fn start(
        namespace: Arc<Namespace>,
        manifest: &core::Pod,
        patience: Duration,
        background: &Background,
    ) -> Result<Self, NodeFailure> {
        let deadline = Instant::now() + patience;
        let name = manifest.name_any();
        let mut pod = Self {
            states: namespace.watch.follow(&name),
            namespace,
            name,
            background: background.clone(),
        };

        let how = PostParams::default();
        match persist(deadline, || pod.namespace.pods.create(&how, manifest)).await {
            Ok(_) => {}
            // An earlier try arrived, and its answer was lost.
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            // The same Pod passed when the target was provisioned, so this refusal may not last.
            Err(error) => return Err(failure("creating the Pod", &error).transient(true)),
        }

        let is_settled = |state: &State| !matches!(state, State::Starting(_));
        _ = timeout_at(deadline, pod.states.wait_for(is_settled)).await;
        let state = pod.states.borrow().clone();
        match state {
            State::Running => Ok(pod),
            State::Failed(failure) => Err(failure),
            State::Starting(why) => Err(NodeFailure::new(
                FailureClass::Infrastructure,
                format_args!(
                    "the Pod did not start within the target's `start_timeout_seconds` of {}: {why}",
                    patience.as_secs(),
                ),
            )),
        }
    }

    /// Starts a command in a container. The kubelet logs nothing of its streams.
    pub async fn exec(
        &self,
        container: &str,
        command: &[&str],
        streams: AttachParams,
    ) -> Result<AttachedProcess, NodeFailure> {
        let how = streams
            .container(container)
            .max_stdin_buf_size(BUFFER)
            .max_stdout_buf_size(BUFFER)
            .max_stderr_buf_size(BUFFER);
        let pods = &self.namespace.pods;
        let connect = || pods.exec(&self.name, command.iter().copied(), &how);
        self.answered(async {
            let process = persist(Instant::now() + TIME_TO_CONNECT, connect).await;
            // The credentials were good when the run began.
            process.map_err(|error| failure("connecting to the Pod", &error).transient(true))
        })
        .await
    }

    /// Awaits what a healthy Pod does at once.
    pub async fn answered<T>(
        &self,
        request: impl Future<Output = Result<T, NodeFailure>>,
    ) -> Result<T, NodeFailure> {
        timeout(TIME_TO_ANSWER, request).await.unwrap_or_else(|_| {
            let message = format_args!("the Pod {} has stopped answering", self.name);
            Err(NodeFailure::new(FailureClass::Infrastructure, message))
        })
    }

    /// Why the attempt can't go on, if that is known.
    pub fn failure(&self) -> Option<NodeFailure> {
        match &*self.states.borrow() {
            State::Failed(failure) => Some(failure.clone()),
            _ => None,
        }
    }

    /// Resolves when the Pod fails.
    pub async fn failed(&self) -> NodeFailure {
        let has_failed = |state: &State| matches!(state, State::Failed(_));
        _ = self.states.clone().wait_for(has_failed).await;
        let unwatched = || NodeFailure::new(FailureClass::Infrastructure, "the watch has ended");
        self.failure().unwrap_or_else(unwatched)
    }

    /// Awaits `work`, but not beyond the Pod's failure: its node may have stopped answering.
    pub async fn unless_failed<T>(
        &self,
        work: impl Future<Output = Result<T, NodeFailure>>,
    ) -> Result<T, NodeFailure> {
        tokio::select! {
            biased;
            result = work => result,
            failure = self.failed() => Err(failure),
        }
    }

    /// What the cluster says happened to the Pod, or `symptom` if it says nothing.
    pub async fn explain(&self, symptom: NodeFailure) -> NodeFailure {
        let cause = timeout(TIME_TO_EXPLAIN, self.failed()).await;
        cause.unwrap_or(symptom)
    }
}

impl Drop for Pod {
    fn drop(&mut self) {
        let (namespace, name) = (self.namespace.clone(), std::mem::take(&mut self.name));
        namespace.watch.forget(&name);
        self.background.spawn(async move {
            let (deadline, how) = (Instant::now() + TIME_TO_REMOVE, DeleteParams::default());
            // Shutting down deletes whatever this misses.
            if let Err(error) = persist(deadline, || namespace.pods.delete(&name, &how)).await {
                tracing::debug!(%error, pod = name, "a Pod was not deleted");
            }
        });
    }
}
