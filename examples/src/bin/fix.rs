//! Has an agent implement a change, and sends it back to work until the real tests pass.

use std::{path::PathBuf, process::ExitCode};

use agentflow::prelude::*;
use agentflow_examples::setup::{Setup, exit, printable};
use clap::Parser;

#[actor(id = "example.coder", version = "1", requires(read_write))]
struct Coder {
    goal: String,
    /// The end of what the tests printed after the last attempt, if there was one.
    failures: Option<String>,
}

impl Instructions for Coder {
    fn instructions(&self) -> InstructionBundle {
        let task = format!(
            "{}\n\nDo not weaken the tests. End with a summary of your change.",
            self.goal
        );
        InstructionBundle::new(match &self.failures {
            None => task,
            Some(failures) => {
                format!("{task}\n\nThe work so far is in place, but the tests fail:\n\n{failures}")
            }
        })
    }
}

/// The last few thousand bytes of each stream, which is where test runners sum up.
fn ending(tests: &CommandOutput) -> String {
    let ending =
        |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(4000))..].to_owned();
    ending(&tests.stdout) + &ending(&tests.stderr)
}

/// Implements a change, runs the tests, and repeats until they pass. Prints the patch.
#[derive(Parser)]
struct Arguments {
    /// The repository. It is changed only with --apply.
    repository: PathBuf,
    /// What to implement.
    goal: String,
    /// The command that runs the tests, after `--`. The image must have it.
    #[arg(last = true, required = true)]
    test: Vec<String>,
    /// The coder's profile.
    #[arg(long)]
    profile: PathBuf,
    /// How many attempts the coder gets.
    #[arg(long, default_value_t = 5)]
    rounds: u32,
    /// Writes the change into the repository once the tests pass.
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    setup: Setup,
}

async fn fix(arguments: Arguments) -> Result<(), BoxError> {
    let Arguments {
        repository,
        goal,
        test,
        profile,
        rounds,
        apply,
        setup,
    } = arguments;
    let profile = AgentProfile::load(profile)?;

    let fix = graph!(
        "fix",
        profile = &profile,
        target = setup.docker(),
        workspace = repository,
        {
            let mut failures = None;
            #[node(max_rounds = rounds)]
            let summary = loop {
                let attempt = Coder { goal, failures };

                // This runs what the agent wrote, in a container that has none of the profile's secrets.
                #[node(after(attempt))]
                let tests = Command::new(&test[0]).args(&test[1..]).allow_failure();

                if tests.success() {
                    break attempt;
                }
                failures = Some(ending(&tests));
            };
            summary
        }
    )?;

    let run = setup.run(&fix).await?;
    println!("{}\n", printable(run.output()?));
    print!("{}", printable(run.diff()?));
    if apply {
        run.apply()?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    exit(fix(Arguments::parse()).await)
}
