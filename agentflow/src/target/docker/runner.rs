//! The [`Runner`] for Docker.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use tokio::sync::OnceCell;

use super::{Docker, Engine, container::Containers, namespace::Namespaces, sandbox::DockerSandbox};
use crate::{
    locked,
    target::{Provisioned, RunContext, Runner, Sandbox, SandboxSpec, Target, misuse},
    trace::NodeFailure,
};

/// Runs the nodes of one run whose target is [`Docker`].
pub struct DockerRunner {
    owner: String,
    host: Option<String>,
    containers: OnceCell<Arc<Containers>>,
    namespaces: Arc<Namespaces>,
    /// The id that each image name had when it was provisioned. A tag can move in mid-run.
    images: Mutex<HashMap<String, String>>,
}

impl DockerRunner {
    /// A runner on the engine that the docker CLI would use. It connects when it is first used.
    pub fn new(run: &RunContext) -> Self {
        Self {
            owner: run.owner.clone(),
            host: None,
            containers: OnceCell::new(),
            namespaces: Arc::default(),
            images: Mutex::default(),
        }
    }

    /// Uses the engine at `host`, which has the form of `DOCKER_HOST`.
    #[must_use]
    pub fn engine(mut self, host: impl Into<String>) -> Self {
        self.host = Some(host.into());
        self
    }

    async fn containers(&self) -> Result<&Arc<Containers>, NodeFailure> {
        let connect = async || {
            let engine = match &self.host {
                Some(host) => Engine::connect_to(host).await?,
                None => Engine::connect().await?,
            };
            Ok(Containers::new(engine, &self.owner))
        };
        self.containers.get_or_try_init(connect).await
    }
}

fn settings(target: &Target) -> Result<&Docker, NodeFailure> {
    match target {
        Target::Docker(docker) => Ok(docker),
        _ => Err(misuse("the Docker runner was given another kind of target")),
    }
}

#[async_trait]
impl Runner for DockerRunner {
    async fn provision(
        &self,
        target: &Target,
        progress: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<Provisioned, NodeFailure> {
        let target = settings(target)?;
        let engine = &self.containers().await?.engine;
        engine.check(target).await?;
        let id = engine.image(&target.image, progress).await?;
        let id = locked(&self.images)
            .entry(target.image.clone())
            .or_insert(id)
            .clone();
        Ok(Provisioned { image_id: Some(id) })
    }

    async fn open(&self, spec: SandboxSpec) -> Result<Box<dyn Sandbox>, NodeFailure> {
        let target = settings(&spec.target)?;
        let image_id = locked(&self.images).get(&target.image).cloned();
        let image_id = image_id.ok_or_else(|| misuse("the target was not provisioned"))?;
        let containers = self.containers().await?;
        let sandbox = DockerSandbox::open(containers, &self.namespaces, image_id, target, &spec);
        Ok(Box::new(sandbox.await?))
    }

    async fn sweep(&self, _target: &Target, owner: &str) -> Result<(), NodeFailure> {
        self.containers().await?.sweep(owner).await
    }

    async fn shutdown(&self) -> Result<(), NodeFailure> {
        self.namespaces.clear();
        match self.containers.get() {
            Some(containers) => containers.close().await,
            None => Ok(()),
        }
    }
}

impl fmt::Debug for DockerRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DockerRunner")
            .field("owner", &self.owner)
            .finish_non_exhaustive()
    }
}
