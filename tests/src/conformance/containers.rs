//! What only a container can promise.

use std::fs;

use agentflow::target::Invocation;

use super::{ContainerHarness, Rig, lifetime::assert_no_beat, run, sh};

/// A command has a home and a name too.
pub async fn the_process_has_no_privileges(harness: impl ContainerHarness) {
    let rig = Rig::new(harness);
    let spec = rig.spec().await;
    let name = rig
        .stdout(&spec, "touch ~/file && echo $USER $LOGNAME")
        .await;
    assert_eq!(name, "agent agent\n");
    let mut grep = Invocation::new("grep");
    let fields = "^(CapEff|CapBnd|NoNewPrivs|SigIgn)";
    grep.args = ["-E", fields, "/proc/self/status"].map(Into::into).into();
    let status = rig.try_once(&spec, &grep).await.unwrap().success();
    let none = "0000000000000000";
    let expected = format!("SigIgn:\t{none}\nCapEff:\t{none}\nCapBnd:\t{none}\nNoNewPrivs:\t1\n");
    assert_eq!(status, expected);
    rig.close().await;
}

/// The mount enforces it, so a change of mode doesn't help.
pub async fn a_read_only_workspace_and_the_bundle_hold(harness: impl ContainerHarness) {
    let rig = Rig::new(harness);
    let mut spec = rig.agent_spec().await;
    spec.read_only = true;
    fs::write(spec.workspace.join("file"), "same ").unwrap();
    let script = "for file in file new /agentflow/bundle/instructions.md; do
            chmod u+w $file $(dirname $file); echo changed > $file && echo wrote; rm -f $file
        done 2>/dev/null
        cat file /agentflow/bundle/instructions.md";
    assert_eq!(rig.stdout(&spec, script).await, "same Write.");
    rig.close().await;
}

/// A command on the same target never sees it, and an agent can't change it.
pub async fn only_a_named_secret_is_there(harness: impl ContainerHarness) {
    let rig = Rig::new(harness);
    let script = r#"(echo changed > "$0") 2>/dev/null; cat "$0" 2>/dev/null || echo absent"#;
    let (mut spec, mut invocation) = rig.with_key(Some(b"sk-not-a-real-key"), script).await;
    let ran = rig.try_once(&spec, &invocation).await.unwrap();
    assert_eq!(ran.success(), "sk-not-a-real-key");
    spec.secrets.clear();
    invocation.secrets.clear();
    let ran = rig.try_once(&spec, &invocation).await.unwrap();
    assert_eq!(ran.success(), "absent\n");
    rig.close().await;
}

/// Leaving the session and the pipes does not save it.
pub async fn a_daemon_dies_with_the_process(harness: impl ContainerHarness) {
    let rig = Rig::new(harness);
    let mut sandbox = rig.open(&rig.spec().await).await;
    let script = "(setsid sh -c 'while :; do echo >> beat; done' >/dev/null 2>&1 &)
        until [ -s beat ]; do sleep 0.02; done";
    run(&mut *sandbox, &sh(script)).await.success();
    assert_no_beat(&mut *sandbox).await;
    drop(sandbox);
    rig.close().await;
}

/// Scripts do this to clean up, and the launcher is in their group.
pub async fn signalling_the_whole_group_keeps_the_exit_code(harness: impl ContainerHarness) {
    let rig = Rig::new(harness);
    let script = sh("trap '' TERM; kill 0; sleep 0.2; echo after; exit 5");
    let ran = rig.try_once(&rig.spec().await, &script).await.unwrap();
    assert_eq!((ran.exit.code, &ran.stdout[..]), (5, &b"after\n"[..]));
    rig.close().await;
}

/// Both end with 137.
pub async fn running_out_of_memory_is_told_from_a_kill(harness: impl ContainerHarness) {
    let rig = Rig::new(harness);
    let spec = rig.spec_on(rig.harness.with_memory_mib(32)).await;
    for (script, out_of_memory) in [
        ("a=a; while :; do a=$a$a; done", true),
        ("kill -9 $$", false),
    ] {
        let exit = rig.try_once(&spec, &sh(script)).await.unwrap().exit;
        assert_eq!((exit.code, exit.out_of_memory), (137, out_of_memory));
    }
    rig.close().await;
}
