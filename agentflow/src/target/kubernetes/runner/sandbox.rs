//! One attempt on Kubernetes: a Pod, and an exec for each process.

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use kube::api::{AttachParams, AttachedProcess};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;

use super::{manifest::AGENT, pod::Pod, transfer::Transfer};
use crate::{
    RelativePath,
    target::{
        Exit, Invocation, Kubernetes, Layout, Output, Sandbox,
        files::Export,
        kubernetes::settings::SecretKey,
        launcher::{Channel, Chunk, Launcher, Lost, SHELL, StartError},
        misuse,
        secret::Fault,
    },
    trace::{FailureClass, Mask, NodeFailure},
};

pub struct PodSandbox {
    pod: Arc<Pod>,
    transfer: Transfer,
    secrets: Vec<SecretKey>,
    has_memory_limit: bool,
    read_only: bool,
    state: State,
    /// Whether the agent's container may hold a process.
    is_occupied: bool,
    /// The out-of-memory kills that earlier processes account for.
    oom_kills: u64,
}

enum State {
    Idle,
    Running(Box<Launcher>),
    /// The Pod is being asked why the process ended. Kept here so that `next` is cancel-safe.
    Ending(BoxFuture<'static, Result<(Exit, u64), NodeFailure>>),
    Ended(Result<Exit, NodeFailure>),
}

impl PodSandbox {
    pub fn new(pod: Arc<Pod>, transfer: Transfer, target: &Kubernetes, read_only: bool) -> Self {
        Self {
            pod,
            transfer,
            secrets: target.secrets.clone(),
            has_memory_limit: target.limits.memory_mib.is_some(),
            read_only,
            state: State::Idle,
            is_occupied: false,
            oom_kills: 0,
        }
    }

    /// Completes the launcher's account of an ending with the Pod's.
    fn explain(&self, ending: Result<Exit, Lost>) -> State {
        if let Ok(exit) = ending
            && exit != Exit::KILLED
            && (exit.code == 0 || !self.has_memory_limit)
        {
            return State::Ending(std::future::ready(Ok((exit, self.oom_kills))).boxed());
        }
        let (pod, earlier) = (self.pod.clone(), self.oom_kills);
        let explained = async move {
            let symptom = match (ending, clear(&pod).await) {
                (ending, Ok(kills)) if kills > earlier => {
                    return Ok((out_of_memory(ending.unwrap_or(Exit::KILLED)), kills));
                }
                (Ok(exit), Ok(kills)) => return Ok((exit, kills)),
                (Ok(_), Err(failure)) => failure,
                (Err(lost), _) => NodeFailure::new(
                    FailureClass::Infrastructure,
                    format_args!("the connection to the Pod ended before its process did ({lost})"),
                ),
            };
            ended_by(pod.explain(symptom).await).map(|exit| (exit, earlier))
        };
        State::Ending(explained.boxed())
    }

    /// The kubelet mounts an empty directory in place of a Secret or an entry that is missing.
    fn reword(&self, refusal: NodeFailure) -> NodeFailure {
        let is_missing = |secret: &&SecretKey| refusal == Fault::NotAFile.of(&secret.path);
        let Some(SecretKey { name, key, path }) = self.secrets.iter().find(is_missing) else {
            return refusal;
        };
        let namespace = &self.pod.namespace.name;
        Fault::Missing.of(format_args!(
            "{path} (the entry {key:?} of the Secret {name:?} in the namespace {namespace:?})"
        ))
    }
}

#[async_trait]
impl Sandbox for PodSandbox {
    async fn launch(&mut self, invocation: &Invocation) -> Result<Mask, NodeFailure> {
        self.stop().await?;
        self.state = State::Idle;
        self.transfer.stage(invocation).await?;
        self.is_occupied = true;
        let started = async {
            let streams = AttachParams::default().stdin(true);
            let shell = self.pod.exec(AGENT, &SHELL, streams).await?;
            Ok(Launcher::start(channel(shell), invocation, &Layout::container()).await)
        };
        let symptom = match self.pod.unless_failed(started).await {
            Ok(Ok((launcher, mask))) => {
                self.state = State::Running(Box::new(launcher));
                return Ok(mask);
            }
            Ok(Err(StartError::Refused(failure))) => return Err(self.reword(failure)),
            Ok(Err(StartError::Lost(lost))) => NodeFailure::new(
                FailureClass::Infrastructure,
                format_args!("the launcher did not start in the Pod ({lost})"),
            ),
            Err(failure) => failure,
        };
        Err(self.pod.explain(symptom).await)
    }

