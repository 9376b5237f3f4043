//! Whatever the cluster does to a Pod ends in a classed failure or a retry.

use agentflow::{
    NodeFailure,
    target::{Kubernetes, Sandbox},
    trace::{FailureClass, Mask},
};
use agentflow_tests::conformance::{Rig, eventually, finish, run, sh, until_printed};

use crate::cluster::{Cluster, busybox};

#[track_caller]
fn assert_infrastructure(failure: &NodeFailure, transient: bool, says: &str) {
    let expected = (FailureClass::Infrastructure, transient);
    assert_eq!((failure.class, failure.transient), expected, "{failure}");
    assert!(failure.message.contains(says), "{failure}");
}

async fn failure_to_run(rig: &Rig<Cluster>, target: Kubernetes) -> NodeFailure {
    let spec = rig.spec_on(target).await;
    rig.try_once(&spec, &sh("true")).await.unwrap_err()
}

async fn busy_sandbox(rig: &Rig<Cluster>) -> Box<dyn Sandbox> {
    let mut sandbox = rig.open(&rig.spec().await).await;
    until_printed(&mut *sandbox, &sh("echo up; sleep 600")).await;
    sandbox
}

/// The failure that ends a sandbox's process. The sandbox can still be wound up after it.
async fn interruption(mut sandbox: Box<dyn Sandbox>) -> NodeFailure {
    let failure = finish(&mut *sandbox, Mask::default()).await.unwrap_err();
    _ = sandbox.stop().await;
    _ = sandbox.collect(&Mask::default()).await;
    failure
}

#[tokio::test]
async fn a_missing_image_is_named() {
    let registry = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let image = format!("{}/absent:1", registry.local_addr().unwrap());
    tokio::spawn(async move { while registry.accept().await.is_ok() {} });

    let rig = Rig::new(Cluster::shared().await);
    let failure = failure_to_run(&rig, Kubernetes::image(&image)).await;
    assert_infrastructure(&failure, true, &format!("can't get the image {image}"));
    let failure = failure_to_run(&rig, Kubernetes::image("Not/Lower/Case")).await;
    assert_infrastructure(&failure, false, "InvalidImageName");
    rig.close().await;
}

#[tokio::test]
async fn an_unschedulable_pod_fails_with_the_schedulers_reason() {
    let rig = Rig::new(Cluster::shared().await);
    let target = busybox().node_selector("pool", "absent");
    let failure = failure_to_run(&rig, target.start_timeout_seconds(20)).await;
    assert_infrastructure(&failure, true, "didn't match Pod's node affinity/selector");
    rig.close().await;
}

#[tokio::test]
async fn an_eviction_is_told_from_an_exit() {
    let rig = Rig::new(Cluster::shared().await);
    let sandbox = busy_sandbox(&rig).await;
    let pod = rig.harness.pod_name(&rig.context.owner).await;
    rig.harness.evict(&pod).await;
    assert_infrastructure(&interruption(sandbox).await, true, "was evicted");
    rig.close().await;
}

#[tokio::test]
async fn a_deletion_is_told_from_an_exit() {
    let rig = Rig::new(Cluster::shared().await);
    for how in ["--wait", "--force"] {
        let sandbox = busy_sandbox(&rig).await;
        let pod = rig.harness.pod_name(&rig.context.owner).await;
        let delete = format!("delete pod {pod} {how}");
        rig.harness.kubectl(&delete).await;
        assert_infrastructure(&interruption(sandbox).await, true, "was deleted");
    }
    rig.close().await;
}

#[tokio::test]
async fn a_full_quota_is_waited_for_but_not_forever() {
    let rig = Rig::new(Cluster::shared().await);
    let namespace = rig
        .harness
        .namespace("create,list,watch,delete,deletecollection,get")
        .await;
    let quota = format!("-n {namespace} create quota q --hard=pods=1,limits.memory=1Gi");
    rig.harness.kubectl(&quota).await;
    let target = busybox().namespace(&namespace).memory_mib(64);

    let spec = rig.spec_on(target.clone()).await;
    let first = rig.open(&spec).await;
    let failure = failure_to_run(&rig, target.start_timeout_seconds(1)).await;
    assert_infrastructure(&failure, true, "exceeded quota");

    let (second, ()) = tokio::join!(rig.stdout(&spec, "echo ran"), async { drop(first) });
    assert_eq!(second, "ran\n");
    rig.close().await;
}

