//! One attempt on Docker: its files on the host, and a fresh container for each process.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use bollard::models::ContainerCreateBody;
use cap_std::{ambient_authority, fs::Dir};
use futures_util::{FutureExt, future::BoxFuture};

use super::{
    Docker, config,
    container::{Container, Containers},
    engine::failure,
    namespace::{Namespace, Namespaces},
};
use crate::{
    RelativePath,
    target::{
        Exit, Invocation, Layout, Output, Sandbox, SandboxSpec,
        files::{self, Files},
        launcher::{Channel, Launcher, Lost, StartError},
        misuse,
    },
    trace::{FailureClass, Mask, NodeFailure},
};

pub(super) struct DockerSandbox {
    containers: Arc<Containers>,
    namespaces: Arc<Namespaces>,
    image_id: String,
    target: Docker,
    /// An agent always connects to its model, so its namespace could serve no other node.
    is_agent: bool,
    config: ContainerCreateBody,
    workspace: PathBuf,
    files: Files,
    state: State,
    /// The container of the current process, until that is known to be dead.
    container: Option<Container>,
    namespace: Option<Namespace>,
}

enum State {
    Idle,
    Running(Box<Launcher>),
    /// The engine is being asked why the process ended. Kept here so that `next` is cancel-safe.
    Ending(BoxFuture<'static, Result<Exit, NodeFailure>>),
    Ended(Result<Exit, NodeFailure>),
}

impl DockerSandbox {
    pub async fn open(
        containers: &Arc<Containers>,
        namespaces: &Arc<Namespaces>,
        image_id: String,
        target: &Docker,
        spec: &SandboxSpec,
    ) -> Result<Self, NodeFailure> {
        let files = Files::create(spec, &containers.background).await?;
        // The engine would make these as root, and can't make them in a read-only workspace.
        for cache in &spec.caches {
            Dir::open_ambient_dir(&spec.workspace, ambient_authority())
                .and_then(|workspace| cache.make_room(&workspace))
                .map_err(|error| cache.failure(&error))?;
        }
        Ok(Self {
            config: config::node(&containers.engine, &image_id, target, spec, &files)?,
            containers: containers.clone(),
            namespaces: namespaces.clone(),
            image_id,
            target: target.clone(),
            is_agent: spec.bundle.is_some(),
            workspace: spec.workspace.clone(),
            files,
            state: State::Idle,
            container: None,
            namespace: None,
        })
    }

    async fn start_container(&mut self) -> Result<Channel, NodeFailure> {
        let Self {
            containers,
            namespaces,
            target,
            ..
        } = self;
        if !self.is_agent {
            self.namespace = namespaces
                .take(containers, &self.image_id, &target.network)
                .await?;
        }
        let mut config = self.config.clone();
        if let Some(namespace) = &mut self.namespace {
            config::join(
                &mut config,
                &containers.engine,
                target,
                &namespace.holder.name,
                &namespace.files,
                &self.files,
            )
            .await?;
        }
        let files = Some(self.files.clone());
        let (container, channel) = self.containers.start(config, files).await?;
        self.container = Some(container);
        Ok(channel)
    }

    /// Lets go of a container whose processes are dead.
    fn release(&mut self) {
        if let Some(container) = self.container.take() {
            container.retire();
        }
        if let Some(namespace) = self.namespace.take() {
            self.namespaces.put_back(namespace);
        }
    }

    /// Completes the launcher's account of an ending with the engine's.
    fn explain(&self, ending: Result<Exit, Lost>) -> BoxFuture<'static, Result<Exit, NodeFailure>> {
        let may_be_memory =
            |exit: Exit| exit == Exit::KILLED || exit.code != 0 && self.target.memory_mib.is_some();
        let state = (self.container.as_ref())
            .filter(|_| ending.as_ref().map_or(true, |&exit| may_be_memory(exit)))
            .map(Container::final_state);
        async move {
            let state = match state {
                Some(state) => state.await,
                None => Ok(Default::default()),
            };
            let out_of_memory = matches!(&state, Ok(state) if state.oom_killed == Some(true));
            match (ending, state) {
                (Ok(exit), _) => Ok(Exit {
                    out_of_memory,
                    ..exit
                }),
                (Err(_), _) if out_of_memory => Ok(Exit {
                    out_of_memory,
                    ..Exit::KILLED
                }),
                (Err(lost), Ok(_)) => Err(NodeFailure::new(
                    FailureClass::Infrastructure,
                    format_args!(
                        "the container ended before its process did ({lost}); it was killed, or \
                         the Docker engine was restarted"
                    ),
                )),
                (Err(lost), Err(error)) => Err(failure(
                    format_args!("the Docker engine lost the container ({lost})"),
                    &error,
                )),
            }
        }
        .boxed()
    }
}

#[async_trait]
impl Sandbox for DockerSandbox {
    async fn launch(&mut self, invocation: &Invocation) -> Result<Mask, NodeFailure> {
        self.stop().await?;
        self.state = State::Idle;
        self.files.stage(invocation).await?;
        let channel = self.start_container().await?;
        match Launcher::start(channel, invocation, &Layout::container()).await {
            Ok((launcher, mask)) => {
                self.state = State::Running(Box::new(launcher));
                Ok(mask)
            }
            Err(StartError::Refused(failure)) => {
                self.release();
                Err(failure)
            }
            Err(StartError::Lost(lost)) => {
                self.explain(Err(lost)).await?;
                let message = "the container ran out of memory as it started; raise `memory_mib`";
                Err(NodeFailure::new(FailureClass::OutOfMemory, message))
            }
        }
    }

    async fn next(&mut self) -> Result<Output, NodeFailure> {
        loop {
            self.state = match &mut self.state {
                State::Idle => return Err(misuse("no process was launched")),
                State::Running(launcher) => match launcher.next().await {
                    Ok(Output::Exited(exit)) => State::Ending(self.explain(Ok(exit))),
                    Ok(output) => return Ok(output),
                    Err(lost) => State::Ending(self.explain(Err(lost))),
                },
                State::Ending(ending) => State::Ended(ending.await.and_then(|exit| {
                    self.release();
                    if exit.code != 0 {
                        files::require_room(&self.workspace)?;
                    }
                    Ok(exit)
                })),
                State::Ended(ending) => return ending.clone().map(Output::Exited),
            };
        }
    }

    async fn stop(&mut self) -> Result<(), NodeFailure> {
        // This closes the streams first: the engine would wait for unread output to be taken.
        if matches!(self.state, State::Running(_) | State::Ending(_)) {
            self.state = State::Ended(Ok(Exit::KILLED));
        }
        if let Some(container) = &mut self.container {
            container.remove().await?;
            self.release();
        }
        Ok(())
    }

    /// The workspace is mounted, so it already holds what the process left.
    async fn collect(&mut self, _mask: &Mask) -> Result<(), NodeFailure> {
        Ok(())
    }

    async fn export(
        &mut self,
        paths: Option<&[RelativePath]>,
        destination: &Path,
        mask: &Mask,
    ) -> Result<(), NodeFailure> {
        self.files.export(paths, destination, mask).await
    }
}