    async fn next(&mut self) -> Result<Output, NodeFailure> {
        loop {
            self.state = match &mut self.state {
                State::Idle => return Err(misuse("no process was launched")),
                State::Running(launcher) => {
                    match self.pod.unless_failed(launcher.next().map(Ok)).await {
                        Ok(Ok(Output::Exited(exit))) => self.explain(Ok(exit)),
                        Ok(Ok(output)) => return Ok(output),
                        Ok(Err(lost)) => self.explain(Err(lost)),
                        Err(failure) => State::Ended(ended_by(failure)),
                    }
                }
                State::Ending(ending) => State::Ended(ending.await.map(|(exit, oom_kills)| {
                    (self.is_occupied, self.oom_kills) = (false, oom_kills);
                    exit
                })),
                State::Ended(ending) => return ending.clone().map(Output::Exited),
            };
        }
    }

    async fn stop(&mut self) -> Result<(), NodeFailure> {
        if matches!(self.state, State::Running(_) | State::Ending(_)) {
            self.state = State::Ended(Ok(Exit::KILLED));
        }
        if self.is_occupied {
            match clear(&self.pod).await {
                Ok(oom_kills) => self.oom_kills = oom_kills,
                // A Pod that failed takes its processes with it.
                Err(_) if self.pod.failure().is_some() => {}
                Err(failure) => return Err(failure),
            }
            self.is_occupied = false;
        }
        Ok(())
    }

    async fn collect(&mut self, mask: &Mask) -> Result<(), NodeFailure> {
        if self.read_only {
            return Ok(());
        }
        self.transfer.collect(mask).await
    }

    async fn export(
        &mut self,
        paths: Option<&[RelativePath]>,
        destination: &Path,
        mask: &Mask,
    ) -> Result<(), NodeFailure> {
        if paths.is_some_and(<[_]>::is_empty) {
            return Ok(());
        }
        let export = Export::new(paths, destination, mask);
        self.transfer
            .export(paths.unwrap_or_default(), export)
            .await
    }
}

fn channel(mut shell: AttachedProcess) -> Channel {
    let input = shell.stdin().expect("stdin was asked for");
    let [stdout, stderr] = [shell.stdout(), shell.stderr()]
        .map(|output| ReaderStream::with_capacity(output.expect("it was asked for"), 1 << 14));
    let output = stream::select(stdout.map_ok(Chunk::Stdout), stderr.map_ok(Chunk::Stderr));
    // The connection, and with it the lifeline, lasts as long as `shell` does.
    let output = output.inspect(move |_| {
        let _kept = &shell;
    });
    Channel {
        input: Box::pin(input),
        output: output.boxed(),
    }
}

/// Kills what is left in the agent's container. Returns its count of out-of-memory kills.
async fn clear(pod: &Pod) -> Result<u64, NodeFailure> {
    let cleared = async {
        let command = ["/bin/sh", "-c", include_str!("stop.sh")];
        let streams = AttachParams::default().stderr(false);
        let mut process = pod.exec(AGENT, &command, streams).await?;
        let (mut stdout, mut counters) = (process.stdout().expect("it is the default"), Vec::new());
        _ = stdout.read_to_end(&mut counters).await;
        let status = process.take_status().expect("it is taken once").await;
        if status.and_then(|status| status.status).as_deref() != Some("Success") {
            let message = "the processes in the Pod could not be stopped";
            return Err(NodeFailure::new(FailureClass::Infrastructure, message));
        }
        let count = |line: &str| line.strip_prefix("oom_kill ")?.parse().ok();
        let counters = String::from_utf8_lossy(&counters);
        Ok(counters.lines().find_map(count).unwrap_or(0))
    };
    pod.unless_failed(pod.answered(cleared)).await
}

/// With cgroup v2 the kernel's kill takes the whole container, and the launcher can't report it.
fn ended_by(failure: NodeFailure) -> Result<Exit, NodeFailure> {
    match failure.class {
        FailureClass::OutOfMemory => Ok(out_of_memory(Exit::KILLED)),
        _ => Err(failure),
    }
}

fn out_of_memory(exit: Exit) -> Exit {
    Exit {
        out_of_memory: true,
        ..exit
    }
}
