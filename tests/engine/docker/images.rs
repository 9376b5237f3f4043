//! Finding the engine, and finding, pulling and pinning the image.

use std::{collections::HashMap, env, fs, sync::Mutex};

use agentflow::{Digest, target::Docker};
use agentflow_tests::conformance::{Harness, Rig, sh, until_printed};
use axum::http::{StatusCode, Uri, header::CONTENT_TYPE};
use serde_json::json;
use tokio::{net::TcpListener, process::Command};

use super::{Engine, TESTBED, busybox, cli, node_container, refusal, succeed};

/// Serves a registry whose one image, `empty:latest`, holds no file. Returns its address.
async fn registry(label: &str) -> String {
    const MANIFEST: &str = "application/vnd.docker.distribution.manifest.v2+json";
    let digest = |bytes: &[u8]| format!("sha256:{}", Digest::of(bytes));
    let describe = |kind: &str, bytes: &[u8]| {
        let kind = format!("application/vnd.docker.{kind}");
        json!({ "mediaType": kind, "size": bytes.len(), "digest": digest(bytes) })
    };
    let layer = vec![0; 1024];
    let config = json!({
        "architecture": cli(&["version", "--format", "{{.Server.Arch}}"]).await,
        "os": "linux",
        "config": { "Labels": { "test": label } },
        "rootfs": { "type": "layers", "diff_ids": [digest(&layer)] },
    });
    let config = config.to_string().into_bytes();
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": describe("container.image.v1+json", &config),
        "layers": [describe("image.rootfs.diff.tar.gzip", &layer)],
    });
    let manifest = manifest.to_string().into_bytes();
    let files = HashMap::from([
        ("/v2/".into(), Vec::new()),
        ("/v2/empty/manifests/latest".into(), manifest.clone()),
        (
            format!("/v2/empty/manifests/{}", digest(&manifest)),
            manifest,
        ),
        (format!("/v2/empty/blobs/{}", digest(&config)), config),
        (format!("/v2/empty/blobs/{}", digest(&layer)), layer),
    ]);
    let answer = async move |uri: Uri| {
        let file = files.get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND);
        ([(CONTENT_TYPE, MANIFEST)], file)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    address.to_string()
}

#[tokio::test]
async fn a_missing_image_is_pulled_with_progress_or_named() {
    let rig = Rig::new(TESTBED);
    let registry = registry(&rig.context.owner).await;
    let message = refusal(&rig, Docker::image(format!("{registry}/absent"))).await;
    assert!(
        message.contains("/absent") && message.contains("docker pull"),
        "{message}"
    );

    let name = format!("{registry}/empty");
    let (target, steps) = (Docker::image(&name).into(), Mutex::new(String::new()));
    let progress = |step: &str| steps.lock().unwrap().push_str(step);
    let image = rig.runner.provision(&target, &progress).await.unwrap();
    let steps = steps.into_inner().unwrap();
    assert!(steps.contains("Downloaded newer image"), "{steps}");
    let id = cli(&["image", "inspect", "--format", "{{.Id}}", &name]).await;
    assert_eq!(image.image_id, Some(id));

    // The same, whether or not another image has already made a network namespace.
    for _ in 0..2 {
        let spec = rig.spec_on(&target).await;
        let failure = rig.try_once(&spec, &sh("true")).await.unwrap_err();
        assert!(
            !failure.transient && failure.message.contains("/bin/sh"),
            "{failure}"
        );
        rig.stdout(&rig.spec().await, "true").await;
    }
    rig.close().await;
    cli(&["image", "rm", &name]).await;
}

#[tokio::test]
async fn the_provisioned_image_runs_whatever_its_settings_and_wherever_its_tag_moves() {
    let rig = Rig::new(TESTBED);
    let name = format!("test-{}", rig.context.owner);
    let base = cli(&["create", "agentflow-busybox"]).await;
    let mut commit = vec!["commit"];
    for change in [
        r#"ENTRYPOINT ["false"]"#,
        r#"CMD ["-c", "exit 9"]"#,
        "USER 4242",
        "WORKDIR /elsewhere",
        "VOLUME /volume",
        "ENV WHICH=provisioned HOME=/nowhere",
    ] {
        commit.extend(["--change", change]);
    }
    let id = cli(&[&commit[..], &[&base, &name]].concat()).await;
    cli(&["rm", &base]).await;

    let spec = rig.spec_on(Docker::image(&name)).await;
    cli(&["tag", "agentflow-busybox", &name]).await;
    let mut sandbox = rig.open(&spec).await;
    let script = sh(r#"touch file ~/file && echo "$WHICH $PWD" && sleep 600"#);
    let printed = until_printed(&mut *sandbox, &script).await;
    assert_eq!(printed, "provisioned /workspace\n");
    let format = "{{range .Mounts}}{{.Name}}{{end}}";
    let volume = cli(&["inspect", "--format", format, &node_container(&rig).await]).await;
    drop(sandbox);
    rig.close().await;
    assert!(!cli(&["volume", "ls"]).await.contains(&volume));
    cli(&["image", "rm", &name, &id]).await;
}

#[tokio::test]
async fn an_engine_that_cannot_be_used_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let absent = format!("unix://{}/absent.sock", directory.path().display());
    for (host, advice) in [
        (&*absent, "start it"),
        ("ssh://127.0.0.1", "use a local engine"),
    ] {
        let rig = Rig::new(Engine::at(host));
        let provisioned = rig.runner.provision(&TESTBED.target(), &|_| ()).await;
        let message = provisioned.unwrap_err().message;
        assert!(
            message.contains(host) && message.contains(advice),
            "{message}"
        );
        rig.runner.shutdown().await.unwrap();
    }
}

/// Variables belong to a process, so each case runs this test again in a child.
#[tokio::test]
async fn the_engine_is_found_as_the_docker_cli_finds_it() {
    const EXPECTED: &str = "AGENTFLOW_TEST_EXPECTED";
    if let Ok(expected) = env::var(EXPECTED) {
        let rig = Rig::new(TESTBED);
        let provisioned = rig.runner.provision(&busybox().into(), &|_| ()).await;
        let message = provisioned.unwrap_err().message;
        return assert!(message.contains(&expected), "{message}");
    }
    let config = tempfile::tempdir().unwrap();
    let socket = |name| format!("unix://{}/{name}.sock", config.path().display());
    for name in ["current", "chosen"] {
        let mut docker = Command::new("docker");
        docker.env("DOCKER_CONFIG", config.path());
        let host = format!("host={}", socket(name));
        succeed(docker.args(["context", "create", name, "--docker", &host])).await;
    }
    fs::write(
        config.path().join("config.json"),
        r#"{"currentContext": "current"}"#,
    )
    .unwrap();
    for (host, context, expected) in [
        ("", "", "current.sock"),
        ("", "chosen", "chosen.sock"),
        (&socket("host"), "chosen", "host.sock"),
        ("", "misspelled", "misspelled"),
    ] {
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("the_engine_is_found_as_the_docker_cli_finds_it");
        child
            .env("DOCKER_CONFIG", config.path())
            .env(EXPECTED, expected);
        child
            .env("DOCKER_HOST", host)
            .env("DOCKER_CONTEXT", context);
        assert!(succeed(&mut child).await.contains("1 passed"));
    }
}
