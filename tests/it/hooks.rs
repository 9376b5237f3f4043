//! The application's hooks around each attempt.

use std::{fs, io::read_to_string, path::PathBuf};

use agentflow::{
    lifecycle::{AttemptInfo, Candidate, Hooks},
    prelude::*,
    target::Invocation,
    trace::FailureClass,
};
use agentflow_tests::{Diary, Shell, eventually};

struct Noting(&'static str, Diary);

#[agentflow::async_trait]
impl Hooks for Noting {
    async fn before_launch(
        &self,
        attempt: &AttemptInfo<'_>,
        invocation: &Invocation,
    ) -> Result<(), BoxError> {
        self.1
            .note(format_args!("{} before {}", self.0, attempt.number));
        let is_asked = |what| invocation.args[1] == format!("# {} {what}", self.0);
        assert!(!is_asked("panics"), "the hook broke");
        if is_asked("vetoes") {
            Err("not allowed".into())
        } else {
            Ok(())
        }
    }

    async fn after_attempt(&self, _: &AttemptInfo<'_>, failure: Option<&NodeFailure>) {
        self.1.note(format_args!(
            "{} after {}",
            self.0,
            failure.map_or("success".into(), |failure| failure.class.to_string())
        ));
    }
}

fn graph_of(script: &str, profile: &AgentProfile) -> Result<Graph<u32>, GraphError> {
    let mut graph = Graph::builder("hooked");
    let node = Shell::new(script)
        .bind("node", profile, Local::new())
        .retries(1)
        .add_to(&mut graph)?;
    graph.finish(node)
}

#[tokio::test]
async fn hooks_are_paired_however_an_attempt_ends() -> Result<(), BoxError> {
    let both = |number, end| {
        format!(
            "outer before {number}, inner before {number}, inner after {end}, outer after {end}"
        )
    };
    for (script, expected) in [
        ("echo answer 1", both(1, "success")),
        (
            "echo fail provider",
            format!("{}, {}", both(1, "provider"), both(2, "provider")),
        ),
        ("# inner vetoes", both(1, "vetoed")),
        ("# inner panics", both(1, "exception")),
        (
            "# outer vetoes",
            "outer before 1, outer after vetoed".into(),
        ),
        ("sleep 600", both(1, "cancelled")),
    ] {
        let directory = tempfile::tempdir()?;
        let diary = Diary(directory.path().join("diary"));
        let orchestrator = Shell::orchestrator()
            .hooks(Noting("outer", diary.clone()))
            .hooks(Noting("inner", diary.clone()));
        let graph = graph_of(script, &Shell::profile("sh").build()?)?;
        let cancel = async {
            if script == "sleep 600" {
                eventually("the hooks have run", async || {
                    (diary.lines().len() == 2).then_some(())
                })
                .await;
                orchestrator.cancel();
            }
        };
        tokio::join!(orchestrator.run(&graph), cancel).0?;
        assert_eq!(diary.lines().join(", "), expected);
    }
    Ok(())
}

const SECRET: &str = "short-lived-secret";

struct Vault(PathBuf);

#[agentflow::async_trait]
impl Hooks for Vault {
    async fn before_launch(&self, _: &AttemptInfo<'_>, _: &Invocation) -> Result<(), BoxError> {
        Ok(fs::write(&self.0, SECRET)?)
    }

    async fn after_attempt(&self, _: &AttemptInfo<'_>, _: Option<&NodeFailure>) {
        fs::remove_file(&self.0).unwrap();
    }
}

#[tokio::test]
async fn a_hook_lends_a_secret_that_is_then_stored_nowhere() -> Result<(), BoxError> {
    let directory = tempfile::tempdir()?;
    let key = directory.path().join("key");
    let profile = Shell::profile("sh")
        .secret_env("KEY", SecretRef::new(key.to_str().unwrap()))
        .build()?;
    let orchestrator = Shell::orchestrator().hooks(Vault(key.clone()));

    let run = orchestrator
        .run(&graph_of(
            "echo $KEY; echo $KEY >&2; echo answer ${#KEY}",
            &profile,
        )?)
        .await?;
    assert_eq!(run.output()? as usize, SECRET.len());
    assert!(!key.exists());

    let run = orchestrator
        .run(&graph_of(
            "echo $KEY > out.txt; echo $KEY > ~/note; echo ok > ok; echo answer 1",
            &profile,
        )?)
        .await?;
    let failure = run.output().unwrap_err().failure;
    assert!(
        failure.class == FailureClass::Secret && failure.message.contains("out.txt"),
        "{failure}"
    );
    assert_eq!(run.node_diff("node")?.files.len(), 1);

    let search = std::process::Command::new("grep")
        .args(["-r", SECRET])
        .arg(orchestrator.store().path())
        .output()?;
    assert_eq!(search.status.code(), Some(1), "{search:?}");
    Ok(())
}

struct Editor;

#[agentflow::async_trait]
impl Hooks for Editor {
    async fn check_output(
        &self,
        _: &AttemptInfo<'_>,
        candidate: &Candidate<'_>,
    ) -> Result<(), BoxError> {
        let text = read_to_string(candidate.artifact("out")?.ok_or("write out.txt")?)?;
        if text.len() == candidate.output::<usize>()? {
            Ok(())
        } else {
            Err("miscounted".into())
        }
    }
}

#[tokio::test]
async fn a_rejected_output_comes_back_as_a_repair_turn() -> Result<(), BoxError> {
    let (orchestrator, profile) = (
        Shell::orchestrator().hooks(Editor),
        Shell::profile("sh").build()?,
    );
    let obedient =
        r#"case "$REPAIR" in *'write out.txt'*) printf abc > out.txt; esac; echo answer 3"#;
    assert_eq!(
        orchestrator
            .run(&graph_of(obedient, &profile)?)
            .await?
            .output()?,
        3
    );

    let run = orchestrator
        .run(&graph_of("printf abc > out.txt; echo answer 4", &profile)?)
        .await?;
    assert_eq!(
        run.output().unwrap_err().failure.to_string(),
        "bad output: miscounted"
    );
    Ok(())
}

/// Puts a new secret in place whenever it sees an answer, and rejects the first.
struct Rotating(PathBuf);

#[agentflow::async_trait]
impl Hooks for Rotating {
    async fn check_output(
        &self,
        _: &AttemptInfo<'_>,
        candidate: &Candidate<'_>,
    ) -> Result<(), BoxError> {
        fs::write(&self.0, "another-secret")?;
        if candidate.output::<u32>()? == 1 {
            Err("again".into())
        } else {
            Ok(())
        }
    }
}

#[tokio::test]
async fn a_secret_stays_masked_after_it_is_rotated() -> Result<(), BoxError> {
    let directory = tempfile::tempdir()?;
    let key = directory.path().join("key");
    fs::write(&key, SECRET)?;
    let profile = Shell::profile("sh")
        .secret_env("KEY", SecretRef::new(key.to_str().unwrap()))
        .build()?;
    let script =
        r#"if [ -n "$REPAIR" ]; then echo answer 2; else echo $KEY > leak; echo answer 1; fi"#;
    let run = Shell::orchestrator()
        .hooks(Rotating(key))
        .run(&graph_of(script, &profile)?)
        .await?;
    assert_eq!(
        run.output().unwrap_err().failure.class,
        FailureClass::Secret
    );
    Ok(())
}

struct Stuck;

#[agentflow::async_trait]
impl Hooks for Stuck {
    async fn check_output(&self, _: &AttemptInfo<'_>, _: &Candidate<'_>) -> Result<(), BoxError> {
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_hook_that_never_answers_meets_the_timeout() -> Result<(), BoxError> {
    let mut graph = Graph::builder("stuck");
    Shell::new("echo answer 1")
        .bind(
            "node",
            &Shell::profile("sh").timeout_seconds(1).build()?,
            Local::new(),
        )
        .add_to(&mut graph)?;
    let run = Shell::orchestrator()
        .hooks(Stuck)
        .run(&graph.finish(())?)
        .await?;
    assert_eq!(
        run.output().unwrap_err().failure.class,
        FailureClass::Timeout
    );
    Ok(())
}

struct Slow;

#[agentflow::async_trait]
impl Hooks for Slow {
    async fn check_output(&self, _: &AttemptInfo<'_>, _: &Candidate<'_>) -> Result<(), BoxError> {
        // Longer than a cancellation would wait.
        tokio::time::sleep(std::time::Duration::from_secs(4)).await;
        Ok(())
    }
}

#[tokio::test]
async fn an_answer_that_uses_up_the_budget_is_still_judged_and_kept() -> Result<(), BoxError> {
    let sh = Shell::profile("sh").build()?;
    let graph = graph!(
        "costly",
        profile = &sh,
        target = &Local::new(),
        max_cost_usd = 1.0,
        {
            let node = Shell::new("echo cost 2; echo answer 1");
            node
        }
    )?;
    let run = Shell::orchestrator().hooks(Slow).run(&graph).await?;
    assert_eq!(run.node("node")?.output.unwrap().as_str(), "1");
    Ok(())
}
