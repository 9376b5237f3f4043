//! The commands, on a run that is going.

use std::{
    io::{BufRead, BufReader, Lines},
    process::{Child, ChildStdout, Stdio},
};

use agentflow_tests::Project;

use super::project;

/// Kills its process when a test fails early.
pub(super) struct Running(pub(super) Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Starts the graph that waits for a gate, and follows its logs up to that point.
fn at_the_gate(project: &Project) -> (Running, Running, Lines<BufReader<ChildStdout>>) {
    let mut program = project.command("gate --run one");
    let mut program = Running(
        program
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut progress = BufReader::new(program.0.stderr.as_mut().unwrap()).lines();
    assert_eq!(progress.next().unwrap().unwrap(), "run one started");

    let mut logs = project.command("agentflow logs one wait --follow");
    let mut logs = Running(logs.stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(logs.0.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), " stdout | before");
    (program, logs, lines)
}

#[test]
fn logs_follow_a_node_to_its_end() {
    let project = project();
    let (mut program, mut logs, lines) = at_the_gate(&project);
    project
        .run("agentflow show one", 0)
        .says(&["run one running", "wait command running"]);
    project.run("gate --run one", 2).says(&["already going"]);
    project
        .run("agentflow clean one", 1)
        .says(&["already going"]);
    project
        .run("agentflow clean --all", 0)
        .says(&["no run to delete"]);

    project.write("gate", "");
    assert_eq!(
        Vec::from_iter(lines.map(Result::unwrap)),
        [" stdout | after"]
    );
    assert!(logs.0.wait().unwrap().success() && program.0.wait().unwrap().success());
}

#[test]
fn cancel_stops_a_run_in_another_process() {
    let project = project();
    let (mut program, mut logs, _lines) = at_the_gate(&project);
    assert_eq!(
        project.run("agentflow cancel one --json", 0).json()["status"],
        "cancelled"
    );
    assert_eq!(program.0.wait().unwrap().code(), Some(130));
    assert!(logs.0.wait().unwrap().success());
}

#[test]
fn following_ends_when_the_program_is_killed() {
    let project = project();
    let (program, mut logs, _lines) = at_the_gate(&project);
    drop(program);
    assert!(logs.0.wait().unwrap().success());
    project
        .run("agentflow show one wait", 0)
        .says(&["wait interrupted"]);
}
