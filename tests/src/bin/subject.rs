//! A program for tests to kill, signal and starve: `subject GRAPH TARGET DIRECTORY`.
//!
//! It continues the run `run` in `DIRECTORY/store`, and prints the output as JSON or the failure.
//! Each node first writes its id, and that of a node which it needs, to `DIRECTORY/diary`.

use std::{path::Path, process::ExitCode};

use agentflow::{graph::Data, prelude::*, target::Target};
use agentflow_tests::{Diary, Shell};

#[tokio::main]
async fn main() -> ExitCode {
    let [_, graph, target, directory] = &Vec::from_iter(std::env::args())[..] else {
        panic!("usage: subject GRAPH TARGET DIRECTORY")
    };
    let target = match target.as_str() {
        "docker" => Docker::image("agentflow-busybox")
            .mount(Mount::read_write(directory, directory))
            .into(),
        "kubernetes" => Kubernetes::image("agentflow-busybox").into(),
        _ => Local::new().into(),
    };
    let directory = Path::new(directory);
    let diary = Diary(directory.join("diary"));
    let ended = match graph.as_str() {
        "maze" => run(directory, maze(diary, &target)).await,
        "hello" => run(directory, hello(&target)).await,
        "wait" => run(directory, wait(diary, &target, directory)).await,
        "stuck" => run(directory, stuck(diary)).await,
        "records" => run(directory, records(diary)).await,
        "logs" => run(directory, logs(diary, &target)).await,
        other => panic!("no graph is named {other}"),
    };
    println!(
        "{}",
        ended
            .as_ref()
            .map_or_else(ToString::to_string, Clone::clone)
    );
    ExitCode::from(u8::from(ended.is_err()))
}

async fn run<T: Data>(
    directory: &Path,
    graph: Result<Graph<T>, BoxError>,
) -> Result<String, BoxError> {
    let orchestrator = ResilientOrchestrator::open(directory.join("store"))?
        .adapters(Shell::adapters())
        .scratch_dir(directory.join("scratch"));
    Ok(serde_json::to_string(
        &orchestrator.run_named("run", &graph?).await?.output()?,
    )?)
}

fn sh(script: String) -> Command {
    Command::new("sh").arg("-c").arg(script)
}

fn hello(target: &Target) -> Result<Graph<String>, BoxError> {
    Ok(graph!("hello", target = target, {
        let hello = sh("echo hello".into());
        hello.stdout.clone()
    })?)
}

/// Loops in a fan-out and a fan-out in each loop, with agents, commands, tasks and a caught failure.
/// Its output holds every file that the nodes wrote.
fn maze(diary: Diary, target: &Target) -> Result<Graph<impl Data + use<>>, BoxError> {
    let profile = Shell::profile("sh").build()?;
    Ok(graph!(
        "maze",
        profile = &profile,
        target = target,
        concurrency = 4,
        {
            let plan = Shell::new(format!(
                "{}; echo plan > out.txt; seq 300000 > large; echo answer 2",
                diary.command("plan")
            ));
            let lanes = for lane in 0..*plan {
                let mut round = 1;
                #[node(max_rounds = 3)]
                let total = loop {
                    let work = Shell::new(format!(
                        "{}; echo {round} >> lane-{lane}; echo answer $(wc -l < lane-{lane})",
                        diary.command(format_args!("lanes/{lane}/total/{round}/work plan")),
                    ));
                    #[node(fallible)]
                    let parts = for part in 0..8 {
                        async {
                            diary.note(format_args!("lanes/{lane}/total/{round}/parts/{part} lanes/{lane}/total/{round}/work"));
                            tokio::time::sleep(std::time::Duration::from_millis(3)).await;
                            if part == 5 {
                                Err("the sixth part always fails")?;
                            }
                            work * part
                        }
                    };
                    if work == 2 {
                        break parts.into_iter().flatten().sum::<u32>();
                    }
                    round += 1;
                };
                total
            };
            #[node(after(lanes))]
            let files = sh(format!(
                "{}; cat out.txt lane-*; tail -n 1 large",
                diary.command("files lanes/1/total/2/work")
            ));
            (lanes, files.stdout)
        }
    )?)
}

/// One node that finishes, and one that ignores SIGTERM and waits for the file `go`.
fn wait(diary: Diary, target: &Target, directory: &Path) -> Result<Graph<String>, BoxError> {
    let go = directory.join("go");
    Ok(graph!("wait", target = target, {
        let first = sh(format!("{}; echo kept > file", diary.command("first")));
        #[node(after(first))]
        // `timeout` leaves its process group for one of its own.
        let second = Command::new("timeout")
            .args(["600", "sh", "-c"])
            .arg(format!(
                "trap '' TERM; {}; until [ -e {} ]; do sleep 0.1; done; cat file",
                diary.command("second"),
                go.display()
            ));
        second.stdout
    })?)
}

/// A task that blocks its thread, which no cancellation can end.
fn stuck(diary: Diary) -> Result<Graph<()>, BoxError> {
    Ok(graph!("stuck", {
        let stuck = async {
            diary.note("stuck");
            std::thread::sleep(std::time::Duration::from_secs(600));
        };
        stuck
    })?)
}

/// Fills the store's disk with outputs.
fn records(diary: Diary) -> Result<Graph<usize>, BoxError> {
    Ok(graph!("records", concurrency = 1, {
        let pages = for page in 0..60 {
            async {
                diary.note(format_args!("pages/{page}"));
                "x".repeat(100_000)
            }
        };
        pages.concat().len()
    })?)
}

/// Fills the store's disk with a log.
fn logs(diary: Diary, target: &Target) -> Result<Graph<usize>, BoxError> {
    Ok(graph!("logs", target = target, {
        let quiet = sh(diary.command("quiet"));
        #[node(after(quiet))]
        let loud = sh("head -c 4000000 /dev/zero | tr '\\0' x".into());
        loud.stdout.len()
    })?)
}