#[tokio::test]
async fn what_no_pod_could_pass_is_refused_before_any_starts() {
    let rig = Rig::new(Cluster::shared().await);
    let read_only = rig.harness.namespace("get,list,watch").await;
    for (target, says) in [
        (
            busybox().namespace(read_only),
            "may not create pods, delete",
        ),
        (busybox().service_account("absent"), r#""absent" not found"#),
        (busybox().runtime_class("absent"), r#""absent" not found"#),
        (busybox().node_selector("a b", "c"), "spec.nodeSelector"),
        (busybox().context("absent"), "absent"),
        (busybox().kubeconfig("/no/such/file"), "/no/such/file"),
    ] {
        let provisioned = rig.runner.provision(&target.into(), &|_| ()).await;
        assert_infrastructure(&provisioned.unwrap_err(), false, says);
    }
    rig.close().await;
}

#[tokio::test]
async fn a_pod_that_stops_answering_is_given_up() {
    let rig = Rig::new(Cluster::shared().await);
    let mut sandbox = rig.open(&rig.spec().await).await;
    let pod = rig.harness.pod_name(&rig.context.owner).await;
    let freeze = format!("exec {pod} -c files -- kill -STOP -1");
    rig.harness.kubectl(&freeze).await;
    let failure = sandbox.collect(&Mask::default()).await.unwrap_err();
    assert_infrastructure(&failure, true, "while files were being copied");
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn a_copy_that_is_cut_midway_is_a_failure() {
    let rig = Rig::new(Cluster::shared().await);
    let spec = rig.spec().await;
    let mut sandbox = rig.open(&spec).await;
    run(&mut *sandbox, &sh("truncate -s 8G large"))
        .await
        .success();
    let pod = rig.harness.pod_name(&rig.context.owner).await;
    let cut = async {
        let files = || std::fs::read_dir(&spec.workspace).unwrap().count();
        eventually("the copy began", async || files() > 0).await;
        rig.harness
            .kubectl(&format!("delete pod {pod} --force"))
            .await;
    };
    let mask = Mask::default();
    let (copied, ()) = tokio::join!(sandbox.collect(&mask), cut);
    assert_infrastructure(&copied.unwrap_err(), true, "Pod");
    assert!(!spec.workspace.join("large").exists());
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn a_huge_sparse_file_is_refused_before_it_is_copied() {
    let rig = Rig::new(Cluster::shared().await);
    let mut sandbox = rig.open(&rig.spec().await).await;
    run(&mut *sandbox, &sh("truncate -s 1024G huge"))
        .await
        .success();
    let failure = sandbox.collect(&Mask::default()).await.unwrap_err();
    assert_eq!(
        failure.to_string(),
        r#"limit: "huge": a file is larger than 16 GiB"#
    );
    drop(sandbox);
    rig.close().await;
}

/// Every stream is cut, and none of them may pass for one that ended.
#[tokio::test]
async fn a_restart_of_the_api_server_fails_what_runs_and_spares_what_follows() {
    let rig = Rig::new(Cluster::alone().await);
    let busy = busy_sandbox(&rig).await;
    let spec = rig.spec().await;
    std::fs::write(spec.workspace.join("kept"), "").unwrap();
    let mut finished = rig.open(&spec).await;
    run(&mut *finished, &sh("touch new")).await.success();

    let later = rig.spec().await;
    rig.harness.set_api_server(false).await;
    let during = rig.stdout(&later, "echo ran");
    let (ran, ()) = tokio::join!(during, rig.harness.set_api_server(true));
    assert_eq!(ran, "ran\n");

    assert_infrastructure(&interruption(busy).await, true, "Pod");
    let failure = finished.collect(&Mask::default()).await.unwrap_err();
    assert_infrastructure(&failure, true, "Pod");
    assert!(spec.workspace.join("kept").exists());
    drop(finished);
    rig.close().await;
}
