//! The Local runner.

use std::{env, fs, path::Path};

use agentflow::{
    profile::SecretRef,
    target::{Invocation, Local, SharedDirectory, Target},
};
use agentflow_tests::{
    conformance::{Harness, Rig, eventually, sh, until_printed},
    runner_conformance,
};
use tokio::process::Command;

struct Host;

impl Harness for Host {
    fn target(&self) -> Target {
        Local::new().into()
    }

    async fn with_secret(&self, directory: &Path, bytes: Option<&[u8]>) -> (Target, SecretRef) {
        let file = directory.join("key");
        if let Some(bytes) = bytes {
            fs::write(&file, bytes).unwrap();
        }
        (self.target(), SecretRef::new(file.to_str().unwrap()))
    }

    async fn running(&self, owner: &str) -> usize {
        let found = Command::new("pgrep").args(["-f", owner]).output().await;
        String::from_utf8_lossy(&found.unwrap().stdout)
            .lines()
            .count()
    }

    /// A killed process takes a moment to leave the process table.
    async fn leftovers(&self, owner: &str) -> usize {
        eventually("no process was left", async || {
            self.running(owner).await == 0
        })
        .await;
        self.running(owner).await
    }
}

runner_conformance!(Host);

#[tokio::test]
async fn the_toolchain_works_for_commands_and_for_agents() {
    let rig = Rig::new(Host);
    for spec in [rig.spec().await, rig.agent_spec().await] {
        let version = rig.stdout(&spec, "cargo --version").await;
        assert!(version.starts_with("cargo 1."), "{version}");
    }
    rig.close().await;
}

#[tokio::test]
async fn the_login_and_more_variables_are_passed_only_on_request() {
    let rig = Rig::new(Host);
    assert_eq!(rig.runner.layout(&rig.agent_spec().await).login_home, None);
    let local = Local::new()
        .inherit_credentials()
        .pass_env("CARGO_PKG_NAME");
    let spec = rig.spec_on(local).await;
    assert_eq!(rig.runner.layout(&spec).login_home, env::var("HOME").ok());
    let name = rig.stdout(&spec, "echo $CARGO_PKG_NAME").await;
    assert_eq!(name, "agentflow-tests\n");
    rig.close().await;
}

#[tokio::test]
async fn a_plain_command_makes_no_directory() {
    let rig = Rig::new(Host);
    let spec = rig.spec().await;
    let mut sandbox = rig.open(&spec).await;
    until_printed(&mut *sandbox, &sh("echo up")).await;
    assert!(!spec.scratch.exists());
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn a_program_that_leads_its_own_group_is_stopped_too() {
    let rig = Rig::new(Host);
    let mut sandbox = rig.open(&rig.spec().await).await;
    let script =
        r#"exec perl -e '$SIG{TERM} = "IGNORE"; setpgrp; fork; $| = 1; print 1; sleep' $0"#;
    until_printed(&mut *sandbox, &rig.marked(script)).await;
    sandbox.stop().await.unwrap();
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn a_daemon_that_holds_the_pipes_does_not_hold_the_node() {
    let rig = Rig::new(Host);
    let spec = rig.spec().await;
    let script = r#"perl -e 'setpgrp; open F, ">up"; sleep 1 while -e "up"' &
        until [ -e up ]; do sleep 0.02; done; echo done"#;
    assert_eq!(rig.stdout(&spec, script).await, "done\n");
    fs::remove_file(spec.workspace.join("up")).unwrap();
    rig.close().await;
}

#[tokio::test]
async fn what_the_host_cannot_enforce_is_refused() {
    let rig = Rig::new(Host);
    let mut spec = rig.spec().await;
    spec.read_only = true;
    let failure = rig.try_once(&spec, &Invocation::new("true")).await;
    assert!(
        failure
            .unwrap_err()
            .message
            .contains("run it in a container")
    );

    // A cache can't hide files as a mount would, and must not cost them.
    spec.read_only = false;
    fs::create_dir(spec.workspace.join("target")).unwrap();
    fs::write(spec.workspace.join("target/work"), "").unwrap();
    spec.caches.push(SharedDirectory {
        host: rig.directory(),
        path: "target".parse().unwrap(),
    });
    let failure = rig.try_once(&spec, &Invocation::new("true")).await;
    assert!(failure.unwrap_err().message.contains(r#"cache "target""#));
    assert!(spec.workspace.join("target/work").exists());
    rig.close().await;
}
