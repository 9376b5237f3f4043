//! The launcher under Debian's dash. The rest of the suite runs it under busybox's ash.

use agentflow_tests::conformance::{Rig, eventually, finish};
use tokio::process::Command;

use super::{Engine, TESTBED};

const DASH: Engine = Engine {
    host: None,
    image: "agentflow-agents",
};

agentflow_tests::conformance_cases! { DASH;
    process::output_and_exit_code_arrive_exactly,
    process::arguments_and_variables_stay_text,
    secrets::a_secret_arrives_however_its_file_was_saved,
    secrets::a_bad_secret_file_is_named,
    containers::a_daemon_dies_with_the_process,
    containers::signalling_the_whole_group_keeps_the_exit_code,
}

#[tokio::test]
async fn it_needs_no_program_but_the_shell() {
    let rig = Rig::new(DASH);
    let (spec, mut invocation) = rig.with_key(Some(b"key\r\n"), r#"echo "$KEY""#).await;
    invocation.program = "/bin/sh".into();
    invocation
        .env
        .insert("PATH".parse().unwrap(), "/nowhere".into());
    let ran = rig.try_once(&spec, &invocation).await.unwrap();
    assert_eq!((ran.success().as_str(), ran.stderr.len()), ("key\n", 0));
    rig.close().await;
}

/// Node.js does this to its pipes, and the launcher's copy of a pipe shares the mode.
#[tokio::test]
async fn it_reports_the_exit_through_a_full_pipe_that_does_not_block() {
    let rig = Rig::new(DASH);
    let mut sandbox = rig.open(&rig.spec().await).await;
    let script = "import os, select
os.set_blocking(1, False)
while select.select([], [1], [], 1)[1]:
    os.write(1, bytes(4096))
exit(7)";
    let mut invocation = agentflow::target::Invocation::new("python3");
    invocation.stdin = script.into();
    let mask = sandbox.launch(&invocation).await.unwrap();
    // Nothing is read until the process has filled every buffer and ended.
    let container = super::node_container(&rig).await;
    let processes = async || super::cli(&["top", &container]).await;
    eventually("python ended", async || {
        !processes().await.contains("python3")
    })
    .await;
    let ran = finish(&mut *sandbox, mask).await.unwrap();
    assert_eq!(ran.exit.code, 7);
    assert!(ran.stdout.iter().all(|&byte| byte == 0));
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn it_refuses_to_run_in_a_container_that_is_not_marked_as_one() {
    let script = include_str!("../../../agentflow/src/target/launcher/launcher.sh");
    let mut docker = Command::new("docker");
    docker.args([
        "run",
        "--rm",
        "--network=none",
        TESTBED.image,
        "sh",
        "-c",
        script,
    ]);
    assert_eq!(docker.output().await.unwrap().status.code(), Some(70));
}
