//! The standard front for a user's program.

mod board;
mod plan;
mod progress;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use serde::Serialize;

use self::progress::Progress;
use super::{
    Exit, Result, conclude, explain, is_closed_pipe, report,
    text::{Style, Text, print_data, print_json},
    words,
};
use crate::{
    Graph, Problems, ResilientOrchestrator, RunError,
    graph::Data,
    store::{Json, NodeRecord, NodeState, RunRecord, RunStatus, StoreError, StoredRun},
};

pub(super) const DEFAULT_STORE: &str = ".agentflow";

/// Reads the [`Options`] from the command line, runs the graph and returns the exit code.
///
/// Progress goes to standard error, and the graph's output to standard output.
///
/// | Code | Meaning |
/// |---|---|
/// | 0 | The run succeeded, or the plan was shown |
/// | 1 | A node failed, or a budget ran out |
/// | 2 | Nothing was started: bad arguments, a problem in preflight, or a run that is going |
/// | 70 | An error or a panic on the host |
/// | 130 | The run was cancelled |
pub async fn run<T: Data>(graph: &Graph<T>) -> ExitCode {
    #[derive(Parser)]
    #[command(about = "Runs a workflow of coding agents", long_about = None)]
    struct Program {
        #[command(flatten)]
        options: Options,
    }
    Program::parse().options.run(graph).await
}

/// The options of the standard front, for a program that has arguments of its own.
///
/// ```no_run
/// use agentflow::{cli::Options, prelude::*};
/// use clap::Parser;
///
/// #[derive(Parser)]
/// struct Arguments {
///     name: String,
///     #[command(flatten)]
///     options: Options,
/// }
///
/// # #[tokio::main] async fn main() -> Result<std::process::ExitCode, BoxError> {
/// let Arguments { name, options } = Arguments::parse();
/// let graph = graph!("greet", {
///     let greeting = async { format!("Hello, {name}.") };
///     greeting
/// })?;
/// Ok(options.run(&graph).await)
/// # }
/// ```
#[derive(Debug, Clone, clap::Args)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[non_exhaustive]
pub struct Options {
    /// Check the graph and show its nodes, prompts, config files and mounts. Start nothing.
    #[arg(long, conflicts_with = "run")]
    pub plan: bool,
    /// Start the run with this name, or continue it.
    #[arg(long, value_name = "NAME")]
    pub run: Option<String>,
    /// Print the result as JSON.
    #[arg(long)]
    pub json: bool,
    /// Show no progress.
    #[arg(long, short)]
    pub quiet: bool,
    /// The directory that holds the runs.
    #[arg(long, value_name = "DIR", env = "AGENTFLOW_STORE", default_value = DEFAULT_STORE)]
    pub store: PathBuf,
}

/// A run as `--json` prints it.
#[derive(Serialize)]
pub(super) struct Report<'a> {
    run: &'a RunRecord,
    output: Option<Json>,
    nodes: &'a [NodeRecord],
}

impl<'a> Report<'a> {
    pub(super) fn new(run: &'a StoredRun, nodes: &'a [NodeRecord]) -> Result<Self> {
        Ok(Self {
            run: run.record(),
            output: run.output_json()?,
            nodes,
        })
    }
}

/// What `--json` prints when there is no run to report.
#[derive(Serialize)]
struct Refusal<'a> {
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    problems: Option<&'a Problems>,
}

impl Options {
    /// Does what the options ask, as [`run`] does.
    pub async fn run<T: Data>(&self, graph: &Graph<T>) -> ExitCode {
        self.run_with(graph, |orchestrator| orchestrator).await
    }

    /// Like [`run`](Self::run), on an orchestrator that `configure` gives hooks, adapters or
    /// observers.
    pub async fn run_with<T: Data>(
        &self,
        graph: &Graph<T>,
        configure: impl FnOnce(ResilientOrchestrator) -> ResilientOrchestrator,
    ) -> ExitCode {
        if self.plan {
            return conclude(self.show_plan(graph, configure));
        }
        let (exit, shown) = match self.execute(graph, configure).await {
            Ok(run) => (exit_of(run.record()), self.show_result(&run)),
            Err(error) => (self.refuse(&error), Ok(())),
        };
        // A reader that has left doesn't change how the run ended.
        conclude(match shown {
            Err(error) if !is_closed_pipe(&error) => Err(error),
            _ => Ok(exit),
        })
    }

