//! Whole graphs, whose only difference from those on Docker is the target.

use std::fs;

use agentflow::{
    prelude::*,
    store::RunStatus,
    testing::{Script, ScriptedModel, Step},
    trace::FailureClass,
};
use agentflow_tests::conformance::eventually;
use tempfile::TempDir;

use crate::cluster::{Cluster, busybox, holds, state};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Draft {
    path: String,
}

#[actor(id = "example.writer", version = "1", output = Draft,
        instructions = "Write an article about {topic}.",
        requires(read_write), artifact(name = "article", path = "article.md"))]
struct Writer {
    topic: String,
}

#[actor(
    id = "example.reviewer",
    version = "1",
    instructions = "Review {path}."
)]
struct Reviewer {
    path: String,
}

fn orchestrator() -> (ResilientOrchestrator, TempDir) {
    let store = tempfile::tempdir().unwrap();
    (ResilientOrchestrator::open(store.path()).unwrap(), store)
}

fn sh(script: &str) -> Command {
    Command::new("sh").arg("-c").arg(script)
}

/// Waits until [`release`] is called for its Pod.
const HOLD: &str = "until [ -e /tmp/go ]; do sleep 0.2; done";

/// Waits until the node `id` has a Pod that runs and is not being deleted, and returns its name.
async fn pod_of(cluster: &Cluster, id: &str) -> String {
    let mut name = None;
    eventually("the node's Pod ran", async || {
        let pods = cluster.pods("agentflow.owner").await;
        let pod = pods.iter().find(|pod| {
            pod["status"]["phase"] == "Running"
                && pod["metadata"]["deletionTimestamp"].is_null()
                && pod["metadata"]["annotations"]["agentflow.node"] == id
        });
        name = pod.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
        name.is_some()
    })
    .await;
    name.unwrap()
}

async fn release(cluster: &Cluster, id: &str) {
    let pod = pod_of(cluster, id).await;
    let touch = format!("exec {pod} -c agent -- touch /tmp/go");
    cluster.kubectl(&touch).await;
}

#[tokio::test]
async fn the_writing_graph_runs_on_all_four_agents() {
    let cluster = Cluster::shared().await;
    let draft = Draft {
        path: "article.md".into(),
    };
    let write = Step::shell("echo On $((6 * 7)) compilers > article.md");
    let read = Step::shell("cat article.md /run/secrets/*");
    let script = Script::new()
        .when("Write an article", [write, Step::answer(&draft)])
        .when("Review article.md", [read, Step::text("Fine.")]);
    let model = ScriptedModel::start(script).await.unwrap();
    let secret = cluster.secret(model.key().as_bytes()).await;
    let pods = Kubernetes::image("agentflow-agents").secret(secret, "key", model.secret().path());

    for agent in ["codex", "claude", "pi", "terminus"] {
        let profile = model.profile(agent).build().unwrap();
        let writing = graph!("writing", profile = &profile, target = &pods, {
            let draft = Writer {
                topic: "compilers".into(),
            };
            let review = Reviewer {
                path: draft.path.clone(),
            };
            (draft, review)
        });
        let (orchestrator, store) = orchestrator();
        let run = orchestrator.run(&writing.unwrap()).await.unwrap();

        let (written, review) = run.output().unwrap();
        assert_eq!((&written, review.as_str()), (&draft, "Fine."), "{agent}");
        let article = run.artifact("draft", "article").unwrap().unwrap();
        assert_eq!(fs::read_to_string(article).unwrap(), "On 42 compilers\n");
        let review = run.files(&"review".parse().unwrap(), 1);
        assert!(holds(&review.events(), "On 42 compilers").await, "{agent}");
        assert!(holds(store.path(), "[masked]").await, "{agent}");
        assert!(!holds(store.path(), model.key()).await, "{agent}");
    }
}

#[tokio::test]
async fn a_fan_out_takes_one_watch_and_four_requests_for_each_pod() {
    let cluster = Cluster::alone().await;
    let earlier = cluster.requests().len();
    let fan_out = graph!("fan-out", target = &busybox(), concurrency = 5, {
        let outputs = for index in 0..5 {
            sh(&format!("echo {index}"))
        };
        outputs
    });
    let (orchestrator, _store) = orchestrator();
    let run = orchestrator.run(&fan_out.unwrap()).await.unwrap();
    assert_eq!(run.output().unwrap()[4].stdout, "4\n");

    let requests = cluster.requests().split_off(earlier);
    let count = |kind| requests.iter().filter(|request| *request == kind).count();
    let kinds = [
        "watch pods",
        "get pods",
        "create pods",
        "get exec",
        "delete pods",
    ];
    // One of the creations is the dry run.
    assert_eq!(kinds.map(count), [1, 0, 6, 10, 5]);
}

