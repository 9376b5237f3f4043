//! An error or a panic at any stage is one node's stored failure, and nothing more.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use agentflow::{
    graph::Data,
    prelude::*,
    store::{NodeState, RunStatus},
    target::{Provisioned, Runner, Sandbox, SandboxSpec, Target, TargetKind},
    trace::{FailureClass, Stage},
};
use agentflow_tests::Shell;

/// Runs `faulty` beside an independent node and before a dependent one, and checks the aftermath.
async fn assert_contained<T: Data>(
    orchestrator: ResilientOrchestrator,
    faulty: NodeBuilder<T>,
    stage: Stage,
    message: &str,
) -> Result<(), BoxError> {
    let mut graph = Graph::builder("faulty");
    let faulty = faulty.add_to(&mut graph)?;
    let dependent =
        NodeBuilder::task("dependent", faulty, |_| async { Ok(()) }).add_to(&mut graph)?;
    NodeBuilder::task("further", dependent, |_| async { Ok(()) }).add_to(&mut graph)?;
    let independent =
        NodeBuilder::task("independent", (), |()| async { Ok(()) }).add_to(&mut graph)?;
    NodeBuilder::task("later", independent, |_| async { Ok(()) }).add_to(&mut graph)?;
    let run = orchestrator.run(&graph.finish(())?).await?;

    let stored = orchestrator.store().run(run.name())?;
    assert_eq!(stored.status(), RunStatus::Failed);
    let node = stored.node("faulty")?;
    assert_eq!(
        (node.state, node.exit_code()),
        (NodeState::Failed, Some(70))
    );
    let failure = node.failure.unwrap();
    assert_eq!(failure.stage, Some(stage));
    assert!(failure.message.contains(message), "{failure}");
    let artifact = std::fs::read(stored.exception("faulty")?.unwrap())?;
    assert_eq!(serde_json::from_slice::<NodeFailure>(&artifact)?, failure);

    assert!(run.output().unwrap_err().to_string().contains(message));
    assert_eq!(stored.node("further")?.state, NodeState::Skipped);
    assert_eq!(stored.node("later")?.state, NodeState::Succeeded);
    assert!(stored.nodes()?.iter().all(|node| !node.state.is_active()));
    Ok(())
}

fn shell(script: &str) -> NodeBuilder<u32> {
    Shell::new(script).bind(
        "faulty",
        &Shell::profile("sh").build().unwrap(),
        Local::new(),
    )
}

#[actor(id = "test.broken", version = "1")]
struct Broken {}

impl Instructions for Broken {
    fn instructions(&self) -> InstructionBundle {
        panic!("the instructions broke")
    }
}

#[tokio::test]
async fn in_preparation() -> Result<(), BoxError> {
    let broken = Broken {}.bind("faulty", &Shell::profile("sh").build()?, Local::new());
    assert_contained(
        Shell::orchestrator(),
        broken,
        Stage::Preparation,
        "panicked: the instructions broke",
    )
    .await?;
    assert_contained(
        Shell::orchestrator(),
        shell("# prepare: panic"),
        Stage::Preparation,
        "panicked: the adapter broke",
    )
    .await?;
    assert_contained(
        Shell::orchestrator(),
        shell("# prepare: error"),
        Stage::Preparation,
        "the adapter gave up",
    )
    .await
}

struct BrokenRunner {
    panics: bool,
}

#[agentflow::async_trait]
impl Runner for BrokenRunner {
    async fn provision(
        &self,
        _: &Target,
        _: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<Provisioned, NodeFailure> {
        Ok(Provisioned::default())
    }

    async fn open(&self, _: SandboxSpec) -> Result<Box<dyn Sandbox>, NodeFailure> {
        assert!(!self.panics, "the runner broke");
        Err(NodeFailure::new(
            FailureClass::Infrastructure,
            "the runner gave up",
        ))
    }

    async fn sweep(&self, _: &Target, _: &str) -> Result<(), NodeFailure> {
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), NodeFailure> {
        Ok(())
    }
}

#[tokio::test]
async fn in_a_runner() -> Result<(), BoxError> {
    for (panics, message) in [
        (true, "panicked: the runner broke"),
        (false, "the runner gave up"),
    ] {
        let orchestrator = Shell::orchestrator().runner(TargetKind::Local, move |_| {
            Arc::new(BrokenRunner { panics })
        });
        assert_contained(orchestrator, shell("echo answer 1"), Stage::Runner, message).await?;
    }
    let error = NodeBuilder::task("faulty", (), |()| async { Ok("x".parse::<u8>()?) });
    assert_contained(Shell::orchestrator(), error, Stage::Runner, "invalid digit").await?;
    let panic = NodeBuilder::<()>::task("faulty", (), |()| async { panic!("the block broke") });
    assert_contained(
        Shell::orchestrator(),
        panic,
        Stage::Runner,
        "panicked: the block broke",
    )
    .await
}

#[tokio::test]
async fn in_the_scheduler() -> Result<(), BoxError> {
    let check = async |node, message| {
        assert_contained::<Option<()>>(Shell::orchestrator(), node, Stage::Scheduler, message).await
    };
    check(
        NodeBuilder::when("faulty", (), |()| panic!("the condition broke"), |_| Ok(()))?,
        "the condition broke",
    )
    .await?;
    check(
        NodeBuilder::when(
            "faulty",
            (),
            |()| true,
            |_| {
                Ok(agentflow::graph::Inputs::map((), |()| {
                    panic!("the result broke")
                }))
            },
        )?,
        "the result broke",
    )
    .await?;
    check(
        NodeBuilder::repeat(
            "faulty",
            1,
            (),
            |()| (),
            |round, _| round.step((), |()| panic!("the step broke")).map(drop),
        )?,
        "the step broke",
    )
    .await?;
    check(
        NodeBuilder::task("faulty", (), |()| async { Ok(Some(())) }),
        "does not survive being stored as JSON",
    )
    .await?;
    let input = Command::bind_with("faulty", Local::new(), (), |()| panic!("the input broke"));
    assert_contained(
        Shell::orchestrator(),
        input,
        Stage::Scheduler,
        "the input broke",
    )
    .await
}

#[tokio::test]
async fn an_observer_that_panics_costs_nothing() -> Result<(), BoxError> {
    let mut graph = Graph::builder("observed");
    let answer = shell("echo hello; echo answer 1").add_to(&mut graph)?;
    let run = Shell::orchestrator()
        .observe(|_| panic!("the display broke"))
        .run(&graph.finish(answer)?)
        .await?;
    assert_eq!(run.output()?, 1);
    Ok(())
}

#[tokio::test]
async fn a_task_is_retried_as_often_as_it_says() -> Result<(), BoxError> {
    for (retries, expected) in [(1, None), (2, Some(3))] {
        let calls = Arc::new(AtomicU32::new(0));
        let flaky = NodeBuilder::task("flaky", (), move |()| {
            let call = calls.fetch_add(1, SeqCst) + 1;
            async move {
                if call < 3 {
                    Err("not yet".into())
                } else {
                    Ok(call)
                }
            }
        });
        let mut graph = Graph::builder("flaky");
        let flaky = flaky.retries(retries).add_to(&mut graph)?;
        let run = Shell::orchestrator().run(&graph.finish(flaky)?).await?;
        assert_eq!(run.output().ok(), expected);
        assert_eq!(run.node("flaky")?.attempts.len(), retries as usize + 1);
    }
    Ok(())
}
