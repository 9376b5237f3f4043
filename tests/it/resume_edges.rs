//! Continued runs where the plain rule would give a wrong result or repeat work.

use std::{collections::HashSet, fs};

use agentflow::{prelude::*, store::NodeState, trace::FailureClass};
use agentflow_tests::{Shell, eventually};

use crate::resume::setup;

#[tokio::test]
async fn a_list_that_was_reordered_gives_results_in_its_new_order() -> Result<(), BoxError> {
    let orchestrator = Shell::orchestrator();
    for items in [vec![1, 2], vec![2, 1]] {
        let graph = graph!("order", {
            let all = for item in &items {
                async { item }
            };
            all
        })?;
        assert_eq!(
            orchestrator.run_named("run", &graph).await?.output()?,
            items
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_version_does_not_freeze_a_list() -> Result<(), BoxError> {
    let orchestrator = Shell::orchestrator();
    for items in [vec![1], vec![2]] {
        let graph = graph!("versioned", {
            #[node(version = "1")]
            let all = for item in &items {
                async { item }
            };
            all
        })?;
        assert_eq!(
            orchestrator.run_named("run", &graph).await?.output()?,
            items
        );
    }
    Ok(())
}

#[tokio::test]
async fn in_a_live_directory_what_follows_a_retried_failure_is_repeated() -> Result<(), BoxError> {
    let (orchestrator, _, directory) = setup();
    let live = Workspace::live(directory.path());
    let graph = graph!("live", target = &Local::new(), workspace = live, {
        #[node(fallible)]
        let write = Command::new("sh").args(["-c", "printf x >> file; false"]);
        #[node(after(write))]
        let read = Command::new("cat").arg("file");
        read.stdout
    })?;
    for text in ["x", "xx"] {
        assert_eq!(orchestrator.run_named("run", &graph).await?.output()?, text);
    }
    Ok(())
}

#[tokio::test]
async fn a_hash_order_is_no_change() -> Result<(), BoxError> {
    let (orchestrator, diary, _directory) = setup();
    for ran in [1, 0] {
        let captured: Vec<HashSet<u32>> = vec![(0..50).collect()];
        let graph = graph!("sets", {
            let sets = for n in 50..52 {
                async { HashSet::<u32>::from_iter(0..n) }
            };
            let count = async { diary.note(sets.len() + captured.len()) };
            count
        })?;
        orchestrator.run_named("run", &graph).await?.output()?;
        assert_eq!(diary.take().len(), ran);
    }
    Ok(())
}

#[tokio::test]
async fn an_outer_version_repeats_the_nodes_inside_and_vouches_for_none() -> Result<(), BoxError> {
    let (orchestrator, diary, _directory) = setup();
    for (version, word, ran) in [
        ("1", "a", vec!["a", "own"]),
        ("1", "b", vec!["b"]),
        ("2", "b", vec!["b", "own"]),
    ] {
        let graph = graph!("versions", {
            #[node(version = version)]
            let outer = if true {
                let plain = async { diary.note(word) };
                #[node(version = "own")]
                let own = async { diary.note("own") };
                (plain, own)
            };
            outer
        })?;
        orchestrator.run_named("run", &graph).await?.output()?;
        assert_eq!(diary.take(), ran);
    }
    Ok(())
}

#[tokio::test]
async fn in_a_live_directory_what_follows_a_repeated_node_is_repeated() -> Result<(), BoxError> {
    let (orchestrator, _, directory) = setup();
    for text in ["old", "new"] {
        let graph = graph!(
            "live",
            target = &Local::new(),
            workspace = Workspace::live(directory.path()),
            {
                let write = Command::new("sh").args(["-c", &format!("printf {text} > file")]);
                #[node(after(write))]
                let read = Command::new("cat").arg("file");
                read.stdout
            }
        )?;
        assert_eq!(orchestrator.run_named("run", &graph).await?.output()?, text);
    }
    assert_eq!(
        orchestrator
            .store()
            .run("run")?
            .node("read")?
            .attempts
            .len(),
        2
    );
    Ok(())
}

#[tokio::test]
async fn applying_a_node_of_an_earlier_start_keeps_later_edits() -> Result<(), BoxError> {
    let (orchestrator, diary, directory) = setup();
    let source = directory.path().join("source");
    fs::create_dir(&source)?;
    fs::write(source.join("mine"), "old")?;
    let graph = graph!("apply", target = &Local::new(), workspace = &source, {
        let first = Command::new("sh").args([
            "-c",
            &format!(
                "grep old mine || {{ {}; sleep 600; }}",
                diary.command("waits")
            ),
        ]);
        #[node(after(first))]
        let second = Command::new("touch").arg("theirs");
        second
    })?;
    orchestrator.run_named("run", &graph).await?.output()?;

    fs::write(source.join("mine"), "new")?;
    let cancel = async {
        eventually("the first node runs again", async || diary.lines().pop()).await;
        orchestrator.cancel();
    };
    tokio::join!(orchestrator.run_named("run", &graph), cancel)
        .0?
        .apply_with(Some("second"), None)?;
    assert_eq!(fs::read_to_string(source.join("mine"))?, "new");
    assert!(source.join("theirs").exists());
    Ok(())
}

#[tokio::test]
async fn raising_a_budget_does_not_retry_a_caught_failure() -> Result<(), BoxError> {
    let (orchestrator, profile) = (Shell::orchestrator(), Shell::profile("sh").build()?);
    for (max_tokens, failure) in [(1, Some(FailureClass::Budget)), (100, None)] {
        let graph = graph!(
            "budget",
            profile = &profile,
            target = &Local::new(),
            max_tokens = max_tokens,
            {
                #[node(fallible)]
                let caught = Command::new("false");
                #[node(after(caught))]
                let costly = Shell::new("echo tokens 10; echo answer 1");
                costly
            }
        )?;
        let run = orchestrator.run_named("run", &graph).await?;
        assert_eq!(run.output().err().map(|root| root.failure.class), failure);
        let caught = run.node("caught")?;
        assert_eq!(
            (caught.state, caught.attempts.len()),
            (NodeState::Failed, 1)
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_body_fails_with_its_first_node_whichever_is_quicker() -> Result<(), BoxError> {
    let graph = graph!("race", target = &Local::new(), {
        #[node(fallible)]
        let both = if true {
            let slow = Command::new("sh").args(["-c", "sleep 0.3; exit 1"]);
            let quick = Command::new("sh").args(["-c", "exit 2"]);
            (slow, quick)
        };
        both
    })?;
    assert_eq!(
        Shell::orchestrator()
            .run(&graph)
            .await?
            .output()?
            .unwrap_err()
            .exit_code,
        Some(1)
    );
    Ok(())
}
