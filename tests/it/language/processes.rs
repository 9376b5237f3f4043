//! Commands on the `Local` target, and the workspace that flows through each kind of node.

use std::fs;

use agentflow::{prelude::*, trace::FailureClass};

use super::{Bench, output};

fn sh(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

#[tokio::test]
async fn a_command_reads_edges_and_fails_unless_failure_is_allowed() {
    let (echoed, allowed, failed) = output(graph!("commands", target = Local::new(), {
        let text = async { "$HOME; *".to_owned() };
        let echoed = Command::new("printf").arg("%s").arg(text);
        let allowed = sh("echo oops >&2; exit 3").allow_failure();
        #[node(fallible)]
        let failed = sh("exit 4");
        (echoed.stdout, allowed, failed)
    }))
    .await;
    assert_eq!(echoed, "$HOME; *");
    assert_eq!((allowed.exit_code, allowed.stderr.as_str()), (3, "oops\n"));
    assert_eq!(failed.unwrap_err().exit_code, Some(4));
}

#[tokio::test]
async fn a_workspace_flows_through_every_kind_of_node() {
    let start = tempfile::tempdir().unwrap();
    fs::write(start.path().join("log"), "start\n").unwrap();
    let local = Local::new();
    let inner = graph!("inner", target = &local, { sh("echo graph >> log") }).unwrap();
    let graph = graph!("flow", target = &local, workspace = start.path(), {
        #[node(max_rounds = 3)]
        let rounds = loop {
            let lines = sh("echo round >> log; wc -l < log");
            if lines.stdout.trim() == "3" {
                break 2;
            }
        };
        let count = async { *rounds };
        let each = for n in 0..*count {
            sh(&format!("echo item{n} > item{n}"))
        };
        let taken = if each.len() == 2 {
            sh("echo if >> log")
        };
        let passed = if taken.is_none() {
            sh("echo never >> log")
        };
        #[node(after(passed))]
        let nested = inner;
        #[node(after(nested))]
        let last = sh("cat log item*");
        let unrelated = sh("cat *");
        (last.stdout, unrelated.stdout)
    });
    let all = "start\nround\nround\nif\ngraph\nitem0\nitem1\n";
    assert_eq!(output(graph).await, (all.into(), "start\n".into()));
    assert_eq!(
        fs::read_to_string(start.path().join("log")).unwrap(),
        "start\n"
    );
}

#[tokio::test]
async fn parents_merge_three_ways() {
    let graph = graph!("merge", target = Local::new(), {
        let base = sh("seq 7 > list");
        #[node(after(base))]
        let top = sh("(echo top; cat list) > new && mv new list");
        #[node(after(base))]
        let bottom = sh("echo bottom >> list");
        #[node(after(top, bottom))]
        let merged = sh("xargs < list");
        merged.stdout
    });
    assert_eq!(output(graph).await, "top 1 2 3 4 5 6 7 bottom\n");
}

#[tokio::test]
async fn a_conflict_names_the_file_and_a_judge_picks_a_workspace() {
    let bench = Bench::new();
    let run = bench
        .run(graph!("judge", target = Local::new(), {
            let first = sh("echo one > answer.txt");
            let second = sh("echo two > answer.txt");
            #[node(after(first, second), fallible)]
            let both = sh("cat answer.txt");
            #[node(after(first, second), workspace())]
            let judge = sh("ls");
            #[node(after(judge))]
            let winner = if judge.stdout.is_empty() {
                #[node(workspace(second))]
                sh("cat answer.txt")
            };
            (both, winner)
        }))
        .await;
    let (both, winner) = run.output().unwrap();
    let conflict = both.unwrap_err();
    assert_eq!(conflict.class, FailureClass::Conflict);
    assert!(conflict.message.contains("answer.txt"), "{conflict}");
    assert_eq!(winner.unwrap().stdout, "two\n");
}
