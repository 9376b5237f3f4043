//! Gives the same tasks to several backends, and grades their programs on cases that they never see.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use agentflow::prelude::*;
use agentflow_examples::setup::{Setup, exit, printable};
use clap::Parser;

#[actor(
    id = "example.solver",
    version = "1",
    requires(read_write),
    artifact(name = "solution", path = "solution.py"),
    instructions = "Write solution.py, a Python program that reads standard input and {task}."
)]
struct Solver {
    task: String,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    name: String,
    /// Completes the solver's instructions.
    statement: String,
    cases: Vec<Case>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    input: String,
    output: String,
}

/// The grader. What the agent says of its work, and how it exits, count for nothing.
fn passed(cases: &[Case], answers: &[Result<CommandOutput, NodeFailure>]) -> usize {
    let is_right = |(case, answer): &(&Case, &Result<CommandOutput, NodeFailure>)| {
        answer
            .as_ref()
            .is_ok_and(|answer| answer.stdout.trim_end() == case.output.trim_end())
    };
    cases.iter().zip(answers).filter(is_right).count()
}

/// Runs each task on each profile, and prints how many of its cases the solution passes.
#[derive(Parser)]
struct Arguments {
    /// The tasks, such as examples/tasks.json.
    tasks: PathBuf,
    /// A profile to evaluate. Repeat it for each backend or model.
    #[arg(long = "profile", required = true)]
    profiles: Vec<PathBuf>,
    #[command(flatten)]
    setup: Setup,
}

fn read_tasks(path: &Path) -> Result<Vec<Task>, BoxError> {
    Ok(serde_json::from_str(
        std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'),
    )?)
}

async fn evaluate(
    Arguments {
        tasks,
        profiles,
        setup,
    }: Arguments,
) -> Result<(), BoxError> {
    let tasks = read_tasks(&tasks).map_err(|error| format!("{}: {error}", tasks.display()))?;
    let profiles = profiles
        .iter()
        .map(AgentProfile::load)
        .collect::<Result<Vec<_>, _>>()?;

    let evaluation = graph!("evaluate", target = setup.docker(), concurrency = 4, {
        #[node(unroll, profile = profile)]
        let scores = for profile in &profiles {
            // An agent that fails has no score. That is not the same as a score of zero.
            #[node(fallible)]
            for task in &tasks {
                let solve = Solver {
                    task: task.statement,
                };

                #[node(after(solve), fallible, target = setup.docker().network(Network::None))]
                let answers = for case in task.cases {
                    Command::new("python3")
                        .arg("solution.py")
                        .stdin(case.input)
                        .timeout(Duration::from_secs(30))
                };

                // Each solver has its own solution.py, so their workspaces must not be merged.
                #[node(workspace())]
                let score = async { passed(&task.cases, answers) };

                score
            }
        };
        scores
    })?;

    let scores = setup.run(&evaluation).await?.output()?;
    for (profile, scores) in profiles.iter().zip(scores) {
        for (task, score) in tasks.iter().zip(scores) {
            let score = match score {
                Ok(passed) => format!("{passed}/{}", task.cases.len()),
                Err(failure) => format!("no score: {failure}"),
            };
            println!(
                "{}",
                printable(format!("{}\t{}\t{score}", profile.spec().name, task.name))
            );
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    exit(evaluate(Arguments::parse()).await)
}
