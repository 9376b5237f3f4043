//! The Docker runner.

mod faults;
mod images;
mod isolation;
mod launcher;
mod options;

use std::{fs, path::Path, sync::Arc};

use agentflow::{
    profile::SecretRef,
    target::{Docker, DockerRunner, RunContext, Runner, Target},
};
use agentflow_tests::{
    conformance::{ContainerHarness, Harness, Rig},
    container_conformance, runner_conformance,
};
use bollard::{models::ContainerSummary, query_parameters::ListContainersOptions};
use tokio::process::Command;

fn busybox() -> Docker {
    TESTBED.docker()
}

/// An engine, and the image that the suite runs on it.
struct Engine {
    /// Its address, unless it is the testbed's.
    host: Option<String>,
    image: &'static str,
}

const TESTBED: Engine = Engine {
    host: None,
    image: "agentflow-busybox",
};

impl Engine {
    fn at(host: &str) -> Self {
        Self {
            host: Some(host.into()),
            ..TESTBED
        }
    }

    fn docker(&self) -> Docker {
        Docker::image(self.image)
    }

    async fn client(&self) -> bollard::Docker {
        let client = match &self.host {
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

/// What the docker CLI prints when it succeeds on the testbed's engine.
async fn cli(arguments: &[&str]) -> String {
    succeed(Command::new("docker").args(arguments)).await
}

async fn succeed(command: &mut Command) -> String {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8_lossy(&output.stdout).trim().into()
}

/// The id of the one container that runs a node.
async fn node_container(rig: &Rig<Engine>) -> String {
    let mut containers = rig.harness.containers(&rig.context.owner, false).await;
    containers.retain(|found| {
        found
            .labels
            .as_ref()
            .unwrap()
            .contains_key("agentflow.node")
    });
    assert_eq!(containers.len(), 1);
    containers.remove(0).id.unwrap()
}

/// Why the runner does not provision `target`. Another attempt would not help.
async fn refusal(rig: &Rig<Engine>, target: Docker) -> String {
    let failure = rig
        .runner
        .provision(&target.into(), &|_| ())
        .await
        .unwrap_err();
    assert!(!failure.transient, "{failure}");
    failure.message
}

impl Harness for Engine {
    fn target(&self) -> Target {
        self.docker().into()
    }

    fn runner(&self, run: &RunContext) -> Arc<dyn Runner> {
        let runner = DockerRunner::new(run);
        Arc::new(match &self.host {
            Some(host) => runner.engine(host),
            None => runner,
        })
    }

    async fn with_secret(&self, directory: &Path, bytes: Option<&[u8]>) -> (Target, SecretRef) {
        let (file, path) = (directory.join("a:b,c.key"), "/run/secrets/key");
        if let Some(bytes) = bytes {
            fs::write(&file, bytes).unwrap();
        }
        (
            self.docker().secret(file, path).into(),
            SecretRef::new(path),
        )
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
        self.docker().memory_mib(mebibytes).into()
    }
}

runner_conformance!(TESTBED);
container_conformance!(TESTBED);
