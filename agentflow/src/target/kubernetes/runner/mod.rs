//! The [`Runner`] for Kubernetes.

mod manifest;
mod mirror;
mod namespace;
mod pack;
mod pod;
mod sandbox;
mod session;
mod status;
mod transfer;
mod tree;
mod watch;

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use manifest::Attempt;
use namespace::{Address, Namespace};
use pod::Pod;
use sandbox::PodSandbox;
use tokio::sync::Mutex;
use transfer::Transfer;

use super::Kubernetes;
use crate::{
    target::{Background, Provisioned, RunContext, Runner, Sandbox, SandboxSpec, Target, misuse},
    trace::NodeFailure,
};

/// Runs the nodes of one run whose target is [`Kubernetes`].
pub struct KubernetesRunner {
    owner: String,
    namespaces: Mutex<HashMap<Address, Arc<Namespace>>>,
    background: Background,
}

impl KubernetesRunner {
    pub fn new(run: &RunContext) -> Self {
        Self {
            owner: run.owner.clone(),
            namespaces: Mutex::default(),
            background: Background::default(),
        }
    }

    async fn namespace(&self, target: &Kubernetes) -> Result<Arc<Namespace>, NodeFailure> {
        let address = Address::of(target);
        let mut namespaces = self.namespaces.lock().await;
        if let Some(namespace) = namespaces.get(&address) {
            return Ok(namespace.clone());
        }
        let namespace = Arc::new(Namespace::connect(&address, &self.owner).await?);
        namespaces.insert(address, namespace.clone());
        Ok(namespace)
    }
}

fn settings(target: &Target) -> Result<&Kubernetes, NodeFailure> {
    match target {
        Target::Kubernetes(kubernetes) => Ok(kubernetes),
        _ => Err(misuse(
            "the Kubernetes runner was given another kind of target",
        )),
    }
}

#[async_trait]
impl Runner for KubernetesRunner {
    async fn provision(
        &self,
        target: &Target,
        _progress: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<Provisioned, NodeFailure> {
        let target = settings(target)?;
        let pod = manifest::pod(target, &self.owner, &Attempt::default());
        self.namespace(target).await?.rehearse(&pod).await?;
        // Each node resolves a tag for itself, so without a digest the name is all that is known.
        let image_id = target.image.rsplit('@').next().map(Into::into);
        Ok(Provisioned { image_id })
    }

    async fn open(&self, spec: SandboxSpec) -> Result<Box<dyn Sandbox>, NodeFailure> {
        let target = settings(&spec.target)?;
        let patience = target.start_timeout_seconds;
        let patience = patience.unwrap_or(Kubernetes::DEFAULT_START_TIMEOUT_SECONDS);
        let patience = Duration::from_secs(patience.into());
        let attempt = Attempt {
            node: Some(&spec.node),
            read_only: spec.read_only,
            secrets: &spec.secrets,
            timeout: spec.timeout.saturating_add(patience),
        };

        let namespace = self.namespace(target).await?;
        let manifest = manifest::pod(target, &self.owner, &attempt);
        let pod = Arc::new(Pod::start(namespace, &manifest, patience, &self.background).await?);
        let transfer = Transfer::open(pod.clone(), &spec, &self.background).await?;
        Ok(Box::new(PodSandbox::new(
            pod,
            transfer,
            target,
            spec.read_only,
        )))
    }

    async fn sweep(&self, target: &Target, owner: &str) -> Result<(), NodeFailure> {
        self.namespace(settings(target)?).await?.sweep(owner).await
    }

    async fn shutdown(&self) -> Result<(), NodeFailure> {
        self.background.idle().await;
        let namespaces = self.namespaces.lock().await;
        let sweeps = namespaces
            .values()
            .map(|namespace| namespace.sweep(&self.owner));
        futures_util::future::join_all(sweeps)
            .await
            .into_iter()
            .collect()
    }
}
