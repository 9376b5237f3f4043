//! When the engine or the disk fails, a node fails by name and nothing hangs.

use std::{fs, path::PathBuf, time::Duration};

use agentflow::{
    target::{Local, TargetKind},
    trace::FailureClass,
};
use agentflow_tests::{
    OwnEngine,
    conformance::{Rig, finish, sh, until_printed},
};
use futures_util::future::join_all;
use tokio::process::Command;

use super::{Engine, TESTBED, cli, node_container, succeed};

#[tokio::test]
async fn a_container_that_is_killed_from_outside_did_not_exit() {
    let rig = Rig::new(TESTBED);
    let mut sandbox = rig.open(&rig.spec().await).await;
    until_printed(&mut *sandbox, &sh("echo up; sleep 600")).await;
    cli(&["kill", &node_container(&rig).await]).await;
    let failure = sandbox.next().await.unwrap_err();
    assert_eq!(
        (failure.class, failure.transient),
        (FailureClass::Infrastructure, true)
    );
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn own_engine_restarts_in_mid_run() {
    let mut engine = OwnEngine::new().await;
    let rig = Rig::new(Engine::at(engine.host()));
    let spec = rig.spec().await;
    for crash in [false, true] {
        let mut sandbox = rig.open(&rig.spec().await).await;
        until_printed(&mut *sandbox, &sh("echo up; sleep 600")).await;
        // This leaves an idle namespace, which the restart ends.
        rig.stdout(&spec, "true").await;
        if crash {
            engine.kill().await;
        } else {
            engine.stop().await;
        }
        let lost = finish(&mut *sandbox, Default::default()).await;
        _ = sandbox.stop().await;
        drop(sandbox);
        for failure in [lost, rig.try_once(&spec, &sh("true")).await].map(Result::unwrap_err) {
            assert_eq!(
                (failure.class, failure.transient),
                (FailureClass::Infrastructure, true)
            );
            assert!(failure.message.contains("Docker engine"), "{failure}");
        }
        engine.start().await;
        assert_eq!(rig.stdout(&spec, "echo again").await, "again\n");
    }
    rig.close().await;
}

/// A disk of one mebibyte.
struct SmallDisk(PathBuf);

const MOUNT_SMALL_DISK: [&str; 6] = ["mount", "-t", "tmpfs", "-o", "size=1m", "small"];

impl Drop for SmallDisk {
    fn drop(&mut self) {
        let mut unmount = std::process::Command::new("umount");
        _ = unmount.arg("--lazy").arg(&self.0).status();
    }
}

#[tokio::test]
async fn own_engine_names_a_full_disk() {
    let directory = tempfile::tempdir().unwrap();
    let disk = SmallDisk(directory.path().into());
    succeed(Command::new("env").args(MOUNT_SMALL_DISK).arg(&disk.0)).await;
    let engine = OwnEngine::new().await;
    let rig = Rig::new(Engine::at(engine.host()));
    let mut spec = rig.spec().await;

    // The workspace's disk, on Docker and on the host.
    spec.workspace = disk.0.clone();
    let fill = sh("head -c 2000000 /dev/zero > large");
    let failure = rig.try_once(&spec, &fill).await.unwrap_err();
    assert_eq!(
        (failure.class, failure.transient),
        (FailureClass::DiskFull, false)
    );
    let local = agentflow::target::runner(TargetKind::Local, &rig.context).unwrap();
    let mut on_host = spec.clone();
    on_host.target = std::sync::Arc::new(Local::new().into());
    let mut sandbox = local.open(on_host).await.unwrap();
    let mask = sandbox.launch(&fill).await.unwrap();
    let failure = finish(&mut *sandbox, mask).await.unwrap_err();
    assert_eq!(failure.class, FailureClass::DiskFull);
    local.shutdown().await.unwrap();

    // The disk of the runtime directory.
    let mut agent = rig.agent_spec().await;
    agent.scratch = disk.0.join("scratch");
    let failure = rig.try_once(&agent, &sh("true")).await.unwrap_err();
    assert_eq!(failure.class, FailureClass::DiskFull, "{failure}");

    // The engine's own.
    let pid = fs::read_to_string(engine.directory().join("pid")).unwrap();
    let state = engine.directory().join("data/containers");
    let beside_engine = async |command: &[&str]| {
        let mut enter = Command::new("nsenter");
        succeed(
            enter
                .args(["--mount", "--target", pid.trim()])
                .args(command)
                .arg(&state),
        )
        .await
    };
    beside_engine(&MOUNT_SMALL_DISK).await;
    beside_engine(&["sh", "-c", r#"! cat /dev/zero > "$0/filler""#]).await;
    let failure = rig
        .try_once(&rig.spec().await, &sh("true"))
        .await
        .unwrap_err();
    assert_eq!(failure.class, FailureClass::DiskFull, "{failure}");
    beside_engine(&["umount", "--lazy"]).await;
    rig.close().await;
}

/// The engine gives a container that has ended two seconds to have its output read.
#[tokio::test]
async fn a_reader_that_stalls_loses_no_output() {
    let rig = Rig::new(TESTBED);
    // Around what the engine's buffers hold, so that some end with output still in the pipe.
    let lengths = (1_150_000..1_500_000).step_by(60_000);
    join_all(lengths.map(async |length: usize| {
        let mut sandbox = rig.open(&rig.spec().await).await;
        let script = sh(&format!("head -c {length} /dev/zero"));
        let mask = sandbox.launch(&script).await.unwrap();
        tokio::time::sleep(Duration::from_secs(5)).await;
        assert_eq!(
            finish(&mut *sandbox, mask).await.unwrap().stdout.len(),
            length
        );
    }))
    .await;
    rig.close().await;
}
