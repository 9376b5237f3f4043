//! No process outlives its attempt, or the orchestrator.

use std::{env, process::Stdio, time::Duration};

use agentflow::target::Sandbox;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

use super::{Harness, Rig, eventually, run, sh, until_printed};

/// Leaves a child that ignores SIGTERM, holds standard output and keeps writing to `beat`.
const STUBBORN_CHILD: &str = "trap '' TERM HUP; while :; do echo >> beat; sleep 0.02; done &
    until [ -s beat ]; do sleep 0.02; done; echo up";

/// Checks that nothing writes to `beat` any more.
pub(super) async fn assert_no_beat(sandbox: &mut dyn Sandbox) {
    let script = "[ -s beat ] && : > beat && sleep 0.3 && wc -c < beat";
    assert_eq!(run(sandbox, &sh(script)).await.success().trim(), "0");
}

/// The exit is reported although a child held the pipes.
pub async fn children_die_with_the_process(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.spec().await).await;
    let ran = run(&mut *sandbox, &rig.marked(STUBBORN_CHILD)).await;
    assert_eq!(ran.success(), "up\n");
    assert_no_beat(&mut *sandbox).await;
    drop(sandbox);
    rig.close().await;
}

/// Even one that floods a pipe which nobody reads. The sandbox's files are still there after it.
pub async fn stop_ends_a_process_that_ignores_sigterm(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.spec().await).await;
    sandbox.stop().await.unwrap();
    let flood = rig.marked(&format!("{STUBBORN_CHILD}; exec yes"));
    until_printed(&mut *sandbox, &flood).await;
    sandbox.stop().await.unwrap();
    sandbox.stop().await.unwrap();
    assert_no_beat(&mut *sandbox).await;
    drop(sandbox);
    rig.close().await;
}

/// It does not wait for the runner's shutdown.
pub async fn dropping_a_sandbox_ends_its_process(harness: impl Harness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.agent_spec().await).await;
    until_printed(
        &mut *sandbox,
        &rig.marked(&format!("{STUBBORN_CHILD}; wait")),
    )
    .await;
    let running = async || rig.harness.running(&rig.context.owner).await;
    assert!(running().await > 0);
    drop(sandbox);
    eventually("the process ended", async || running().await == 0).await;
    rig.close().await;
}

/// A run can be cancelled at any moment.
pub async fn an_abandoned_start_leaves_nothing(harness: impl Harness) {
    let rig = Rig::new(harness);
    let invocation = rig.marked("exec sleep 600");
    for milliseconds in [0, 1, 4, 15, 60, 250] {
        let spec = rig.agent_spec().await;
        let attempt = rig.try_once(&spec, &invocation);
        let ended = tokio::time::timeout(Duration::from_millis(milliseconds), attempt).await;
        assert!(ended.is_err(), "{ended:?}");
    }
    rig.close().await;
}

/// After SIGKILL they end without help, and a sweep then removes the dead run and no other.
///
/// `test` is the calling test's path. It runs a second time, in a child, as the orchestrator.
pub async fn processes_die_with_the_orchestrator(harness: impl Harness, test: &str) {
    const ROLE: &str = "AGENTFLOW_TEST_ORCHESTRATOR";
    let rig = Rig::new(harness);
    let stubborn = rig.marked(&format!("{STUBBORN_CHILD}; wait"));
    let mut sandbox = rig.open(&rig.spec().await).await;
    until_printed(&mut *sandbox, &stubborn).await;
    if env::var_os(ROLE).is_some() {
        // A finished node leaves whatever the runner keeps for the next.
        rig.stdout(&rig.spec().await, "true").await;
        println!("\nowner {}", rig.context.owner);
        _ = std::io::stdin().read_line(&mut String::new());
        return;
    }

    let (_crate, test) = test.split_once("::").unwrap();
    let mut orchestrator = Command::new(env::current_exe().unwrap())
        .args(["--exact", test, "--nocapture"])
        .env(ROLE, "1")
        .env("TMPDIR", rig.directory())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(orchestrator.stdout.take().unwrap()).lines();
    let owner = loop {
        let line = lines.next_line().await.unwrap().expect("the child runs");
        if let Some(owner) = line.strip_prefix("owner ") {
            break owner.to_owned();
        }
    };
    let running = async |owner| rig.harness.running(owner).await;
    assert!(running(&owner).await > 0);
    orchestrator.kill().await.unwrap();
    eventually("the orphans ended", async || running(&owner).await == 0).await;

    rig.runner
        .sweep(&rig.harness.target(), &owner)
        .await
        .unwrap();
    assert_eq!(rig.harness.leftovers(&owner).await, 0);
    assert!(running(&rig.context.owner).await > 0);
    sandbox.stop().await.unwrap();
    drop(sandbox);
    rig.close().await;
}
