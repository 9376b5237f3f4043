//! What a continued run reuses, what it runs again, and the reason that it gives.

use std::{collections::HashSet, fs, sync::Arc};

use agentflow::{
    RunError,
    graph::{Captures, UNNAMED},
    prelude::*,
    store::{NodeState, StoreError},
};
use agentflow_tests::{Diary, Shell, eventually};
use tempfile::TempDir;

pub fn setup() -> (ResilientOrchestrator, Diary, TempDir) {
    let directory = tempfile::tempdir().unwrap();
    (
        Shell::orchestrator(),
        Diary(directory.path().join("diary")),
        directory,
    )
}

#[tokio::test]
async fn after_a_failure_only_what_failed_and_what_follows_runs() -> Result<(), BoxError> {
    let (orchestrator, diary, directory) = setup();
    let fixed = directory.path().join("fixed");
    let graph = graph!("retry", {
        let first = async { diary.note("first") };
        #[node(after(first))]
        let members = for n in 0..3 {
            async {
                diary.note(n);
                if n == 1 {
                    fs::metadata(&fixed)?;
                }
                n
            }
        };
        let sum = async {
            diary.note("sum");
            members.iter().sum::<i32>()
        };
        sum
    })?;
    let run = orchestrator.run_named("run", &graph).await?;
    assert_eq!(run.output().unwrap_err().node.unwrap(), "members/1");
    assert_eq!(run.node("sum")?.reason.unwrap(), "`members/1` failed");
    assert_eq!(diary.take(), ["0", "1", "2", "first"]);

    fs::write(&fixed, "")?;
    for ran in [vec!["1", "sum"], vec![]] {
        let run = orchestrator.run_named("run", &graph).await?;
        assert_eq!(
            (run.output()?, run.node("members/1")?.attempts.len()),
            (3, 2)
        );
        assert_eq!(diary.take(), ran);
    }
    Ok(())
}

/// An actor whose version, output type and instructions are chosen apart from its input.
#[derive(Serialize, JsonSchema)]
struct Varied<const VERSION: u8, Output> {
    note: u8,
    #[serde(skip)]
    script: String,
    #[serde(skip)]
    output: std::marker::PhantomData<Output>,
}

impl<const VERSION: u8, Output> Instructions for Varied<VERSION, Output> {
    fn instructions(&self) -> InstructionBundle {
        InstructionBundle::new(&self.script)
    }
}

impl<const VERSION: u8, Output: agentflow::graph::Data + JsonSchema> ActorNode
    for Varied<VERSION, Output>
{
    const ID: &'static str = "test.varied";
    const VERSION: &'static str = ["0", "1"][VERSION as usize];
    type Input = u8;
    type Output = Output;
    type Requires = ();

    fn input(&self) -> &u8 {
        &self.note
    }
}

