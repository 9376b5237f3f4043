//! Kills, signals, full disks and damaged stores, with a separate process on the `Local` target.

use std::{fs, os::unix::process::ExitStatusExt, process::Command};

use agentflow::store::{Store, StoreError};
use agentflow_tests::{
    eventually,
    subject::{Subject, survives_kills, survives_signal},
};

const PROGRAM: &str = env!("CARGO_BIN_EXE_subject");

#[tokio::test]
async fn sigkill_at_any_moment_loses_no_finished_node() {
    survives_kills(PROGRAM, None, 200).await;
}

#[tokio::test]
async fn a_signal_stops_the_process_and_the_run_continues() {
    for signal in ["INT", "TERM", "KILL"] {
        survives_signal(PROGRAM, None, signal).await;
    }
}

#[tokio::test]
async fn a_second_ctrl_c_kills_at_once() {
    let subject = Subject::new(PROGRAM, "stuck", None);
    let mut child = subject.start_until("stuck").await;
    let mut sent = 0;
    let exit = eventually("it dies", async || {
        child.try_wait().unwrap().or_else(|| {
            Subject::signal(&child, "INT");
            sent += 1;
            None
        })
    });
    assert_eq!(exit.await.signal(), Some(2));
    assert!(sent >= 2);
}

#[test]
fn tasks_are_reused_by_the_same_program_only() {
    let subject = Subject::new(PROGRAM, "maze", None);
    let run = |program: &std::path::Path| {
        assert!(
            Command::new(program)
                .args(["maze", "local"])
                .arg(subject.path())
                .output()
                .unwrap()
                .status
                .success()
        );
        subject.diary().take()
    };
    assert_eq!(run(PROGRAM.as_ref()).len(), 38);

    // Written by another process, since one that this test forks could hold the file open.
    let rebuilt = subject.path().join("rebuilt");
    let script = format!("cp {PROGRAM} {0} && echo >> {0}", rebuilt.display());
    assert!(
        Command::new("sh")
            .args(["-c", &script])
            .status()
            .unwrap()
            .success()
    );
    let again = run(&rebuilt);
    assert!(
        again.len() == 32 && again.iter().all(|line| line.contains("/parts/")),
        "{again:?}"
    );
    assert_eq!(
        subject
            .run()
            .unwrap()
            .node("lanes/0/total/1/parts/0")
            .unwrap()
            .reason
            .unwrap(),
        "its executable changed"
    );
}

/// The store is on a 3 MiB file system of its own, which is then given more room.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_and_loses_no_finished_node() {
    for (graph, output, nodes) in [("records", "6000000", 60), ("logs", "4000000", 1)] {
        let subject = Subject::new(PROGRAM, graph, None);
        let script = r#"
            mkdir "$3/store" && mount -t tmpfs -o size=3m tmpfs "$3/store" || exit
            "$0" "$@"
            mount -o remount,size=64m "$3/store"
            "$0" "$@""#;
        let mut unshare = Command::new("unshare");
        unshare.args([
            "--user",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            script,
            PROGRAM,
            graph,
            "local",
        ]);
        let ended = unshare.arg(subject.path()).output().unwrap();
        let printed = String::from_utf8_lossy(&ended.stdout);
        let [full, continued] = Vec::from_iter(printed.lines())[..] else {
            panic!("{ended:?}")
        };
        assert!(full.contains("disk full: "), "{full}");
        assert_eq!(continued, output);
        assert_eq!(
            subject.diary().lines().len(),
            nodes,
            "{:?}",
            subject.diary().lines()
        );
    }
}

#[test]
fn a_corrupt_or_newer_store_is_named_and_left_alone() {
    let subject = Subject::new(PROGRAM, "maze", None);
    Subject::printed(subject.start());
    let (root, file) = (
        subject.path().join("store"),
        subject.path().join("store/store.sqlite"),
    );
    // Closing the last connection moves the log into the file.
    drop(Store::open(&root).unwrap());
    let sound = fs::read(&file).unwrap();
    let damaged = |range: std::ops::Range<usize>, byte| {
        let mut bytes = sound.clone();
        bytes[range].fill(byte);
        bytes
    };
    let record = sound
        .windows(8)
        .position(|window| window == br#"{"name":"#)
        .unwrap();
    for (bytes, expected) in [
        (
            damaged(63..64, 99),
            "has format 99, and this release reads up to 1; upgrade agentflow",
        ),
        (damaged(0..16, b'x'), "is corrupt (file is not a database)"),
        (
            damaged(4096..sound.len(), 0xaa),
            "is corrupt (database disk image is malformed)",
        ),
        (sound[..sound.len() / 2].to_vec(), "is corrupt"),
        (damaged(record..record + 1, b'?'), "is corrupt"),
    ] {
        fs::write(&file, &bytes).unwrap();
        let printed = Subject::printed(subject.start());
        assert!(printed.contains(expected), "{printed}");
        assert!(fs::read(&file).unwrap() == bytes, "the store was changed");
    }
    assert!(matches!(
        Store::open_existing(subject.path()),
        Err(StoreError::NoStore(_))
    ));
}
