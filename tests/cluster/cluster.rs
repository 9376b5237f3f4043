//! The cluster of `scripts/cluster`, as its administrator sees it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use agentflow::{
    profile::SecretRef,
    target::{Kubernetes, Target},
};
use agentflow_tests::conformance::{ContainerHarness, Harness, eventually};
use serde_json::{Value, json};
use tokio::{
    io::AsyncWriteExt,
    process::Command,
    sync::{RwLock, RwLockReadGuard, RwLockWriteGuard},
};

/// Tests share the API server, except those that restart it or count its requests.
static TURNS: RwLock<()> = RwLock::const_new(());

pub struct Cluster {
    _shared: Option<RwLockReadGuard<'static, ()>>,
    _alone: Option<RwLockWriteGuard<'static, ()>>,
}

pub fn busybox() -> Kubernetes {
    Kubernetes::image("agentflow-busybox")
}

/// A name that no other test uses.
pub fn fresh_name() -> String {
    format!("test-{:08x}", fastrand::u32(..))
}

/// A file of the cluster's state: its credentials, logs and controls.
pub fn state(name: &str) -> PathBuf {
    let directory = env::var_os("AGENTFLOW_TEST_CLUSTER");
    Path::new(&directory.expect("run `scripts/test kubernetes`")).join(name)
}

/// Whether any file under `directory` holds `text`.
pub async fn holds(directory: &Path, text: &str) -> bool {
    let mut grep = Command::new("grep");
    let found = grep.args(["-rlF", "--", text]).arg(directory).output();
    !found.await.unwrap().stdout.is_empty()
}

/// Runs kubectl as the administrator, and returns its output or its errors.
async fn try_kubectl(arguments: &[&str], stdin: &[u8]) -> Result<String, String> {
    let mut kubectl = Command::new("kubectl")
        .env("KUBECONFIG", state("admin.kubeconfig"))
        .env("KUBECACHEDIR", state("kubectl"))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = kubectl.stdin.take().unwrap();
    input.write_all(stdin).await.unwrap();
    drop(input);
    let output = kubectl.wait_with_output().await.unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(String::from_utf8_lossy(&output.stderr).into()),
    }
}

impl Cluster {
    pub async fn shared() -> Self {
        Self {
            _shared: Some(TURNS.read().await),
            _alone: None,
        }
    }

    pub async fn alone() -> Self {
        Self {
            _shared: None,
            _alone: Some(TURNS.write().await),
        }
    }

    /// Runs kubectl with the words of `line`.
    pub async fn kubectl(&self, line: &str) -> String {
        self.kubectl_with(line, b"").await
    }

    pub async fn kubectl_with(&self, line: &str, stdin: &[u8]) -> String {
        let arguments = Vec::from_iter(line.split_whitespace());
        try_kubectl(&arguments, stdin).await.unwrap()
    }

    pub async fn create(&self, object: Value) {
        let object = object.to_string();
        self.kubectl_with("create -f -", object.as_bytes()).await;
    }

    /// Makes a Secret with the entry `key`, and returns its name.
    pub async fn secret(&self, bytes: &[u8]) -> String {
        let name = fresh_name();
        let line = format!("create secret generic {name} --from-file=key=/dev/stdin");
        self.kubectl_with(&line, bytes).await;
        name
    }

    /// Makes a namespace in which the runner's account has these verbs on Pods and their execs.
    pub async fn namespace(&self, verbs: &str) -> String {
        let name = fresh_name();
        for line in [
            format!("create namespace {name}"),
            format!("-n {name} create role r --verb={verbs} --resource=pods,pods/exec"),
            format!("-n {name} create rolebinding r --role=r --serviceaccount=agentflow:agentflow"),
        ] {
            self.kubectl(&line).await;
        }
        let account = ["-n", &name, "get", "serviceaccount", "default"];
        let exists = async || try_kubectl(&account, b"").await.is_ok();
        eventually("the namespace got its account", exists).await;
        name
    }

    /// The Pods that match a label selector, in any namespace.
    pub async fn pods(&self, selector: &str) -> Vec<Value> {
        let list = self
            .kubectl(&format!("get pods -A -o json -l {selector}"))
            .await;
        let mut list: Value = serde_json::from_str(&list).unwrap();
        serde_json::from_value(list["items"].take()).unwrap()
    }

    pub async fn pods_of(&self, owner: &str) -> Vec<Value> {
        self.pods(&format!("agentflow.owner={owner}")).await
    }

    /// The name of an owner's only Pod.
    pub async fn pod_name(&self, owner: &str) -> String {
        let [pod] = <[Value; 1]>::try_from(self.pods_of(owner).await).unwrap();
        pod["metadata"]["name"].as_str().unwrap().into()
    }

    /// Evicts a Pod, as draining its node would.
    pub async fn evict(&self, pod: &str) {
        let line = format!("create -f - --raw /api/v1/namespaces/agentflow/pods/{pod}/eviction");
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod },
        });
        let eviction = eviction.to_string();
        self.kubectl_with(&line, eviction.as_bytes()).await;
    }

    /// Kills the API server or starts a new one, and waits until that shows.
    pub async fn set_api_server(&self, up: bool) {
        fs::write(state("toggle-api-server"), "\n").unwrap();
        let ready = async || try_kubectl(&["get", "--raw", "/readyz"], b"").await.is_ok();
        eventually("the API server obeyed", async || ready().await == up).await;
    }

    /// Every request that the runner's account has made, as `verb resource`.
    pub fn requests(&self) -> Vec<String> {
        let describe = |line| {
            let event: Value = serde_json::from_str(line).ok()?;
            let object = &event["objectRef"];
            let resource = object["subresource"]
                .as_str()
                .or(object["resource"].as_str());
            Some(format!("{} {}", event["verb"].as_str()?, resource?))
        };
        let log = fs::read_to_string(state("audit.jsonl")).unwrap_or_default();
        log.lines().filter_map(describe).collect()
    }
}

impl Harness for Cluster {
    fn target(&self) -> Target {
        busybox().into()
    }

    async fn with_secret(&self, _directory: &Path, bytes: Option<&[u8]>) -> (Target, SecretRef) {
        let name = match bytes {
            Some(bytes) => self.secret(bytes).await,
            None => fresh_name(),
        };
        let path = "/run/secrets/key";
        (
            busybox().secret(name, "key", path).into(),
            SecretRef::new(path),
        )
    }

    async fn running(&self, owner: &str) -> usize {
        let pods = self.pods_of(owner).await;
        let runs = |pod: &&Value| pod["status"]["phase"] == "Running";
        pods.iter().filter(runs).count()
    }

    async fn leftovers(&self, owner: &str) -> usize {
        self.pods_of(owner).await.len()
    }
}

impl ContainerHarness for Cluster {
    fn with_memory_mib(&self, mebibytes: u32) -> Target {
        busybox().memory_mib(mebibytes).into()
    }
}