#[tokio::test]
async fn an_actor_runs_again_when_anything_it_depends_on_changes() -> Result<(), BoxError> {
    let (orchestrator, diary, directory) = setup();
    let source = directory.path().join("source");
    fs::create_dir(&source)?;
    let changes = [
        "nothing",
        "inputs",
        "instructions",
        "profile",
        "starting workspace",
        "version",
        "output schema",
    ];
    for (step, change) in changes.into_iter().enumerate() {
        let has = |change| changes[..=step].contains(&change);
        let script = format!(
            "{}; echo answer 1 # {}",
            diary.command("ran"),
            has("instructions")
        );
        let profile = Shell::profile("sh")
            .model(if has("profile") { "new" } else { "old" })
            .build()?;
        fs::write(source.join("file"), has("starting workspace").to_string())?;
        let mut graph = Graph::builder("varied").workspace(&source);
        macro_rules! add {
            ($version:literal, $output:ty) => {{
                let actor = Varied::<$version, $output> {
                    note: has("inputs").into(),
                    script,
                    output: Default::default(),
                };
                actor
                    .bind("node", &profile, Local::new())
                    .add_to(&mut graph)?;
            }};
        }
        match (has("version"), has("output schema")) {
            (false, _) => add!(0, u8),
            (true, false) => add!(1, u8),
            (true, true) => add!(1, i64),
        }
        let graph = graph.finish(())?;
        let reason = (step > 0).then(|| format!("its {change} changed"));
        for ran in [1, 0] {
            let run = orchestrator.run_named("run", &graph).await?;
            assert_eq!(
                (run.node("node")?.reason, diary.take().len()),
                (reason.clone(), ran),
                "{change}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn code_is_reused_only_if_its_captures_or_its_version_say_so() -> Result<(), BoxError> {
    let (orchestrator, diary, _directory) = setup();
    let graph = |limit: u32, version: &str| {
        let opaque = Arc::new(std::sync::Barrier::new(1));
        graph!("code", {
            let plain = async { diary.note("plain") };
            let captures = async { diary.note(format_args!("captures {limit}")) };
            let uncomparable = async { diary.note(opaque.wait().is_leader()) };
            #[node(version = version)]
            let versioned =
                async { diary.note(format_args!("versioned {}", opaque.wait().is_leader())) };
            (plain, captures, uncomparable, versioned)
        })
    };
    orchestrator
        .run_named("run", &graph(1, "a")?)
        .await?
        .output()?;
    assert_eq!(diary.take().len(), 4);

    let run = orchestrator.run_named("run", &graph(2, "a")?).await?;
    assert_eq!(diary.take(), ["captures 2", "true"]);
    assert_eq!(
        run.node("captures")?.reason.unwrap(),
        "its captured values changed"
    );
    assert!(
        run.node("uncomparable")?
            .reason
            .unwrap()
            .starts_with("it captures opaque, which can't be compared")
    );

    let run = orchestrator.run_named("run", &graph(2, "b")?).await?;
    assert_eq!(diary.take(), ["true", "versioned true"]);
    assert_eq!(
        run.node("versioned")?.reason.unwrap(),
        "its version changed"
    );
    Ok(())
}

#[tokio::test]
async fn a_fan_out_keeps_its_items_and_their_order() -> Result<(), BoxError> {
    let (orchestrator, diary, directory) = setup();
    let folder = directory.path().join("folder");
    fs::create_dir(&folder)?;
    fs::write(folder.join("a"), "")?;
    let graph = |count: u32| {
        let hashed: HashSet<u32> = (0..count).collect();
        graph!("items", {
            let shuffled = for n in &hashed {
                async {
                    diary.note(n);
                    n
                }
            };
            let listed = for name in fs::read_dir(&folder)
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                async { diary.note(name.display()) }
            };
            (shuffled, listed)
        })
    };
    let first = orchestrator.run_named("run", &graph(40)?).await?.output()?;
    assert_eq!(diary.take().len(), 41);

    fs::write(folder.join("b"), "")?;
    assert_eq!(
        orchestrator.run_named("run", &graph(40)?).await?.output()?,
        first
    );
    assert_eq!(diary.take(), [""; 0]);

    let run = orchestrator.run_named("run", &graph(1)?).await?;
    assert_eq!(run.output()?.0, [0]);
    assert!(matches!(run.node("shuffled/1"), Err(StoreError::NoNode(_))));
    Ok(())
}

#[tokio::test]
async fn finished_work_outlives_a_start_that_skips_it() -> Result<(), BoxError> {
    let (orchestrator, diary, _directory) = setup();
    let graph = |fails: bool| -> Result<_, BoxError> {
        let mut graph = Graph::builder("shelf");
        let gate = NodeBuilder::task("gate", (), move |()| async move {
            if fails { Err("closed".into()) } else { Ok(()) }
        });
        let gate = gate
            .captures(Captures::new().opaque("fails"))
            .add_to(&mut graph)?;
        let costly = Shell::new(format!(
            "{}; echo kept > out.txt; echo answer 1",
            diary.command("ran")
        ));
        let costly = costly
            .bind("costly", &Shell::profile("sh").build()?, Local::new())
            .after(gate)
            .add_to(&mut graph)?;
        let read = Command::new("cat")
            .arg("out.txt")
            .bind("read", Local::new())
            .after(costly)
            .add_to(&mut graph)?;
        Ok(graph.finish(read)?)
    };
    orchestrator
        .run_named("run", &graph(false)?)
        .await?
        .output()?;
    assert_eq!(
        orchestrator
            .run_named("run", &graph(true)?)
            .await?
            .node("costly")?
            .state,
        NodeState::Skipped
    );
    orchestrator.store().collect_snapshots()?;

    let run = orchestrator.run_named("run", &graph(false)?).await?;
    assert_eq!(
        (run.output()?.stdout.as_str(), diary.take().len()),
        ("kept\n", 1)
    );
    assert_eq!(
        fs::read_to_string(run.artifact("costly", "out")?.unwrap())?,
        "kept\n"
    );
    assert_eq!(run.diff()?.files.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_caught_failure_stands_until_the_run_has_ended() -> Result<(), BoxError> {
    let (orchestrator, diary, directory) = setup();
    let go = directory.path().join("go");
    let mut graph = Graph::builder("caught");
    let member = Command::new("sh").args([
        "-c",
        &format!("{}; test -e {}", diary.command("member"), go.display()),
    ]);
    let members = NodeBuilder::for_each(
        "members",
        (),
        |()| [0],
        |body, _| member.bind(UNNAMED, Local::new()).add_to(body),
    )?;
    let members = members.fallible().add_to(&mut graph)?;
    let wait = format!(
        "{}; until test -e {}; do sleep 0.05; done",
        diary.command("wait"),
        go.display()
    );
    Command::new("sh")
        .args(["-c", &wait])
        .bind("wait", Local::new())
        .after(members)
        .add_to(&mut graph)?;
    let graph = graph.finish(members)?;

    tokio::select! {
        _ = orchestrator.run_named("run", &graph) => panic!("it ended"),
        () = eventually("the second node starts", async || (diary.lines().len() == 2).then_some(())) => {}
    }
    fs::write(&go, "")?;
    diary.take();
    assert!(orchestrator.run_named("run", &graph).await?.output()?[0].is_err());
    assert!(!diary.take().contains(&"member".into()));
    assert!(orchestrator.run_named("run", &graph).await?.output()?[0].is_ok());
    Ok(())
}

#[tokio::test]
async fn a_run_has_one_owner_and_one_spelling() -> Result<(), BoxError> {
    let (orchestrator, diary, _directory) = setup();
    let graph = graph!("endless", {
        let endless = async {
            diary.note("started");
            std::future::pending::<()>().await
        };
        endless
    })?;
    let second = async {
        eventually("the first starts", async || diary.lines().pop()).await;
        let refused = ResilientOrchestrator::open(orchestrator.store().path())?
            .run_named("run", &graph)
            .await
            .unwrap_err();
        assert!(
            refused
                .to_string()
                .starts_with("the run `run` is already going, in process"),
            "{refused}"
        );
        assert!(matches!(
            orchestrator.store().remove("run"),
            Err(StoreError::Owned { .. })
        ));
        orchestrator.cancel();
        Ok::<_, BoxError>(())
    };
    let (first, second) = tokio::join!(orchestrator.run_named("run", &graph), second);
    first?;
    second?;
    assert!(matches!(
        orchestrator.run_named("RUN", &graph).await,
        Err(RunError::Store(StoreError::NameCase { .. }))
    ));
    assert!(matches!(
        orchestrator.run_named("../run", &graph).await,
        Err(RunError::Name(_))
    ));
    Ok(())
}
