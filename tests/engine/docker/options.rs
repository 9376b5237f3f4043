//! The defaults and each typed option, as a process in the container meets them.

use std::{fs, os::unix::fs::MetadataExt};

use agentflow::target::{Mount, Network};
use agentflow_tests::conformance::{Rig, sh, until_printed};
use tokio::{io::AsyncWriteExt, net::TcpListener};

use super::{TESTBED, busybox, cli, node_container, refusal};

/// Prints a cgroup file that has one name under cgroup v2 and another under v1.
fn cgroup(v2: &str, v1: &str) -> String {
    format!("cd /sys/fs/cgroup; (cat {v2} || cat {v1}) 2>/dev/null | cut -d' ' -f1")
}

#[tokio::test]
async fn by_default_a_container_has_an_init_a_pids_limit_and_no_log() {
    let rig = Rig::new(TESTBED);
    let spec = rig.spec().await;
    let mut sandbox = rig.open(&spec).await;
    let init = until_printed(
        &mut *sandbox,
        &sh("touch made; cat /proc/1/comm; sleep 600"),
    )
    .await;
    assert_eq!(init, "docker-init\n");
    let owner = |name| spec.workspace.join(name).metadata().unwrap().uid();
    assert_eq!(owner("made"), owner("."));
    let format = r#"{{.HostConfig.LogConfig.Type}} {{index .Config.Labels "agentflow.node"}}"#;
    let settings = cli(&["inspect", "--format", format, &node_container(&rig).await]).await;
    assert_eq!(settings, "none group/0/node");
    let pids = rig
        .stdout(&spec, &cgroup("pids.max", "pids/pids.max"))
        .await;
    assert_eq!(pids, "4096\n");
    drop(sandbox);
    rig.close().await;
}

#[tokio::test]
async fn limits_reach_the_kernel() {
    let rig = Rig::new(TESTBED);
    let spec = rig
        .spec_on(busybox().cpus(0.5).memory_mib(64).pids(20))
        .await;
    let script = [
        cgroup("cpu.max", "cpu/cpu.cfs_quota_us"),
        cgroup("memory.max", "memory/memory.limit_in_bytes"),
    ];
    assert_eq!(
        rig.stdout(&spec, &script.join(";")).await,
        "50000\n67108864\n"
    );

    // The launcher still reports when the process has used up every pid.
    let forks = sh("while :; do sleep 600 & done");
    let ran = rig.try_once(&spec, &forks).await.unwrap();
    assert!(String::from_utf8_lossy(&ran.stderr).contains("can't fork"));
    assert!(
        refusal(&rig, busybox().cpus(9999.0))
            .await
            .contains("`cpus`")
    );
    rig.close().await;
}

#[tokio::test]
async fn mounts_are_read_only_writable_or_in_memory() {
    let rig = Rig::new(TESTBED);
    let (input, output) = (rig.directory(), rig.directory());
    fs::write(input.join("file"), "input\n").unwrap();
    let docker = busybox()
        .mount(Mount::read_only(&input, "/in"))
        .mount(Mount::read_write(&output, "/out: a,b"))
        .mount(Mount::tmpfs("/memory", 1));
    let script = "cp /in/file /out:*; touch /in/new || echo read-only; echo fits > /memory/a
        cat /memory/a; head -c 2000000 /dev/zero > /memory/b || echo full";
    let printed = rig.stdout(&rig.spec_on(docker).await, script).await;
    assert_eq!(printed, "read-only\nfits\nfull\n");
    assert_eq!(fs::read_to_string(output.join("file")).unwrap(), "input\n");
    rig.close().await;
}

#[tokio::test]
async fn each_network_reaches_what_it_should() {
    let rig = Rig::new(TESTBED);
    let server = TcpListener::bind("0.0.0.0:0").await.unwrap();
    let port = server.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = server.accept().await {
            _ = client.write_all(b"reached\n").await;
        }
    });
    let name = format!("test-{}", rig.context.owner);
    let named = Network::Named(name.clone());
    let message = refusal(&rig, busybox().network(named.clone())).await;
    assert!(message.contains(&format!("docker network create {name}")));
    cli(&["network", "create", &name]).await;

    for (network, host, expected) in [
        (Network::Bridge, "host.docker.internal", "reached\n"),
        (Network::Bridge, "127.0.0.1", "unreached\n"),
        (named.clone(), "host.docker.internal", "reached\n"),
        (Network::Host, "127.0.0.1", "reached\n"),
        (Network::None, "127.0.0.1", "unreached\n"),
    ] {
        let spec = rig.spec_on(busybox().network(network.clone())).await;
        let script = format!("nc {host} {port} || echo unreached");
        assert_eq!(rig.stdout(&spec, &script).await, expected, "{network:?}");
    }
    let addresses = "ip -4 -o address | cut -d' ' -f7";
    let spec = rig.spec_on(busybox().network(Network::None)).await;
    assert_eq!(rig.stdout(&spec, addresses).await, "127.0.0.1/8\n");
    let mut sandbox = rig.open(&rig.spec_on(busybox().network(named)).await).await;
    let address = until_printed(&mut *sandbox, &sh("hostname -i; sleep 600")).await;
    let members = cli(&["network", "inspect", &name]).await;
    assert!(
        members.contains(&format!("\"{}/", address.trim())),
        "{members}"
    );

    drop(sandbox);
    rig.close().await;
    cli(&["network", "rm", &name]).await;
}
