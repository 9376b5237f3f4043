//! Says how a run ended and why its nodes failed.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use super::{
    Result,
    text::{Style, Text},
    words,
};
use crate::{
    NodeFailure,
    store::{NodeRecord, NodeState, RunRecord, StoredRun},
    trace::{Event, FailureClass, Role},
};

const MOST_FAILURES: usize = 5;
const LAST_LINES: usize = 8;

/// One line about a run as a whole.
pub(super) fn headline(run: &RunRecord) -> Text {
    let tally = &run.tally;
    let spending = words::spending(tally.usage, tally.usage_is_partial);
    let figures = words::list([words::run_time(run), words::counts(tally), spending]);
    let mut text = Text::of(Style::Plain, "run ");
    text.put(Style::Bold, &run.name)
        .put(Style::Plain, " ")
        .append(words::status(run.status));
    text.line(Style::Dim, format_args!("  {figures}"));
    text
}

/// The node that ended the run, then a few or `all` other failed nodes, each with its cause.
pub(super) fn failures(run: &StoredRun, nodes: &[NodeRecord], all: bool) -> Result<Text> {
    let most = if all { usize::MAX } else { MOST_FAILURES };
    let ending = run.record().failure.as_ref();
    let culprit = ending.and_then(|ending| ending.node.as_ref());
    let is_culprit = |node: &NodeRecord| Some(&node.id) == culprit;
    let failed = nodes.iter().filter(|node| node.state == NodeState::Failed);
    let mut failed = Vec::from_iter(failed.filter(|node| node.kind.is_leaf() || is_culprit(node)));
    failed.sort_by_key(|node| !is_culprit(node));

    let mut text = Text::new();
    if let Some(ending) = ending.filter(|_| !failed.first().is_some_and(|node| is_culprit(node))) {
        text.end().block(0, Style::Bad, &ending.to_string());
    }
    for node in failed.iter().take(most) {
        text.end()
            .put(Style::Bold, &node.id)
            .line(Style::Bad, " failed");
        text.append(failure(run, node)?);
    }
    if let more @ 1.. = failed.len().saturating_sub(most) {
        text.end()
            .line(Style::Dim, format_args!("and {more} more failed"));
    }
    Ok(text)
}

/// A node's failure, the last things that it did, and what to try.
pub(super) fn failure(run: &StoredRun, node: &NodeRecord) -> Result<Text> {
    let mut text = Text::new();
    let Some(failure) = &node.failure else {
        return Ok(text);
    };
    let cause = failure.to_string();
    let cause = console::strip_ansi_codes(&cause);
    text.field("cause", &cause);
    if let Some(code) = node.exit_code().filter(|code| *code != 0) {
        text.field("exit code", code);
    }
    if let Some(attempt) = node.attempts.last() {
        let files = run.files(&node.id, attempt.number);
        let mut steps = VecDeque::new();
        for entry in files.trace()? {
            steps.extend(step(&entry?.event));
            if steps.len() > LAST_LINES {
                steps.pop_front();
            }
        }
        let stdout = if node.command.is_some() {
            tail(&files.stdout())?
        } else {
            String::new()
        };
        let evidence = [
            ("last steps", Vec::from(steps).join("\n")),
            ("stdout", stdout),
            ("stderr", tail(&files.stderr())?),
        ];
        for (label, lines) in evidence {
            if !cause.contains(lines.trim()) {
                text.field(label, lines);
            }
        }
    }
    if let Some(advice) = advice(failure) {
        text.field("try", advice);
    }
    Ok(text)
}

fn step(event: &Event) -> Option<String> {
    let step = match event {
        Event::Message {
            role: Role::Assistant,
            text,
        } => format!("says: {text}"),
        Event::ToolCall {
            name, arguments, ..
        } => format!("{name}: {}", words::arguments(arguments)),
        Event::ToolResult {
            output,
            is_error: true,
            ..
        } => format!("error: {output}"),
        Event::Notice { text } => format!("notice: {text}"),
        _ => return None,
    };
    Some(words::brief(&step, 160))
}

/// The last lines of a log, without their colours.
fn tail(log: &Path) -> io::Result<String> {
    const MOST_BYTES: u64 = 2048;
    let mut file = match File::open(log) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
        file => file?,
    };
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(MOST_BYTES),
    ))?;
    let mut bytes = Vec::new();
    file.take(MOST_BYTES).read_to_end(&mut bytes)?;
    let end = String::from_utf8_lossy(&bytes);
    let end = console::strip_ansi_codes(&end);
    let lines = Vec::from_iter(end.trim_end().lines());
    Ok(lines[lines.len().saturating_sub(LAST_LINES)..].join("\n"))
}

fn advice(failure: &NodeFailure) -> Option<&'static str> {
    Some(match failure.class {
        FailureClass::Authentication => "check the key file, and that the key is for this provider",
        FailureClass::RateLimit => "lower `concurrency`, or give the node `retries`",
        FailureClass::OutOfMemory => "raise the target's `memory_mib`",
        FailureClass::BadOutput => "say in the instructions what the answer must hold",
        FailureClass::Infrastructure => "`agentflow doctor`",
        _ => return None,
    })
}
