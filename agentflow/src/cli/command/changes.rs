//! `agentflow diff` and `apply`.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use clap::Args;
use serde_json::json;

use super::{Format, InStore, Selection};
use crate::cli::{
    Exit, Result,
    text::{Style, Text, print_data, print_json},
};

#[derive(Args)]
pub(super) struct Diff {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    format: Format,
}

impl Diff {
    pub(super) fn run(self) -> Result<Exit> {
        let run = self.selection.run()?;
        let diff = match &self.selection.node {
            Some(node) => run.node_diff(node)?,
            None => run.diff()?,
        };
        if self.format.json {
            print_json(&diff)?;
        } else {
            print_data(&diff.to_string(), coloured)?;
        }
        let may_be_applied = !self.format.json && !io::stdout().is_terminal();
        let reason = match diff.files.iter().find(|file| file.is_binary) {
            _ if diff.truncated => "it would pass 8 MiB".into(),
            Some(file) if may_be_applied => format!("{} is not text", file.path),
            _ => return Ok(Exit::Success),
        };
        Err(format!(
            "the patch is incomplete, since {reason}; `agentflow apply` writes every change"
        )
        .into())
    }
}

fn coloured(patch: &str) -> Text {
    let mut text = Text::new();
    let mut in_hunk = false;
    for line in patch.lines() {
        in_hunk = line.starts_with('@') || in_hunk && !line.starts_with("diff ");
        let style = match line.chars().next() {
            _ if !in_hunk => Style::Bold,
            Some('@') => Style::Busy,
            Some('+') => Style::Good,
            Some('-') => Style::Bad,
            _ => Style::Plain,
        };
        text.line(style, line);
    }
    text
}

#[derive(Args)]
pub(super) struct Apply {
    /// The run's name
    run: String,
    /// Take the workspace as this node left it, not as the run did
    node: Option<String>,
    /// Write into this directory instead. A new one gets the whole workspace
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    #[command(flatten)]
    store: InStore,
    #[command(flatten)]
    format: Format,
}

impl Apply {
    pub(super) fn run(self) -> Result<Exit> {
        let run = self.store.run(Some(&self.run))?;
        let directory = self
            .to
            .as_ref()
            .or(run.record().workspace.directory.as_ref());
        let directory = directory.ok_or_else(|| {
            format!(
                "the run `{}` started from no directory; name one with --to",
                self.run
            )
        })?;
        match self.node.as_deref() {
            node if self.to.is_some() && !directory.exists() => run.export(node, directory)?,
            node => run.apply_with(node, Some(directory))?,
        }
        let directory = directory.to_string_lossy();
        if self.format.json {
            print_json(&json!({ "run": self.run, "node": self.node, "directory": directory }))?;
        } else {
            Text::new()
                .line(
                    Style::Plain,
                    format_args!("applied {} to {directory}", self.run),
                )
                .print()?;
        }
        Ok(Exit::Success)
    }
}
