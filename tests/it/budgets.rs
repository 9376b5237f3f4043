//! Budgets, concurrency limits and `fail_fast`, around an agent that is `sh`.

use agentflow::{
    graph::UNNAMED, prelude::*, profile::Prices, store::RunStatus, trace::FailureClass,
};
use agentflow_tests::{Diary, Shell};

use crate::control::{class, run_alone, shell};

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
async fn a_cost_that_comes_with_the_last_event_counts_in_every_start() -> Result<(), BoxError> {
    let (_, node) =
        run_alone(shell("a", "echo tokens 1; echo cost 2; echo answer 1").max_cost_usd(1.0))
            .await?;
    assert_eq!(node.failure.unwrap().class, FailureClass::Budget);

    let mut graph = Graph::builder("cost").concurrency(1).max_cost_usd(1.0);
    shell("unknown", "echo tokens 1; echo fail agent").add_to(&mut graph)?;
    shell("known", "echo tokens 1; echo cost 2; echo answer 1").add_to(&mut graph)?;
    let (orchestrator, graph) = (Shell::orchestrator(), graph.finish(())?);
    for _ in 0..2 {
        let run = orchestrator.run_named("run", &graph).await?;
        assert_eq!(
            (
                class(&run),
                run.record().tally.usage.unwrap().total_tokens()
            ),
            (FailureClass::Budget, 2)
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_narrow_profile_puts_no_barrier_between_members() -> Result<(), BoxError> {
    let profile = Shell::profile("sh").build()?;
    let graph = graph!(
        "narrow",
        profile = &profile,
        target = &Local::new(),
        concurrency = 2,
        profile_concurrency("sh", 1),
        {
            let all = for _item in 0..20 {
                let first = Shell::new("echo answer 1");
                let second = Shell::new(format!("echo answer {first}"));
                second
            };
            all
        }
    )?;
    let nodes = Shell::orchestrator().run(&graph).await?.nodes()?;
    let position = |id| nodes.iter().position(|node| node.id == id).unwrap();
    assert!(position("all/0/second") < position("all/19/first"));
    Ok(())
}