    fn show_plan<T>(
        &self,
        graph: &Graph<T>,
        configure: impl FnOnce(ResilientOrchestrator) -> ResilientOrchestrator,
    ) -> Result<Exit> {
        // A plan leaves nothing behind, not even an empty store.
        match configure(ResilientOrchestrator::temporary()?).preflight(graph) {
            Ok(plan) if self.json => print_json(&plan)?,
            Ok(plan) => plan::describe(&plan).print()?,
            Err(problems) => return Ok(self.refuse(&RunError::Preflight(problems))),
        }
        Ok(Exit::Success)
    }

    async fn execute<T: Data>(
        &self,
        graph: &Graph<T>,
        configure: impl FnOnce(ResilientOrchestrator) -> ResilientOrchestrator,
    ) -> Result<StoredRun, RunError> {
        let mut orchestrator = configure(ResilientOrchestrator::open(&self.store)?);
        let progress = (!self.quiet).then(Progress::start);
        if let Some(progress) = &progress {
            orchestrator = orchestrator.observe(progress.observer());
        }
        let run = match &self.run {
            Some(name) => orchestrator.run_named(name, graph).await?,
            None => orchestrator.run(graph).await?,
        };
        Ok(StoredRun::clone(&run))
    }

    fn refuse(&self, error: &RunError) -> Exit {
        report(error);
        if self.json {
            let problems = match error {
                RunError::Preflight(problems) => Some(problems),
                _ => None,
            };
            // The error has been reported already, and the exit code says the rest.
            _ = print_json(&Refusal {
                error: error.to_string(),
                problems,
            });
        }
        match error {
            RunError::Cancelled => Exit::Cancelled,
            RunError::Store(
                StoreError::Owned { .. } | StoreError::NameCase { .. } | StoreError::NotEmpty(_),
            ) => Exit::Refused,
            RunError::Store(_) => Exit::Exception,
            RunError::Name(_) | RunError::Preflight(_) => Exit::Refused,
        }
    }

    fn show_result(&self, run: &StoredRun) -> Result<()> {
        let has_succeeded = run.status() == RunStatus::Succeeded;
        if !self.quiet || !has_succeeded {
            let mut text = Text::new();
            if !has_succeeded || run.record().tally.nodes.contains_key(&NodeState::Failed) {
                text = explain::failures(run, &run.summaries_since(0)?.0, false)?;
            }
            text.end().append(explain::headline(run.record()));
            text.append(self.next_steps(run)).eprint();
        }
        if self.json {
            print_json(&Report::new(run, &run.nodes()?)?)?;
        } else if let Some(output) = run.output_json()? {
            let mut output = words::value(output.as_str());
            if !output.is_empty() && !output.ends_with('\n') {
                output.push('\n');
            }
            print_data(&output, |output| {
                Text::new().block(0, Style::Plain, output).clone()
            })?;
        }
        Ok(())
    }

    fn next_steps(&self, run: &StoredRun) -> Text {
        let command = |verb: &str| {
            let mut args = vec![verb.into(), run.name().to_string()];
            if self.store != Path::new(DEFAULT_STORE) {
                args.extend(["--store".into(), self.store.display().to_string()]);
            }
            words::command_line("agentflow", &args)
        };
        let mut text = Text::new();
        text.field("details", command("show"));
        let workspace = &run.record().workspace;
        if run.status() != RunStatus::Succeeded {
            text.field(
                "continue",
                format_args!("run this program with --run {}", run.name()),
            );
        } else if workspace.end != [workspace.start] {
            text.field("changes", command("diff"));
        }
        text
    }
}

fn exit_of(run: &RunRecord) -> Exit {
    let is_exception = run
        .failure
        .as_ref()
        .is_some_and(|end| end.failure.stage.is_some());
    match run.status {
        RunStatus::Succeeded => Exit::Success,
        RunStatus::Cancelled => Exit::Cancelled,
        _ if is_exception => Exit::Exception,
        _ => Exit::Failed,
    }
}
