//! What the example programs share: where agents run, and where runs are stored.

use std::{path::PathBuf, process::ExitCode};

use agentflow::{
    graph::Data,
    lifecycle::{RunEvent, RunEventKind},
    prelude::*,
};

/// The options that every example takes.
#[derive(clap::Args)]
pub struct Setup {
    /// The image that agents and commands run in.
    #[arg(long, default_value = "agentflow-agents")]
    image: String,
    /// A key file, and the path by which a profile names it. Repeat it for several.
    #[arg(long = "secret", value_name = "FILE=PATH", value_parser = secret)]
    secrets: Vec<(PathBuf, String)>,
    /// Where the run is stored.
    #[arg(long, default_value = ".agentflow")]
    store: PathBuf,
    /// Names the run, so that the same command continues it.
    #[arg(long, value_name = "NAME")]
    run: Option<String>,
}

fn secret(argument: &str) -> Result<(PathBuf, String), &'static str> {
    let (file, path) = argument
        .rsplit_once('=')
        .ok_or("write it as provider.key=/run/secrets/provider")?;
    Ok((file.into(), path.into()))
}

impl Setup {
    /// The target, with the secrets.
    pub fn docker(&self) -> Docker {
        let docker = Docker::image(&self.image);
        self.secrets
            .iter()
            .fold(docker, |docker, (file, path)| docker.secret(file, path))
    }

    /// Runs `graph`, and reports each node that ends on standard error.
    pub async fn run<T: Data>(&self, graph: &Graph<T>) -> Result<Run<T>, BoxError> {
        let orchestrator = ResilientOrchestrator::open(&self.store)?.observe(report);
        Ok(match &self.run {
            Some(name) => orchestrator.run_named(name, graph).await?,
            None => orchestrator.run(graph).await?,
        })
    }
}

fn report(event: &RunEvent) {
    if let RunEventKind::Node(node) = &event.kind
        && node.kind.is_leaf()
        && !node.state.is_active()
    {
        eprintln!("{}: {}", node.id, node.state);
    }
}

/// `text` without the control characters by which an agent could drive a terminal.
pub fn printable(text: impl ToString) -> String {
    text.to_string().replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{fffd}",
    )
}

/// Prints a program's error, if it has one, and gives its exit code.
pub fn exit(outcome: Result<(), BoxError>) -> ExitCode {
    outcome.map_or_else(
        |error| {
            eprintln!("error: {}", printable(error));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
