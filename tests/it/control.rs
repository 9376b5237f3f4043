//! Repairs, retries, timeouts and cancellation, around an agent that is `sh`.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use agentflow::{
    lifecycle::RunEventKind,
    prelude::*,
    store::{NodeRecord, NodeState, RunStatus},
    trace::{Event, FailureClass, Role},
};
use agentflow_tests::{Diary, Shell, eventually};
use futures_util::StreamExt;

pub fn shell(id: &str, script: impl Into<String>) -> NodeBuilder<u32> {
    Shell::new(script).bind(id, &Shell::profile("sh").build().unwrap(), Local::new())
}

pub async fn run_alone(node: NodeBuilder<u32>) -> Result<(Run<u32>, NodeRecord), BoxError> {
    let mut graph = Graph::builder("alone");
    let node = node.add_to(&mut graph)?;
    let run = Shell::orchestrator().run(&graph.finish(node)?).await?;
    let record = run.nodes()?.remove(0);
    Ok((run, record))
}

fn said(run: &Run<u32>, node: &NodeRecord, by: Role) -> Vec<String> {
    let text = |entry: Result<agentflow::trace::TraceEntry, _>| match entry.unwrap().event {
        Event::Message { role, text } if role == by => Some(text),
        _ => None,
    };
    run.files(&node.id, 1)
        .trace()
        .unwrap()
        .filter_map(text)
        .collect()
}

pub fn class<T: agentflow::graph::Data + std::fmt::Debug>(run: &Run<T>) -> FailureClass {
    run.output().unwrap_err().failure.class
}

fn is_alive(pid: &str) -> bool {
    let listing = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", pid])
        .output()
        .unwrap();
    listing
        .stdout
        .trim_ascii()
        .first()
        .is_some_and(|&state| state != b'Z')
}

