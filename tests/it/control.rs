//! Repairs, retries, timeouts, budgets, limits and cancellation, around an agent that is `sh`.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use agentflow::{
    graph::{GraphBuilder, UNNAMED},
    lifecycle::RunEventKind,
    prelude::*,
    profile::Prices,
    store::{NodeRecord, NodeState, RunStatus},
    trace::{Event, FailureClass, Role},
};
use agentflow_tests::{Diary, Shell, eventually};
use futures_util::StreamExt;

fn shell(id: &str, script: impl Into<String>) -> NodeBuilder<u32> {
    Shell::new(script).bind(id, &Shell::profile("sh").build().unwrap(), Local::new())
}

async fn run_alone(node: NodeBuilder<u32>) -> Result<(Run<u32>, NodeRecord), BoxError> {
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

fn class<T: agentflow::graph::Data + std::fmt::Debug>(run: &Run<T>) -> FailureClass {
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
async fn a_node_budget_ends_the_agent_as_soon_as_it_is_passed() -> Result<(), BoxError> {
    let script = "echo tokens 600; echo tokens 600; sleep 600";
    let (_, node) = run_alone(shell("a", script).max_tokens(1000).retries(3)).await?;
    assert_eq!(
        node.failure.unwrap().to_string(),
        "budget: the node has used 1200 tokens, and its `max_tokens` is 1000"
    );
    assert_eq!(node.attempts.len(), 1);

    let priced = Shell::profile("sh")
        .prices(Prices {
            input: 0.0,
            cached_input: None,
            output: 1000.0,
        })
        .build()?;
    let (_, node) = run_alone(
        Shell::new(script)
            .bind("a", &priced, Local::new())
            .max_cost_usd(1.0),
    )
    .await?;
    assert_eq!(
        node.failure.unwrap().to_string(),
        "budget: the node has cost $1.2000, and its `max_cost_usd` is 1"
    );
    Ok(())
}

#[tokio::test]
async fn a_run_budget_counts_every_start_and_keeps_finished_work() -> Result<(), BoxError> {
    let directory = tempfile::tempdir()?;
    let diary = Diary(directory.path().join("diary"));
    let graph = |max_tokens| {
        let mut graph = Graph::builder("budget")
            .concurrency(1)
            .max_tokens(max_tokens);
        // One write, as from an agent that reports its usage with its last event.
        let spend = |id| {
            shell(
                id,
                format!("{}; printf 'tokens 100\\nanswer 1\\n'", diary.command(id)),
            )
        };
        let all = ["a", "b", "c"].map(|id| spend(id).add_to(&mut graph).unwrap());
        graph.finish(all.to_vec()).unwrap()
    };
    let orchestrator = Shell::orchestrator();
    for ran in [vec!["a", "b"], vec![]] {
        let run = orchestrator.run_named("run", &graph(150)).await?;
        assert_eq!(
            (run.status(), class(&run)),
            (RunStatus::Failed, FailureClass::Budget)
        );
        assert_eq!(diary.take(), ran);
    }
    assert_eq!(
        orchestrator.run_named("run", &graph(300)).await?.output()?,
        [1, 1, 1]
    );
    assert_eq!(diary.take(), ["c"]);
    Ok(())
}

#[tokio::test]
async fn a_profile_has_its_own_limit_and_shares_its_back_off() -> Result<(), BoxError> {
    let mut graph = Graph::builder("limits").profile_concurrency("sh", 1);
    shell("limited", "echo fail rate_limit")
        .fallible()
        .add_to(&mut graph)?;
    shell("same_profile", "echo answer 1").add_to(&mut graph)?;
    Shell::new("echo answer 1")
        .bind(
            "other_profile",
            &Shell::profile("other").build()?,
            Local::new(),
        )
        .add_to(&mut graph)?;
    let run = Shell::orchestrator().run(&graph.finish(())?).await?;

    let attempt = |id| run.node(id).unwrap().attempts.remove(0);
    let limited_until = attempt("limited").finished_ms.unwrap();
    assert!(
        attempt("other_profile").started_ms <= limited_until
            && limited_until <= attempt("same_profile").started_ms
    );
    let launched = run
        .files(&"same_profile".parse()?, 1)
        .trace()?
        .next()
        .unwrap()?
        .at_ms;
    assert!(
        launched >= limited_until + 1990,
        "the shortest back-off from a rate limit is two seconds"
    );
    Ok(())
}

#[tokio::test]
async fn fail_fast_cancels_the_rest_unless_the_failure_is_caught() -> Result<(), BoxError> {
    let mut graph = Graph::builder("fast").fail_fast(true).concurrency(2);
    shell("endless", "sleep 600").add_to(&mut graph)?;
    let caught = NodeBuilder::for_each(
        "caught",
        (),
        |()| [0],
        |body, _| shell(UNNAMED, "echo fail agent").add_to(body),
    )?;
    let caught = caught.fallible().add_to(&mut graph)?;
    shell("fatal", "echo fail agent")
        .after(caught)
        .add_to(&mut graph)?;
    let run = Shell::orchestrator().run(&graph.finish(())?).await?;

    assert_eq!(run.status(), RunStatus::Failed);
    assert_eq!(run.output().unwrap_err().node.unwrap(), "fatal");
    assert_eq!(
        run.node("endless")?.failure.unwrap().to_string(),
        "cancelled: `fatal` failed first"
    );
    Ok(())
}

#[tokio::test]
async fn every_way_to_cancel_stops_the_process_and_records_it() -> Result<(), BoxError> {
    for way in ["the application", "through its store", "future was dropped"] {
        let directory = tempfile::tempdir()?;
        let diary = Diary(directory.path().join("diary"));
        let mut graph: GraphBuilder = Graph::builder("cancel").concurrency(1);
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
