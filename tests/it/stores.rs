//! A store of every released format opens whole, and its run continues.

use std::{fs, process::Command};

use agentflow::{
    BoxError,
    store::{FORMAT_VERSION, NodeState, RunStatus, Store},
    trace::{Event, FailureClass},
};
use agentflow_tests::sample;
use tempfile::TempDir;

fn stores() -> impl Iterator<Item = TempDir> {
    (1..=FORMAT_VERSION).map(|version| {
        let archive = format!("{}/stores/v{version}.tar.gz", env!("CARGO_MANIFEST_DIR"));
        let directory = tempfile::tempdir().unwrap();
        let mut tar = Command::new("tar");
        let unpacked = tar
            .args(["-xzf", &archive])
            .current_dir(&directory)
            .status();
        assert!(unpacked.unwrap().success(), "{archive}");
        directory
    })
}

#[test]
fn all_that_was_stored_can_be_read() -> Result<(), BoxError> {
    for directory in stores() {
        let run = Store::open_existing(directory.path().join("store"))?.run("sample")?;
        assert_eq!(run.status(), RunStatus::Failed);
        assert_eq!(run.record().tally.known_cost_usd, 0.5);
        assert_eq!(run.graph()?.name, "sample");
        assert_eq!(run.nodes()?.len(), 7);
        assert_eq!(run.node("squares/2")?.output.unwrap().as_str(), "9");
        assert_eq!(run.node("last")?.failure.unwrap().class, FailureClass::Exit);

        let writer = run.node("writer")?;
        assert_eq!(writer.usage().unwrap().output_tokens, 7);
        let trace = run
            .files(&writer.id, 1)
            .trace()?
            .collect::<Result<Vec<_>, _>>()?;
        assert!(matches!(&trace[2].event, Event::Message { text, .. } if text == "Writing."));
        assert_eq!(
            fs::read(run.artifact("writer", "out")?.unwrap())?,
            b"written\n"
        );
        assert!(
            run.node_diff("writer")?
                .to_string()
                .contains(" first\n+second\n")
        );
    }
    Ok(())
}

#[tokio::test]
async fn only_the_failed_node_runs_again() -> Result<(), BoxError> {
    for directory in stores() {
        let run = sample::run(directory.path(), true).await?;
        assert_eq!(run.output()?, (14, "first\nsecond\nwritten\n".into()));
        for (id, attempts) in [("writer", 1), ("squares/2", 1), ("reader", 1), ("last", 2)] {
            let node = run.node(id)?;
            assert_eq!(
                (node.state, node.attempts.len()),
                (NodeState::Succeeded, attempts),
                "{id}"
            );
        }
        run.apply()?;
        assert_eq!(
            fs::read(directory.path().join("files/out.txt"))?,
            b"written\n"
        );
    }
    Ok(())
}
