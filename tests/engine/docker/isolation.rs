//! Nodes share no state, although they use network namespaces in turn.

use std::collections::BTreeSet;

use agentflow::target::Mount;
use agentflow_tests::{
    OwnEngine,
    conformance::{Rig, sh, until_printed},
};
use futures_util::future::join_all;
use tokio::process::Command;

use super::{Engine, TESTBED, busybox, cli, node_container, succeed};

/// The hostname is that of the container which holds the namespace.
const NAMESPACE: &str = "hostname";

#[tokio::test]
async fn nodes_in_a_chain_use_one_namespace_and_share_no_file_or_process() {
    let rig = Rig::new(TESTBED);
    let spec = rig.spec().await;
    let places = "/tmp/left /dev/shm/left ~/left";
    let first = format!("touch {places}; (setsid nc -l -p 4000 &); {NAMESPACE}");
    let namespace = rig.stdout(&spec, &first).await;
    let look = format!("ls {places} 2>/dev/null; pidof nc; netstat -ltn | grep 4000; {NAMESPACE}");
    for _ in 0..3 {
        assert_eq!(rig.stdout(&spec, &look).await, namespace);
    }
    rig.close().await;
}

#[tokio::test]
async fn a_change_to_the_files_of_a_namespace_does_not_carry() {
    let rig = Rig::new(TESTBED);
    let spec = rig.spec().await;
    let files = "/etc/hosts /etc/resolv.conf /etc/hostname";
    let look = format!("{NAMESPACE}; cat {files}; stat -c %a {files}");
    let before = rig.stdout(&spec, &look).await;
    assert!(before.contains("host.docker.internal"), "{before}");
    let change = format!("set -e; echo '# left' | tee -a {files}; chmod 600 {files}");
    rig.stdout(&spec, &change).await;
    assert_eq!(rig.stdout(&spec, &look).await, before);

    let hosts = rig.directory().join("hosts");
    std::fs::write(&hosts, "127.0.0.1 mine\n").unwrap();
    let spec = rig
        .spec_on(busybox().mount(Mount::read_only(hosts, "/etc/hosts")))
        .await;
    assert_eq!(
        rig.stdout(&spec, "cat /etc/hosts").await,
        "127.0.0.1 mine\n"
    );
    rig.close().await;
}

#[tokio::test]
async fn a_closed_connection_does_not_keep_the_next_nodes_port() {
    let rig = Rig::new(TESTBED);
    let spec = rig.spec().await;
    let connect = "nc -l -p 4000 -e true & until nc 127.0.0.1 4000; do sleep 0.02; done
        wait; until netstat -tn | grep -q TIME_WAIT; do sleep 0.02; done";
    rig.stdout(&spec, connect).await;
    assert!(!rig.stdout(&spec, "netstat -atn").await.contains("4000"));
    rig.close().await;
}

#[tokio::test]
async fn sixty_four_nodes_at_once_share_no_namespace_and_make_no_network() {
    let networks = async || {
        let names = cli(&["network", "ls", "--format", "{{.Name}}"]).await;
        // Other tests make these.
        let is_ours = |name: &&str| !name.starts_with("test-");
        names.lines().filter(is_ours).count()
    };
    let rig = Rig::new(TESTBED);
    let before = networks().await;
    let nodes = join_all((0..64).map(async |_| {
        let mut sandbox = rig.open(&rig.spec().await).await;
        let script = sh("readlink /proc/self/ns/net; sleep 600");
        (until_printed(&mut *sandbox, &script).await, sandbox)
    }));
    let nodes = nodes.await;
    let namespaces = BTreeSet::from_iter(nodes.iter().map(|(namespace, _)| namespace));
    assert_eq!((namespaces.len(), networks().await), (64, before));
    drop(nodes);
    rig.close().await;
    assert_eq!(networks().await, before);
}

#[tokio::test]
async fn own_engine_never_sees_a_secret_in_argv_inspect_or_its_files() {
    let engine = OwnEngine::new().await;
    let rig = Rig::new(Engine::at(engine.host()));
    let key = format!("sk-{:032x}", fastrand::u128(..));
    let script = r#"echo "$KEY"; echo "$KEY" >&2; sleep 600"#;
    let (spec, invocation) = rig.with_key(Some(key.as_bytes()), script).await;
    let mut sandbox = rig.open(&spec).await;
    sandbox.launch(&invocation).await.unwrap();
    assert!(format!("{:?}", sandbox.next().await).contains(&key));

    let container = node_container(&rig).await;
    for command in [&["inspect", &container][..], &["top", &container, "-efww"]] {
        let mut docker = Command::new("docker");
        let shown = succeed(docker.env("DOCKER_HOST", engine.host()).args(command)).await;
        assert!(shown.contains("/bin/sh") && !shown.contains(&key));
    }
    let mut grep = Command::new("grep");
    grep.args([
        "--recursive",
        "--devices=skip",
        "--files-with-matches",
        &key,
    ]);
    let found = grep
        .arg(engine.directory())
        .arg(&spec.scratch)
        .output()
        .await;
    assert_eq!(String::from_utf8_lossy(&found.unwrap().stdout), "");
    drop(sandbox);
    rig.close().await;
}