#[tokio::test]
async fn a_bad_answer_gets_one_repair_turn_that_quotes_the_error() -> Result<(), BoxError> {
    let script = r#"if [ -n "$REPAIR" ]; then echo answer 2; else echo answer -1; fi"#;
    let (run, node) = run_alone(shell("a", script)).await?;
    assert_eq!(run.output()?, 2);
    assert!(said(&run, &node, Role::User)[1].contains("-1 is less than the minimum of 0"));

    for (repairs, turns) in [(None, 2), (Some(0), 1), (Some(3), 4)] {
        let stubborn = shell("a", r#"echo answer '"two"'"#).retries(2);
        let (run, node) =
            run_alone(repairs.into_iter().fold(stubborn, NodeBuilder::repairs)).await?;
        assert_eq!(
            (
                class(&run),
                said(&run, &node, Role::User).len(),
                node.attempts.len()
            ),
            (FailureClass::BadOutput, turns, 1)
        );
    }
    Ok(())
}

#[tokio::test]
async fn only_transient_failures_are_retried_and_a_retry_starts_clean() -> Result<(), BoxError> {
    let (run, node) = run_alone(shell("a", "echo fail authentication").retries(3)).await?;
    assert_eq!(
        (class(&run), node.attempts.len()),
        (FailureClass::Authentication, 1)
    );

    let script =
        "[ -e litter ] && echo fail agent && exit; touch litter; echo tokens 5; echo fail provider";
    let (run, node) = run_alone(shell("a", script).retries(1)).await?;
    assert_eq!(
        (class(&run), node.attempts.len()),
        (FailureClass::Provider, 2)
    );
    assert_eq!(run.record().tally.usage.unwrap().output_tokens, 10);
    assert_eq!(run.node_diff("a")?.files.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_result_is_kept_when_the_agent_never_exits() -> Result<(), BoxError> {
    let lingering = shell("a", "echo $$; echo answer 1; sleep 600")
        .post_result_timeout(Duration::from_millis(50));
    let (run, node) = run_alone(lingering).await?;
    assert_eq!(run.output()?, 1);
    assert!(!is_alive(&said(&run, &node, Role::Assistant)[0]));
    assert_eq!(
        run_alone(shell("a", "sleep 600 & echo answer 1"))
            .await?
            .0
            .output()?,
        1
    );
    Ok(())
}

#[tokio::test]
async fn a_silent_agent_is_ended_and_its_trace_kept() -> Result<(), BoxError> {
    let (run, node) =
        run_alone(shell("a", "echo thinking; sleep 600").idle_timeout(Duration::from_secs(2)))
            .await?;
    assert_eq!(
        node.failure.as_ref().unwrap().to_string(),
        "timeout: it printed nothing for 2s, its idle timeout"
    );
    assert_eq!(said(&run, &node, Role::Assistant), ["thinking"]);
    Ok(())
}

#[tokio::test]
async fn a_timed_out_agent_is_dead_before_its_dependent_starts() -> Result<(), BoxError> {
    let directory = tempfile::tempdir()?;
    let diary = Diary(directory.path().join("diary"));
    let script = format!(
        "trap '' TERM; {}; echo tokens 9; while :; do echo more; sleep 0.05; done",
        diary.command("$$")
    );
    let mut graph = Graph::builder("timeout");
    let profile = Shell::profile("sh").timeout_seconds(2).build()?;
    let stubborn = Shell::new(script)
        .bind("stubborn", &profile, Local::new())
        .fallible()
        .add_to(&mut graph)?;
    let alive = NodeBuilder::task("alive", stubborn, move |_| {
        std::future::ready(Ok(is_alive(&diary.lines()[0])))
    })
    .add_to(&mut graph)?;
    let run = Shell::orchestrator()
        .run(&graph.finish((stubborn, alive))?)
        .await?;

    let (stubborn, alive) = run.output()?;
    assert_eq!(
        (stubborn.unwrap_err().class, alive),
        (FailureClass::Timeout, false)
    );
    let tally = &run.record().tally;
    let usage = tally.usage.unwrap();
    assert_eq!(
        (usage.output_tokens, usage.cost_usd, tally.usage_is_partial),
        (9, None, true)
    );
    Ok(())
}

#[tokio::test]
async fn a_line_of_any_length_reaches_the_log() -> Result<(), BoxError> {
    let (run, node) = run_alone(shell(
        "a",
        "head -c 20000000 /dev/zero | tr '\\0' x; printf '\\nshort\\nanswer 1'",
    ))
    .await?;
    assert_eq!(run.output()?, 1);
    assert_eq!(said(&run, &node, Role::Assistant), ["short"]);
    assert_eq!(
        run.files(&node.id, 1).stdout().metadata()?.len(),
        20_000_015
    );
    Ok(())
}

#[tokio::test]
async fn every_way_to_cancel_stops_the_process_and_records_it() -> Result<(), BoxError> {
    for way in ["the application", "through its store", "future was dropped"] {
        let directory = tempfile::tempdir()?;
        let diary = Diary(directory.path().join("diary"));
        let mut graph = Graph::builder("cancel").concurrency(1);
        shell("done", "echo answer 1").add_to(&mut graph)?;
        shell(
            "running",
            format!("{}; exec sleep 600", diary.command("$$")),
        )
        .fallible()
        .add_to(&mut graph)?;
        shell("queued", "echo answer 1").add_to(&mut graph)?;
        let (orchestrator, graph) = (Shell::orchestrator(), graph.finish(())?);
        let running = tokio::spawn({
            let orchestrator = orchestrator.clone();
            async move { orchestrator.run_named("run", &graph).await }
        });
        let pid = eventually("the agent starts", async || diary.lines().pop()).await;
        let stored = || orchestrator.store().run("run").unwrap();
        assert_eq!(stored().status(), RunStatus::Running);
        match way {
            "the application" => orchestrator.cancel(),
            "through its store" => assert!(stored().cancel()?),
            _ => running.abort(),
        }

        let run = eventually("the run ends", async || {
            Some(stored()).filter(|run| run.status() != RunStatus::Running)
        })
        .await;
        assert_eq!(run.status(), RunStatus::Cancelled);
        assert!(
            run.record()
                .failure
                .as_ref()
                .unwrap()
                .to_string()
                .contains(way)
        );
        let states = Vec::from_iter(run.nodes()?.iter().map(|node| node.state));
        assert_eq!(
            states,
            [
                NodeState::Succeeded,
                NodeState::Cancelled,
                NodeState::Cancelled
            ]
        );
        assert!(!is_alive(&pid) && !run.cancel()?);
    }
    Ok(())
}

#[test]
fn a_runtime_that_shuts_down_leaves_no_run_running() -> Result<(), BoxError> {
    let mut graph = Graph::builder("shutdown");
    let (started, has_started) = tokio::sync::oneshot::channel();
    let started = Arc::new(Mutex::new(Some(started)));
    let endless = move |()| {
        started.lock().unwrap().take().unwrap().send(()).unwrap();
        std::future::pending::<Result<(), _>>()
    };
    NodeBuilder::task("endless", (), endless).add_to(&mut graph)?;
    let (orchestrator, graph) = (Shell::orchestrator(), graph.finish(())?);
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            tokio::select! {
                _ = orchestrator.run_named("run", &graph) => panic!("it ended"),
                _ = has_started => {}
            }
        });
    let run = orchestrator.store().run("run")?;
    assert_eq!(
        (run.status(), run.node("endless")?.state),
        (RunStatus::Cancelled, NodeState::Cancelled)
    );
    Ok(())
}

#[tokio::test]
async fn the_event_stream_tells_the_run_in_order() -> Result<(), BoxError> {
    let mut graph = Graph::builder("events");
    shell("a", "echo hello; echo answer 1").add_to(&mut graph)?;
    let mut orchestrator = Shell::orchestrator();
    let events = orchestrator.events();
    orchestrator.run(&graph.finish(())?).await?;
    drop(orchestrator);

    let describe = |kind| match kind {
        RunEventKind::Started(run) | RunEventKind::Finished(run) => format!("run {}", run.status),
        RunEventKind::Node(node) if node.state != NodeState::Running => {
            format!("{} {}", node.id, node.state)
        }
        RunEventKind::Agent {
            node,
            event:
                Event::Message {
                    role: Role::Assistant,
                    text,
                },
        } => format!("{node} says {text}"),
        _ => String::new(),
    };
    let mut told: Vec<_> = events
        .map(|event| describe(event.unwrap().kind))
        .collect()
        .await;
    told.retain(|line| !line.is_empty());
    assert_eq!(
        told,
        [
            "run running",
            "a queued",
            "a says hello",
            "a succeeded",
            "run succeeded"
        ]
    );
    Ok(())
}

#[tokio::test]
async fn a_process_that_escapes_its_group_does_not_write_into_the_next_node() -> Result<(), BoxError>
{
    let directory = tempfile::tempdir()?;
    let flag = |name| directory.path().join(name).display().to_string();
    let wait_for = |name| format!("until [ -e {} ]; do sleep 0.02; done", flag(name));
    let daemon = format!(
        "touch {}; {}; touch stray; touch {}",
        flag("up"),
        wait_for("next"),
        flag("done")
    );
    let first = format!(
        "touch own; perl -e 'setpgrp; exec @ARGV' sh -c '{daemon}' >/dev/null 2>&1 & {}",
        wait_for("up")
    );
    let second = format!("touch {}; {}; ls", flag("next"), wait_for("done"));
    let graph = graph!("daemon", target = &Local::new(), {
        let starts = Command::new("sh").args(["-c", &first]);
        #[node(after(starts))]
        let lists = Command::new("sh").args(["-c", &second]);
        lists.stdout
    })?;
    assert_eq!(Shell::orchestrator().run(&graph).await?.output()?, "own\n");
    Ok(())
}
