//! Kills, signals and engine restarts, with a separate process and an engine that nothing else uses.

use agentflow::{prelude::*, store::NodeState, trace::FailureClass};
use agentflow_tests::{
    OwnEngine, Shell, eventually,
    subject::{Subject, survives_kills, survives_signal},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_subject");

fn docker(engine: &OwnEngine, arguments: &[&str]) -> String {
    let output = std::process::Command::new("docker")
        .args(["--host", engine.host()])
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn assert_nothing_is_left(engine: &OwnEngine) {
    assert_eq!(
        docker(
            engine,
            &["ps", "--all", "--format", "{{.Status}} {{.Labels}}"]
        ),
        ""
    );
    assert_eq!(
        docker(
            engine,
            &["network", "ls", "--quiet", "--filter", "type=custom"]
        ),
        ""
    );
    assert_eq!(docker(engine, &["volume", "ls", "--quiet"]), "");
}

#[tokio::test]
async fn sigkill_at_any_moment_leaves_nothing_on_its_own_engine() {
    let engine = OwnEngine::new().await;
    survives_kills(PROGRAM, Some(engine.host()), 25).await;
    assert_nothing_is_left(&engine);
}

#[tokio::test]
async fn a_signal_stops_the_containers_on_its_own_engine() {
    let engine = OwnEngine::new().await;
    for signal in ["INT", "TERM", "KILL"] {
        survives_signal(PROGRAM, Some(engine.host()), signal).await;
        assert_nothing_is_left(&engine);
    }

    let subject = Subject::new(PROGRAM, "wait", Some(engine.host()));
    let child = subject.start_until("second").await;
    Subject::signal(&child, "KILL");
    Subject::printed(child);
    eventually("every container stops", async || {
        docker(&engine, &["ps", "--quiet"]).is_empty().then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_restart_of_its_own_engine_is_named_and_loses_nothing() {
    let mut engine = OwnEngine::new().await;
    for is_abrupt in [false, true] {
        let subject = Subject::new(PROGRAM, "wait", Some(engine.host()));
        let child = subject.start_until("second").await;
        if is_abrupt {
            engine.kill().await
        } else {
            engine.stop().await
        }
        let printed = Subject::printed(child);
        assert!(
            printed.starts_with("the node `second` failed: infrastructure: "),
            "{printed}"
        );
        assert_eq!(
            subject.run().unwrap().node("first").unwrap().state,
            NodeState::Succeeded
        );

        engine.start().await;
        std::fs::write(subject.path().join("go"), "").unwrap();
        assert_eq!(Subject::printed(subject.start()), r#""kept\n""#);
        assert_eq!(subject.diary().lines(), ["first", "second", "second"]);
        assert_nothing_is_left(&engine);
    }
}

#[tokio::test]
async fn running_out_of_memory_is_named_and_not_retried() -> Result<(), BoxError> {
    let (profile, small) = (
        Shell::profile("sh").build()?,
        Docker::image("agentflow-busybox").memory_mib(16),
    );
    let graph = graph!("memory", profile = &profile, target = &small, {
        #[node(fallible, retries = 2)]
        let command = Command::new("tail").arg("/dev/zero").allow_failure();
        #[node(fallible, retries = 2)]
        let agent = Shell::new("exec tail /dev/zero");
        [command.err(), agent.err()]
    })?;
    let run = Shell::orchestrator().run(&graph).await?;
    assert_eq!(
        run.output()?.map(|failure| failure.unwrap().class),
        [FailureClass::OutOfMemory; 2]
    );
    assert!(run.nodes()?.iter().all(|node| node.attempts.len() == 1));
    Ok(())
}

#[tokio::test]
async fn another_image_means_another_run() -> Result<(), BoxError> {
    let orchestrator = Shell::orchestrator();
    for (image, attempts) in [
        ("agentflow-busybox", 1),
        ("agentflow-busybox", 1),
        ("agentflow-agents", 2),
    ] {
        let graph = graph!("image", target = &Docker::image(image), {
            let nothing = Command::new("true");
            nothing
        })?;
        let node = orchestrator
            .run_named("run", &graph)
            .await?
            .node("nothing")?;
        assert!(node.fingerprint.image.unwrap().starts_with("sha256:"));
        assert_eq!(
            (node.attempts.len(), node.reason.as_deref()),
            (attempts, (attempts == 2).then_some("its image changed"))
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_bundle_reaches_the_agent_and_is_read_only() -> Result<(), BoxError> {
    #[actor(id = "test.reader", version = "1", output = u32)]
    struct Reader {}

    impl Instructions for Reader {
        fn instructions(&self) -> InstructionBundle {
            let script = r#"f="$BUNDLE/data/number"; chmod u+w "$f"; echo 0 > "$f"; echo answer "$(cat "$f")"; exit"#;
            InstructionBundle::new(script).resource("data/number", "42")
        }
    }

    let graph = graph!(
        "bundle",
        profile = &Shell::profile("sh").build()?,
        target = &Docker::image("agentflow-busybox"),
        {
            let number = Reader {};
            number
        }
    )?;
    assert_eq!(Shell::orchestrator().run(&graph).await?.output()?, 42);
    Ok(())
}
