//! `agentflow show`.

use clap::Args;

use super::{Format, Selection};
use crate::{
    cli::{
        Exit, Result, explain,
        front::Report,
        text::{Style, Text, print_json},
        words,
    },
    graph::NodeKind,
    store::{AttemptRecord, NodeRecord, NodeState, StoredRun},
    workspace::ChangeKind,
};

/// The most rows of a list, and lines of a value, that are shown without `--all`.
const MOST: usize = 40;

#[derive(Args)]
pub(super) struct Show {
    #[command(flatten)]
    selection: Selection,
    /// Leave out nothing of long lists and values
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    format: Format,
}

impl Show {
    pub(super) fn run(self) -> Result<Exit> {
        let run = self.selection.run()?;
        match (&self.selection.node, self.format.json) {
            (Some(node), true) => print_json(&run.node(node)?)?,
            (Some(node), false) => self.node(&run, &run.node(node)?)?.print()?,
            (None, true) => print_json(&Report::new(&run, &run.nodes()?)?)?,
            (None, false) => self.overview(&run)?.print()?,
        }
        Ok(Exit::Success)
    }

    fn overview(&self, run: &StoredRun) -> Result<Text> {
        let (record, nodes) = (run.record(), run.summaries_since(0)?.0);
        let mut text = explain::headline(record);
        text.field("graph", &record.graph)
            .field("started", words::local_time(record.started_ms));
        if let Some(directory) = &record.workspace.directory {
            text.field("workspace", directory.display());
        }

        let mut listed = Vec::from_iter(
            nodes
                .iter()
                .filter(|node| node.kind != NodeKind::Step)
                .enumerate(),
        );
        let count = listed.len();
        if !self.all {
            listed.sort_by_key(|(_, node)| urgency(node));
            listed.truncate(MOST);
            listed.sort_by_key(|(order, _)| *order);
        }
        text.end()
            .table(listed.iter().map(|(_, node)| row(node)).collect());
        if let hidden @ 1.. = count - listed.len() {
            text.line(
                Style::Dim,
                format_args!("and {hidden} more nodes; --all lists them"),
            );
        }
        text.append(explain::failures(run, &nodes, self.all)?);
        if let Some(output) = run.output_json()? {
            let output = self.shorten(&words::value(output.as_str()));
            text.end()
                .line(Style::Bold, "output")
                .block(2, Style::Plain, &output);
        }
        Ok(text)
    }

    fn node(&self, run: &StoredRun, node: &NodeRecord) -> Result<Text> {
        let mut text = Text::of(Style::Bold, &node.id);
        text.put(Style::Plain, " ").append(words::state(node.state));
        let is_partial = node.attempts.iter().any(|attempt| attempt.usage_is_partial);
        let spending = words::spending(node.usage(), is_partial);
        let figures = words::list([node.kind.to_string(), words::node_time(node), spending]);
        text.line(Style::Dim, format_args!("  {figures}"));
        text.append(explain::failure(run, node)?);
        if let Some(reason) = &node.reason {
            text.field("reason", reason);
        }
        if let Some(actor) = &node.actor {
            text.field(
                "actor",
                format_args!("{}, version {}", actor.spec.id, actor.spec.version),
            );
            let parts = [
                actor.backend.to_string(),
                actor.model.clone().unwrap_or_default(),
            ];
            text.field(
                "profile",
                format_args!("{}: {}", actor.profile, words::list(parts)),
            );
        }
        if let Some(binding) = &node.binding {
            text.field(
                "input",
                self.shorten(&words::value(&binding.input.to_string())),
            );
            text.field("prompt", self.shorten(binding.bundle.text()));
        }
        if let Some(command) = &node.command {
            text.field(
                "command",
                words::command_line(&command.program, &command.args),
            );
        }
        if let Some(items) = &node.items {
            text.field("items", items.len());
        }
        if let Some(output) = &node.output {
            text.field("output", self.shorten(&words::value(output.as_str())));
        }
        for attempt in &node.attempts {
            text.field(
                &format!("attempt {}", attempt.number),
                outcome(node, attempt),
            );
        }
        if let Some(attempt) = node.attempt() {
            self.results(&mut text, run, node, attempt)?;
        }
        Ok(text)
    }

    fn results(
        &self,
        text: &mut Text,
        run: &StoredRun,
        node: &NodeRecord,
        attempt: &AttemptRecord,
    ) -> Result<()> {
        let files = run.files(&node.id, attempt.number);
        for artifact in &attempt.artifacts {
            let place = match artifact.file {
                Some(file) => format!(
                    "{} ({} bytes)",
                    files.artifact(&artifact.path).display(),
                    file.size
                ),
                None => format!("missing; {} was not written", artifact.path),
            };
            text.field("artifact", format_args!("{}: {place}", artifact.name));
        }
        if let Some(change) = attempt
            .workspace
            .filter(|change| change.before != change.after)
        {
            let changed = run
                .diff_of(change)?
                .files
                .into_iter()
                .map(|file| match file.kind {
                    ChangeKind::Added => format!("added {}", file.path),
                    ChangeKind::Modified => format!("modified {}", file.path),
                    ChangeKind::Deleted => format!("deleted {}", file.path),
                });
            text.field("changes", self.shorten(&Vec::from_iter(changed).join("\n")));
        }
        if files.path().exists() {
            text.field("files", files.path().display());
        }
        Ok(())
    }

    fn shorten(&self, text: &str) -> String {
        let lines = text.match_indices('\n').nth(MOST - 1).map(|(end, _)| end);
        let end = lines
            .unwrap_or(text.len())
            .min(text.floor_char_boundary(MOST * 200));
        match text[end..].trim_end().len() {
            left @ 1.. if !self.all => format!(
                "{}\n… and {left} more bytes; --all shows them",
                &text[..end]
            ),
            _ => text.into(),
        }
    }
}

/// What to keep first when not every node fits.
fn urgency(node: &NodeRecord) -> (bool, bool, bool) {
    let is_nested = node.id.as_str().contains('/');
    (
        is_nested,
        node.state != NodeState::Failed,
        node.state != NodeState::Running,
    )
}

fn row(node: &NodeRecord) -> [Text; 7] {
    let what = match &node.actor {
        Some(actor) => actor.backend.to_string(),
        None => node.kind.to_string(),
    };
    let note = match (&node.failure, &node.reason, node.attempts.len()) {
        (Some(failure), ..) => words::brief(&failure.to_string(), 60),
        (_, Some(reason), _) => words::brief(reason, 60),
        (_, _, attempts @ 2..) => format!("{attempts} attempts"),
        _ => String::new(),
    };
    [
        Text::of(Style::Bold, &node.id),
        Text::of(Style::Dim, what),
        words::state(node.state),
        Text::of(Style::Plain, words::node_time(node)),
        Text::of(Style::Plain, words::tokens(node.usage())),
        Text::of(Style::Plain, words::cost(node.usage())),
        Text::of(Style::Dim, note),
    ]
}

fn outcome(node: &NodeRecord, attempt: &AttemptRecord) -> String {
    let is_going = node.state.is_active() && node.attempts.last() == Some(attempt);
    let ending = match (&attempt.failure, attempt.finished_ms) {
        (Some(failure), _) => words::brief(&failure.to_string(), 100),
        (None, Some(_)) => "succeeded".into(),
        (None, None) if is_going => "running".into(),
        (None, None) => "interrupted".into(),
    };
    let time = words::span(attempt.started_ms, attempt.finished_ms, is_going);
    words::list([
        time,
        words::tokens(attempt.usage),
        words::cost(attempt.usage),
        ending,
    ])
}
