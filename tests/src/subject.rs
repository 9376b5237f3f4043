//! Drives the `subject` program from outside, and the tests that are the same on every target.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Instant,
};

use agentflow::store::{NodeState, RunStatus, Store, StoreError, StoredRun};
use tempfile::TempDir;

use crate::{Diary, eventually};

/// One run of one of the program's graphs, over any number of starts.
pub struct Subject {
    program: &'static str,
    graph: &'static str,
    engine: Option<String>,
    directory: TempDir,
}

impl Subject {
    /// Runs `graph` in containers of this `engine`, or else on the `Local` target.
    pub fn new(program: &'static str, graph: &'static str, engine: Option<&str>) -> Self {
        Self {
            program,
            graph,
            engine: engine.map(Into::into),
            directory: tempfile::tempdir().unwrap(),
        }
    }

    /// The directory that holds the store, the diary and the scratch space.
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// What the nodes wrote as they started.
    pub fn diary(&self) -> Diary {
        Diary(self.path().join("diary"))
    }

    /// Starts or continues the run.
    pub fn start(&self) -> Child {
        let mut command = Command::new(self.program);
        command
            .args([
                self.graph,
                if self.engine.is_some() {
                    "docker"
                } else {
                    "local"
                },
            ])
            .arg(self.path());
        command.envs(self.engine.iter().map(|host| ("DOCKER_HOST", host)));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Starts the run and waits until a node has written `line`.
    pub async fn start_until(&self, line: &str) -> Child {
        let child = self.start();
        eventually(line, async || {
            self.diary()
                .lines()
                .iter()
                .any(|written| written == line)
                .then_some(())
        })
        .await;
        child
    }

    /// Waits for a start to end, and returns what it printed.
    pub fn printed(child: Child) -> String {
        String::from_utf8(child.wait_with_output().unwrap().stdout)
            .unwrap()
            .trim_end()
            .into()
    }

    /// Sends a start a signal, by name.
    pub fn signal(child: &Child, signal: &str) {
        let kill = format!("kill -s {signal} {}", child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    /// The run, once it is in the store.
    pub fn run(&self) -> Option<StoredRun> {
        match Store::open_existing(self.path().join("store")).and_then(|store| store.run("run")) {
            Err(StoreError::NoStore(_) | StoreError::NoRun(_)) => None,
            run => Some(run.unwrap()),
        }
    }

    /// The nodes that the store shows as finished.
    pub fn finished(&self) -> BTreeSet<String> {
        let nodes = self.run().into_iter().flat_map(|run| run.nodes().unwrap());
        let has_ended = |state| matches!(state, NodeState::Succeeded | NodeState::Failed);
        nodes
            .filter(|node| has_ended(node.state))
            .map(|node| node.id.to_string())
            .collect()
    }

    /// The command lines of the run's processes, those in containers included.
    pub fn processes(&self) -> Vec<String> {
        let listing = Command::new("ps")
            .args(["-A", "-ww", "-o", "args="])
            .output()
            .unwrap()
            .stdout;
        let own = self.path().to_str().unwrap();
        String::from_utf8_lossy(&listing)
            .lines()
            .filter(|line| line.contains(own))
            .map(Into::into)
            .collect()
    }

    /// Waits until none of the run's processes is left.
    pub async fn await_quiet(&self) {
        eventually("the run's processes end", async || {
            self.processes().is_empty().then_some(())
        })
        .await;
    }

    /// The scratch directories and owner files that are left.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        let entries = ["scratch", "store/owners"]
            .map(|directory| fs::read_dir(self.path().join(directory)).unwrap());
        entries
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path())
            .collect()
    }
}

/// Kills the `maze` graph with SIGKILL at random moments and continues it, until it has been killed
/// `AGENTFLOW_KILLS` times, or `default_kills`.
pub async fn survives_kills(program: &'static str, engine: Option<&str>, default_kills: u32) {
    let wanted =
        std::env::var("AGENTFLOW_KILLS").map_or(default_kills, |kills| kills.parse().unwrap());
    let (uninterrupted, began) = (Subject::new(program, "maze", engine), Instant::now());
    assert_eq!(Subject::printed(uninterrupted.start()), MAZE);
    let mut span = began.elapsed() / 2;

    let mut rng = fastrand::Rng::with_seed(5);
    let (mut kills, mut runs, mut repeated) = (0, 0, 0);
    while kills < wanted {
        let subject = Subject::new(program, "maze", engine);
        let (mut finished, mut started) = (BTreeSet::new(), BTreeSet::new());
        let mut seen = 0;
        for start in 1.. {
            let mut child = subject.start();
            // Later starts get longer, so that the run ends however loaded the machine becomes.
            tokio::time::sleep(span.mul_f64(rng.f64() * (1.0 + f64::from(start) / 10.0))).await;
            child.kill().unwrap();
            let exit = child.wait_with_output().unwrap();

            let (lines, now_finished) = (subject.diary().lines(), subject.finished());
            for line in &lines[seen..] {
                let (node, needed) = line.split_once(' ').unwrap_or((line, ""));
                assert!(
                    !finished.contains(node),
                    "`{node}` had finished, and ran again"
                );
                assert!(
                    needed.is_empty() || now_finished.contains(needed),
                    "`{node}` started, yet `{needed}` is lost"
                );
                repeated += u32::from(!started.insert(node.to_owned()));
            }
            seen = lines.len();
            finished.extend(now_finished);
            if exit.status.code().is_some() {
                assert_eq!(String::from_utf8_lossy(&exit.stdout).trim_end(), MAZE);
                if start == 1 {
                    span /= 2;
                }
                break;
            }
            kills += 1;
            // A child that was being started shares the owner's lock until its `exec`.
            let status = eventually("the lock is released", async || {
                Some(subject.run().map(|run| run.status()))
                    .filter(|&status| status != Some(RunStatus::Running))
            });
            match status.await {
                None | Some(RunStatus::Interrupted) => {}
                // It was killed after it had ended, and a run that has ended retries what failed.
                Some(RunStatus::Succeeded) => {
                    finished.retain(|node: &String| !node.ends_with("/parts/5"))
                }
                Some(other) => panic!("a killed run is {other}"),
            }
        }
        subject.await_quiet().await;
        assert_eq!(subject.leftovers(), [] as [PathBuf; 0]);
        runs += 1;
    }
    println!(
        "{kills} kills in {runs} runs; {repeated} unfinished nodes started again, and no finished one"
    );
}

/// The output of the `maze` graph.
const MAZE: &str = r#"[[46,46],"plan\n1\n2\n1\n2\n300000\n"]"#;

/// Ends the `wait` graph with a signal. Its process stops with no help, and the run then continues.
pub async fn survives_signal(program: &'static str, engine: Option<&str>, signal: &str) {
    let subject = Subject::new(program, "wait", engine);
    let child = subject.start_until("second").await;
    assert!(
        Subject::printed(subject.start()).starts_with("the run `run` is already going, in process")
    );
    assert_eq!(subject.run().unwrap().status(), RunStatus::Running);

    Subject::signal(&child, signal);
    let printed = Subject::printed(child);
    let run = subject.run().unwrap();
    let states = (run.status(), run.node("second").unwrap().state);
    if signal == "KILL" {
        assert_eq!(states, (RunStatus::Interrupted, NodeState::Interrupted));
        subject.await_quiet().await;
    } else {
        assert_eq!(states, (RunStatus::Cancelled, NodeState::Cancelled));
        assert!(
            printed.starts_with("the run ended early: cancelled"),
            "{printed}"
        );
        assert_eq!(subject.processes(), [""; 0]);
    }

    fs::write(subject.path().join("go"), "").unwrap();
    assert_eq!(Subject::printed(subject.start()), r#""kept\n""#);
    assert_eq!(subject.diary().lines(), ["first", "second", "second"]);
    assert_eq!(subject.leftovers(), [] as [PathBuf; 0]);
}
