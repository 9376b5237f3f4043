//! The containers of one run, from their start to their removal.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bollard::{
    container::LogOutput,
    errors::Error,
    models::{ContainerCreateBody, ContainerState},
    query_parameters::{
        AttachContainerOptions, CreateContainerOptions, ListContainersOptions,
        RemoveContainerOptions,
    },
};
use futures_util::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::{
    Engine,
    engine::{failure, status},
};
use crate::{
    target::container::OWNER_LABEL,
    target::{
        Background,
        files::Files,
        launcher::{Channel, Chunk},
    },
    trace::NodeFailure,
};

/// How long the engine has to notice that a container ended, or to finish removing it.
const PATIENCE: Duration = Duration::from_secs(60);

/// Makes containers that carry one owner's label.
pub(super) struct Containers {
    pub engine: Engine,
    pub background: Background,
    owner: String,
    is_closing: AtomicBool,
}

impl Containers {
    pub fn new(engine: Engine, owner: &str) -> Arc<Self> {
        Arc::new(Self {
            engine,
            background: Background::default(),
            owner: owner.into(),
            is_closing: AtomicBool::new(false),
        })
    }

    /// Starts a container with its streams attached. `files` are kept until it is gone.
    pub async fn start(
        self: &Arc<Self>,
        mut config: ContainerCreateBody,
        files: Option<Files>,
    ) -> Result<(Container, Channel), NodeFailure> {
        let labels = config.labels.get_or_insert_default();
        labels.insert(OWNER_LABEL.into(), self.owner.clone());
        // With a name of its own, it can be removed even if the engine's answer is lost.
        let container = Container {
            name: format!("agentflow-{:016x}", fastrand::u64(..)),
            containers: self.clone(),
            files,
            is_removed: false,
        };
        // A removal could overtake a request that was abandoned, so none is.
        let started = self.background.complete(async move {
            let channel = container.start(config).await?;
            Ok((container, channel))
        });
        let started = started.await;
        started.map_err(|error| failure("starting a container on the Docker engine", &error))
    }

    /// Removes every container of `owner`.
    pub async fn sweep(&self, owner: &str) -> Result<(), NodeFailure> {
        let options = ListContainersOptions {
            all: true,
            filters: Some([("label".into(), vec![format!("{OWNER_LABEL}={owner}")])].into()),
            ..Default::default()
        };
        let sweep = async {
            let found = self.engine.client.list_containers(Some(options)).await?;
            let ids = stream::iter(found.into_iter().filter_map(|found| found.id));
            let removals = ids.map(|id| async move { self.remove(&id).await });
            // One that fails does not spare the others.
            Result::from_iter(removals.buffer_unordered(16).collect::<Vec<_>>().await)
        };
        let swept = sweep.await;
        swept.map_err(|error| failure("removing containers from the Docker engine", &error))
    }

    /// Waits for the removals under way, and removes whatever else is left.
    pub async fn close(&self) -> Result<(), NodeFailure> {
        self.is_closing.store(true, Ordering::Relaxed);
        self.background.idle().await;
        self.sweep(&self.owner).await
    }

    /// Kills and removes a container, with the volumes that its image declares.
    ///
    /// The removal is not forced. A busy engine gives up waiting for its own kill and removes the
    /// container while it is still recording the exit, which leaves an entry that nothing removes.
    async fn remove(&self, name: &str) -> Result<(), Error> {
        let options = RemoveContainerOptions {
            v: true,
            ..Default::default()
        };
        let client = &self.engine.client;
        let remove = async {
            loop {
                match client.remove_container(name, Some(options.clone())).await {
                    Err(error) if status(&error) == Some(404) => return Ok(()),
                    // It is running, or another removal is under way.
                    Err(error) if status(&error) == Some(409) => {}
                    other => return other,
                }
                _ = client.kill_container(name, None).await;
                client.wait_container(name, None).next().await;
                sleep(Duration::from_millis(5)).await;
            }
        };
        let removed = timeout(PATIENCE, remove).await;
        removed.unwrap_or(Err(Error::RequestTimeoutError))
    }
}

/// A container, which is removed in the background when this is dropped.
pub(super) struct Container {
    pub name: String,
    containers: Arc<Containers>,
    files: Option<Files>,
    is_removed: bool,
}

impl Container {
    async fn start(&self, config: ContainerCreateBody) -> Result<Channel, Error> {
        let client = &self.containers.engine.client;
        let name = CreateContainerOptions {
            name: Some(self.name.clone()),
            ..Default::default()
        };
        client.create_container(Some(name), config).await?;
        // The lifeline is in place before anything runs.
        let streams = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            ..Default::default()
        };
        let attached = client.attach_container(&self.name, Some(streams)).await?;
        client.start_container(&self.name, None).await?;
        let output = attached.output.map(|frame| match frame {
            Ok(LogOutput::StdErr { message }) => Ok(Chunk::Stderr(message)),
            Ok(other) => Ok(Chunk::Stdout(other.into_bytes())),
            Err(error) => Err(io::Error::other(error)),
        });
        Ok(Channel {
            input: attached.input,
            output: output.boxed(),
        })
    }

    /// The engine's account of a container that is ending. Before the end it may not yet tell
    /// that the memory ran out.
    pub fn final_state(&self) -> impl Future<Output = Result<ContainerState, Error>> + use<> {
        let (client, name) = (self.containers.engine.client.clone(), self.name.clone());
        let state = async move {
            // This yields an error for any exit code but zero.
            client.wait_container(&name, None).next().await;
            let container = client.inspect_container(&name, None).await?;
            Ok(container.state.unwrap_or_default())
        };
        async {
            let state = timeout(PATIENCE, state).await;
            state.unwrap_or(Err(Error::RequestTimeoutError))
        }
    }

    /// Removes a container that is about to end by itself, which spares the engine a kill.
    pub fn retire(self) {
        self.containers.background.clone().spawn(async move {
            let mut ended = self
                .containers
                .engine
                .client
                .wait_container(&self.name, None);
            if !self.is_removed {
                _ = timeout(Duration::from_secs(1), ended.next()).await;
            }
        });
    }

    /// Returns once its processes are dead and it is gone.
    pub async fn remove(&mut self) -> Result<(), NodeFailure> {
        let removed = self.containers.remove(&self.name).await;
        self.is_removed = removed.is_ok();
        removed.map_err(|error| failure("stopping a container on the Docker engine", &error))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        if self.is_removed {
            return;
        }
        let containers = self.containers.clone();
        let (name, files) = (std::mem::take(&mut self.name), self.files.take());
        self.containers.background.spawn(async move {
            // An engine that is restarting may bring the container back with it.
            while containers.remove(&name).await.is_err()
                && !containers.is_closing.load(Ordering::Relaxed)
            {
                sleep(Duration::from_millis(500)).await;
            }
            drop(files);
        });
    }
}