#[tokio::test]
async fn an_evicted_node_is_retried() {
    let cluster = Cluster::shared().await;
    let graph = graph!("eviction", target = &busybox(), {
        #[node(retries = 1)]
        let evicted = sh(&format!("{HOLD}; echo done"));
        evicted
    })
    .unwrap();
    let (orchestrator, _store) = orchestrator();
    let evict = async {
        cluster.evict(&pod_of(&cluster, "evicted").await).await;
        release(&cluster, "evicted").await;
    };
    let (run, ()) = tokio::join!(orchestrator.run(&graph), evict);

    let run = run.unwrap();
    assert_eq!(run.output().unwrap().stdout, "done\n");
    let attempts = run.node("evicted").unwrap().attempts;
    let failure = attempts[0].failure.as_ref().unwrap();
    assert!(failure.message.contains("was evicted"), "{failure}");
}

#[tokio::test]
async fn a_timeout_ends_the_node() {
    let _cluster = Cluster::shared().await;
    let graph = graph!("timeout", target = &busybox(), {
        #[node(retries = 0)]
        let slow = sh("trap '' TERM; sleep 600").timeout(std::time::Duration::from_secs(8));
        slow
    });
    let (orchestrator, _store) = orchestrator();
    let run = orchestrator.run(&graph.unwrap()).await.unwrap();
    let failure = run.node("slow").unwrap().failure.unwrap();
    assert_eq!(failure.class, FailureClass::Timeout);
}

#[tokio::test]
async fn a_cancelled_run_resumes_with_its_finished_work() {
    let cluster = Cluster::shared().await;
    let graph = graph!("resume", target = &busybox(), {
        let first = sh("hostname | tee first");
        #[node(after(first))]
        let resumed = sh(&format!("{HOLD}; cat first"));
        (first, resumed)
    })
    .unwrap();
    let (orchestrator, store) = orchestrator();
    let cancel = async {
        let pod = pod_of(&cluster, "resumed").await;
        orchestrator.cancel();
        pod
    };
    let (run, pod) = tokio::join!(orchestrator.run_named("run", &graph), cancel);
    assert_eq!(run.unwrap().status(), RunStatus::Cancelled);
    assert!(!cluster.kubectl("get pods").await.contains(&pod));

    let orchestrator = ResilientOrchestrator::open(store.path()).unwrap();
    let (run, ()) = tokio::join!(
        orchestrator.run_named("run", &graph),
        release(&cluster, "resumed")
    );
    let run = run.unwrap();
    let (first, resumed) = run.output().unwrap();
    assert_eq!(resumed.stdout, first.stdout);
    let first = run.node("first").unwrap();
    assert_eq!(first.attempts.len(), 1);
    assert_eq!(
        first.fingerprint.image.as_deref(),
        Some("agentflow-busybox")
    );
}

/// The program gets what a Pod with the runner's service account has, and no kubeconfig.
#[tokio::test]
async fn the_credentials_of_a_pod_are_found() {
    let cluster = Cluster::shared().await;
    let directory = tempfile::tempdir().unwrap();
    let token = cluster.kubectl("create token agentflow").await;
    let script = r#"
        account=/var/run/secrets/kubernetes.io/serviceaccount
        mount -t tmpfs tmpfs /var/run && mkdir -p $account && cp "$CA" $account/ca.crt || exit
        printf %s "$TOKEN" >$account/token && printf agentflow >$account/namespace
        exec "$0" hello kubernetes "$HOME""#;
    let mut program = tokio::process::Command::new("unshare");
    program.args(["--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_subject")]);
    program
        .env_remove("KUBECONFIG")
        .env("HOME", directory.path());
    program
        .env("CA", state("ca.crt"))
        .env("TOKEN", token.trim());
    program
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", "6443");
    let ended = program.output().await.unwrap();
    assert_eq!(ended.stdout, b"\"hello\\n\"\n", "{ended:?}");
}

#[test]
fn a_live_workspace_is_refused() {
    let (orchestrator, store) = orchestrator();
    let live = Workspace::live(store.path());
    let graph = graph!("live", target = &busybox(), workspace = live, {
        let node = sh("true");
        node
    });
    let problems = orchestrator.preflight(&graph.unwrap()).err().unwrap();
    assert!(
        problems
            .to_string()
            .contains("a Pod can't work in a directory of this host")
    );
}
