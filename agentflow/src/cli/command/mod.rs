//! The `agentflow` command: one module for each subcommand, or each few small ones.

mod atif;
mod changes;
mod check;
mod doctor;
mod image;
mod logs;
mod new;
mod runs;
mod show;
mod ui;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{Args, CommandFactory, Parser, Subcommand};

use super::{Exit, Result, conclude, front::DEFAULT_STORE};
use crate::store::{AttemptRecord, NodeRecord, Store, StoredRun};

/// Typed workflows of coding agents, each in its own container.
#[derive(Parser)]
#[command(name = "agentflow", version)]
struct Agentflow {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a project with a small graph and its test
    New(new::New),
    /// Check profile files, with their skills and extensions
    Check(check::Check),
    /// Check the engine, the image and the agents' versions
    Doctor(doctor::Doctor),
    /// Work with the agent image
    #[command(subcommand)]
    Image(Image),
    /// List the runs, newest first
    Runs(runs::Runs),
    /// Show a run or one of its nodes, and why it failed
    Show(show::Show),
    /// Print what agents and commands said and did
    Logs(logs::Logs),
    /// Print what a run or a node changed, as a patch
    Diff(changes::Diff),
    /// Write a run's changes into the directory that it started from
    Apply(changes::Apply),
    /// Stop a run that is going
    Cancel(runs::Cancel),
    /// Delete runs that have ended
    Clean(runs::Clean),
    /// Write an agent's trace as an ATIF trajectory
    Export(atif::Export),
    /// Serve a page on which to watch and inspect the runs
    Ui(ui::Ui),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Image {
    /// Build the image that holds the agents
    Build(image::Build),
}

/// Runs the `agentflow` command on this process's arguments.
pub async fn main() -> ExitCode {
    conclude(match Agentflow::parse().command {
        Command::New(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Doctor(command) => command.run().await,
        Command::Image(Image::Build(command)) => command.run().await,
        Command::Runs(command) => command.run(),
        Command::Show(command) => command.run(),
        Command::Logs(command) => command.run().await,
        Command::Diff(command) => command.run(),
        Command::Apply(command) => command.run(),
        Command::Cancel(command) => command.run().await,
        Command::Clean(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Ui(command) => command.run().await,
        Command::Completions { shell } => completions(shell),
    })
}

fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The generator panics if it can't write, as when a pipe is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Agentflow::command(), "agentflow", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}

#[derive(Args)]
struct InStore {
    /// The directory that holds the runs
    #[arg(long, value_name = "DIR", env = "AGENTFLOW_STORE", default_value = DEFAULT_STORE)]
    store: PathBuf,
}

impl InStore {
    fn open(&self) -> Result<Store> {
        Ok(Store::open_existing(&self.store)?)
    }

    /// The run with this name, or else the newest.
    fn run(&self, name: Option<&str>) -> Result<StoredRun> {
        let store = self.open()?;
        let Some(name) = name else {
            let newest = store
                .runs()?
                .into_iter()
                .max_by_key(|run| run.record().started_ms);
            return Ok(newest.ok_or("the store has no runs yet")?);
        };
        store.run(name).map_err(|error| match error {
            crate::store::StoreError::NoRun(_) => {
                format!("{error}; `agentflow runs` lists them").into()
            }
            error => error.into(),
        })
    }
}

/// A run and perhaps one of its nodes.
#[derive(Args)]
struct Selection {
    /// The run's name [default: the last that started]
    run: Option<String>,
    /// A node's id, such as `draft` or `patch/2/tests`
    node: Option<String>,
    #[command(flatten)]
    store: InStore,
}

impl Selection {
    fn run(&self) -> Result<StoredRun> {
        self.store.run(self.run.as_deref())
    }
}

#[derive(Args)]
struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The attempt with this number, or else the one that the node's state comes from.
fn attempt(node: &NodeRecord, number: Option<u32>) -> Result<&AttemptRecord> {
    let found = match number {
        Some(number) => node
            .attempts
            .iter()
            .find(|attempt| attempt.number == number),
        None => node.attempt(),
    };
    let (id, count) = (&node.id, node.attempts.len());
    found.ok_or_else(|| format!("the node `{id}` has no such attempt; it has had {count}").into())
}

#[test]
fn the_arguments_are_consistent() {
    Agentflow::command().debug_assert();
}
