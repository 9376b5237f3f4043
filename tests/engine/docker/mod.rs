//! The Docker runner.

use std::{fs, path::Path, sync::Arc};

use agentflow::{
    profile::SecretRef,
    target::{Docker, DockerRunner, RunContext, Runner, Target},
};
use agentflow_tests::{
    conformance::{ContainerHarness, Harness},
    container_conformance, runner_conformance,
};
use bollard::{models::ContainerSummary, query_parameters::ListContainersOptions};

fn busybox() -> Docker {
    Docker::image("agentflow-busybox")
}

/// The testbed's engine, or the one at this address.
struct Engine(Option<String>);

const TESTBED: Engine = Engine(None);

impl Engine {
    async fn client(&self) -> bollard::Docker {
        let client = match &self.0 {
            Some(host) => bollard::Docker::connect_with_host(host),
            None => bollard::Docker::connect_with_defaults(),
        };
        client.unwrap().negotiate_version().await.unwrap()
    }

    /// The containers of an owner: the running ones, or all.
    async fn containers(&self, owner: &str, all: bool) -> Vec<ContainerSummary> {
        let options = ListContainersOptions {
            all,
            filters: Some([("label".into(), vec![format!("agentflow.owner={owner}")])].into()),
            ..Default::default()
        };
        let client = self.client().await;
        client.list_containers(Some(options)).await.unwrap()
    }
}

impl Harness for Engine {
    fn target(&self) -> Target {
        busybox().into()
    }

    fn runner(&self, run: &RunContext) -> Arc<dyn Runner> {
        let runner = DockerRunner::new(run);
        Arc::new(match &self.0 {
            Some(host) => runner.engine(host),
            None => runner,
        })
    }

    async fn with_secret(&self, directory: &Path, bytes: Option<&[u8]>) -> (Target, SecretRef) {
        let (file, path) = (directory.join("a:b,c.key"), "/run/secrets/key");
        if let Some(bytes) = bytes {
            fs::write(&file, bytes).unwrap();
        }
        (busybox().secret(file, path).into(), SecretRef::new(path))
    }

    async fn running(&self, owner: &str) -> usize {
        self.containers(owner, false).await.len()
    }

    async fn leftovers(&self, owner: &str) -> usize {
        self.containers(owner, true).await.len()
    }
}

impl ContainerHarness for Engine {
    fn with_memory_mib(&self, mebibytes: u32) -> Target {
        busybox().memory_mib(mebibytes).into()
    }
}

runner_conformance!(TESTBED);
container_conformance!(TESTBED);
