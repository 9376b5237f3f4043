//! What a Pod is made of, and what the cluster learns of it.

use agentflow::{
    target::{Kubernetes, SecretUse, TaintEffect, Toleration},
    trace::FailureClass,
};
use agentflow_tests::conformance::{Harness, Rig, run, sh};
use serde_json::json;

use crate::cluster::{Cluster, busybox, fresh_name, holds, state};

#[tokio::test]
async fn every_setting_reaches_the_pod() {
    let rig = Rig::new(Cluster::shared().await);
    let name = fresh_name();
    let account = format!("create serviceaccount {name}");
    rig.harness.kubectl(&account).await;
    let class = json!({
        "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass",
        "metadata": { "name": name }, "handler": "runc",
    });
    rig.harness.create(class).await;
    let target = busybox()
        .kubeconfig(state("agentflow.kubeconfig"))
        .context("test")
        .cpus(0.5)
        .request_cpus(0.02)
        .memory_mib(64)
        .request_memory_mib(32)
        .node_selector("kubernetes.io/hostname", "node")
        .toleration(Toleration::equal("pool", "agents").effect(TaintEffect::NoSchedule))
        .service_account(&name)
        .runtime_class(&name)
        .image_pull_secret("registry")
        .user(4242);
    let mut sandbox = rig.open(&rig.spec_on(target).await).await;

    let script = "id -u; id -g; test -f /agentflow/container && test ! -e /var/run/secrets";
    let ran = run(&mut *sandbox, &sh(script)).await;
    assert_eq!(ran.success(), "4242\n4242\n");
    let pod = &rig.harness.pods_of(&rig.context.owner).await[0];
    for (pointer, expected) in [
        (
            "/metadata/annotations/agentflow.node",
            json!("group/0/node"),
        ),
        (
            "/spec/nodeSelector",
            json!({ "kubernetes.io/hostname": "node" }),
        ),
        ("/spec/serviceAccountName", json!(name)),
        ("/spec/runtimeClassName", json!(name)),
        ("/spec/imagePullSecrets", json!([{ "name": "registry" }])),
        (
            "/spec/tolerations/0",
            json!({ "key": "pool", "operator": "Equal", "value": "agents", "effect": "NoSchedule" }),
        ),
        (
            "/spec/containers/1/resources",
            json!({
                "limits": { "cpu": "500m", "memory": "64Mi" },
                "requests": { "cpu": "20m", "memory": "32Mi" },
            }),
        ),
    ] {
        assert_eq!(pod.pointer(pointer), Some(&expected), "{pointer}");
    }
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn a_secret_reaches_no_spec_no_log_and_no_file_of_the_host() {
    const KEY: &str = "sk-not-for-the-cluster-to-see";
    let rig = Rig::new(Cluster::shared().await);
    let directory = rig.directory();
    let (target, file) = (rig.harness)
        .with_secret(&directory, Some(KEY.as_bytes()))
        .await;
    let mut spec = rig.spec_on(target).await;
    spec.secrets.push(file.clone());
    let mut invocation = sh("echo $KEY; echo $KEY >&2; echo $KEY > leak; touch harmless");
    let env = Some("KEY".parse().unwrap());
    invocation.secrets.push(SecretUse { file, env });

    let mut sandbox = rig.open(&spec).await;
    let ran = run(&mut *sandbox, &invocation).await;
    assert_eq!(ran.success().trim(), KEY);
    let failure = sandbox.collect(&ran.mask).await.unwrap_err();
    assert_eq!(failure.class, FailureClass::Secret);
    assert!(failure.message.contains("leak"), "{failure}");
    assert!(spec.workspace.join("harmless").exists() && !spec.workspace.join("leak").exists());

    let pod = rig.harness.pods_of(&rig.context.owner).await.remove(0);
    assert!(!pod.to_string().contains(KEY));
    let name = pod["metadata"]["name"].as_str().unwrap();
    let logs = format!("logs {name} --all-containers");
    assert_eq!(rig.harness.kubectl(&logs).await, "");
    for log in ["audit.jsonl", "kubelet.log", "containerd.log"].map(state) {
        assert!(
            holds(&log, name).await && !holds(&log, KEY).await,
            "{log:?}"
        );
    }
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn git_trusts_the_workspace_whatever_the_image_says() {
    let rig = Rig::new(Cluster::shared().await);
    let spec = rig.spec_on(Kubernetes::image("agentflow-agents")).await;
    let script = "export GIT_CONFIG_NOSYSTEM=1; git init -q && touch new && git status --short";
    assert_eq!(rig.stdout(&spec, script).await, "?? new\n");
    rig.close().await;
}

/// Debian's `sh` is not busybox's, and it too must reap orphans as the Pod's first process.
#[tokio::test]
async fn orphans_leave_no_zombies() {
    let rig = Rig::new(Cluster::shared().await);
    let script = "for i in 1 2 3; do (sleep 0.1 &); done; sleep 0.3
        while ps -o stat -A | grep -q Z; do sleep 0.1; done";
    for image in ["agentflow-busybox", "agentflow-agents"] {
        let mut sandbox = rig.open(&rig.spec_on(Kubernetes::image(image)).await).await;
        run(&mut *sandbox, &sh("sleep 2")).await.success();
        run(&mut *sandbox, &sh(script)).await.success();
    }
    rig.close().await;
}
