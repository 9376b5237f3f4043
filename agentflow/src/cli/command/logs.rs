//! `agentflow logs`.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::PathBuf,
    time::Duration,
};

use clap::Args;
use serde::Serialize;

use super::{Format, Selection};
use crate::{
    NodeFailure, NodeId,
    cli::{
        Exit, Result,
        text::{Style, Text, print_json},
        words,
    },
    store::{NodeRecord, RunStatus, StoredRun},
    trace::{Event, Role, TraceEntry},
};

const POLL: Duration = Duration::from_millis(200);

/// A longer line of a program's output is shown in pieces of this size.
const LONGEST_LINE: u64 = 1 << 20;

#[derive(Args)]
pub(super) struct Logs {
    #[command(flatten)]
    selection: Selection,
    /// Keep printing until the run, or the node, has ended
    #[arg(long, short)]
    follow: bool,
    /// Only the attempt with this number
    #[arg(long, value_name = "NUMBER", requires = "node")]
    attempt: Option<u32>,
    /// Print an agent's own lines, not the events read from them
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    format: Format,
}

/// One thing to print.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Trace(TraceEntry),
    Stdout(String),
    Stderr(String),
    Failure(NodeFailure),
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Trace,
    Stdout,
    Stderr,
}

/// An attempt whose logs have not been printed to their end.
struct Open {
    node: NodeId,
    attempt: u32,
    /// Each log, and how much of it has been printed.
    logs: [(Stream, PathBuf, u64); 2],
    has_ended: bool,
    failure: Option<NodeFailure>,
}

impl Logs {
    pub(super) async fn run(self) -> Result<Exit> {
        let mut run = self.selection.run()?;
        let (mut open, mut closed) = (Vec::<Open>::new(), HashSet::new());
        let mut revision = 0;
        loop {
            // The state is read before the logs, so that what ended has nothing more to write.
            let mut is_going = run.status() == RunStatus::Running;
            let (changed, latest) = run.summaries_since(revision)?;
            revision = latest;
            let mut new = Vec::new();
            for node in changed.iter().filter(|node| self.wants(&node.id)) {
                let is_named = self.selection.node.as_deref() == Some(node.id.as_str());
                is_going &= !is_named || node.state.is_active();
                new.extend(self.note(&run, node, &mut open, &closed));
            }
            open.extend(new);
            let is_last = !(self.follow && is_going);
            for attempt in &mut open {
                attempt.has_ended |= !is_going;
                self.drain(attempt)?;
            }
            let ended = open.extract_if(.., |attempt| attempt.has_ended);
            closed.extend(ended.map(|attempt| (attempt.node, attempt.attempt)));
            if is_last {
                break;
            }
            tokio::time::sleep(POLL).await;
            run = run.store().run(run.name())?;
        }
        if let Some(node) = &self.selection.node {
            let node = run.node(node)?;
            self.attempt
                .map(|number| super::attempt(&node, Some(number)))
                .transpose()?;
        }
        Ok(Exit::Success)
    }

    /// Whether this is the chosen node or is inside it.
    fn wants(&self, id: &NodeId) -> bool {
        self.selection.node.as_ref().is_none_or(|chosen| {
            let rest = id.as_str().strip_prefix(chosen.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// Updates the attempts of `node` that are open, and returns those that are new.
    fn note(
        &self,
        run: &StoredRun,
        node: &NodeRecord,
        open: &mut [Open],
        closed: &HashSet<(NodeId, u32)>,
    ) -> Vec<Open> {
        let mut new = Vec::new();
        for attempt in &node.attempts {
            let number = attempt.number;
            if self.attempt.is_some_and(|only| only != number)
                || closed.contains(&(node.id.clone(), number))
            {
                continue;
            }
            let has_ended = attempt.finished_ms.is_some();
            let failure = attempt.failure.clone();
            let is_this = |known: &&mut Open| known.attempt == number && known.node == node.id;
            if let Some(known) = open.iter_mut().rfind(is_this) {
                (known.has_ended, known.failure) = (has_ended, failure);
                continue;
            }
            let files = run.files(&node.id, number);
            let main = match node.actor {
                Some(_) if !self.raw => (Stream::Trace, files.events(), 0),
                _ => (Stream::Stdout, files.stdout(), 0),
            };
            let logs = [main, (Stream::Stderr, files.stderr(), 0)];
            new.push(Open {
                node: node.id.clone(),
                attempt: number,
                logs,
                has_ended,
                failure,
            });
        }
        new
    }

    /// Prints the new whole lines of an attempt's logs, and once it has ended, all the rest.
    fn drain(&self, open: &mut Open) -> Result<()> {
        for (stream, path, offset) in &mut open.logs {
            let mut file = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                file => BufReader::new(file?),
            };
            file.seek(SeekFrom::Start(*offset))?;
            // The writer bounds an event, and a part of one can't be read.
            let most = if *stream == Stream::Trace {
                u64::MAX
            } else {
                LONGEST_LINE
            };
            loop {
                let mut line = Vec::new();
                let length = file.by_ref().take(most).read_until(b'\n', &mut line)? as u64;
                let is_whole = line.pop_if(|byte| *byte == b'\n').is_some() || length == most;
                if !(is_whole || length > 0 && open.has_ended && *stream != Stream::Trace) {
                    break;
                }
                *offset += length;
                let entry = match stream {
                    Stream::Trace => Entry::Trace(serde_json::from_slice(&line)?),
                    Stream::Stdout => Entry::Stdout(String::from_utf8_lossy(&line).into()),
                    Stream::Stderr => Entry::Stderr(String::from_utf8_lossy(&line).into()),
                };
                self.print(&open.node, open.attempt, entry)?;
            }
        }
        match open.failure.take() {
            Some(failure) => self.print(&open.node, open.attempt, Entry::Failure(failure)),
            None => Ok(()),
        }
    }

    fn print(&self, node: &NodeId, attempt: u32, entry: Entry) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            node: &'a NodeId,
            attempt: u32,
            #[serde(flatten)]
            entry: Entry,
        }
        if self.format.json {
            return Ok(print_json(&Line {
                node,
                attempt,
                entry,
            })?);
        }
        let Some((style, label, content)) = describe(entry) else {
            return Ok(());
        };
        let is_named = self.selection.node.as_deref() == Some(node.as_str());
        let source = match (is_named, attempt) {
            (true, 1) => String::new(),
            (true, _) => format!("#{attempt} "),
            (false, 1) => format!("{node} "),
            (false, _) => format!("{node}#{attempt} "),
        };
        let content = console::strip_ansi_codes(&content);
        let mut text = Text::new();
        for (index, line) in content.trim_end().split('\n').enumerate() {
            let label = if index == 0 { label } else { "" };
            text.put(Style::Bold, &source)
                .put(style, format_args!("{label:>7} "));
            text.put(Style::Dim, "| ")
                .line(Style::Plain, line.trim_end_matches('\r'));
        }
        Ok(text.print()?)
    }
}

fn describe(entry: Entry) -> Option<(Style, &'static str, String)> {
    let event = match entry {
        Entry::Stdout(line) => return Some((Style::Dim, "stdout", line)),
        Entry::Stderr(line) => return Some((Style::Warning, "stderr", line)),
        Entry::Failure(failure) => return Some((Style::Bad, "failed", failure.to_string())),
        Entry::Trace(entry) => entry.event,
    };
    Some(match event {
        Event::Started {
            backend,
            requested_model,
        } => {
            let parts = [backend.to_string(), requested_model.unwrap_or_default()];
            (Style::Dim, "starts", words::list(parts))
        }
        Event::Message {
            role: Role::User,
            text,
        } => (Style::Bold, "prompt", text),
        Event::Message {
            role: Role::Assistant,
            text,
        } => (Style::Good, "says", text),
        Event::Reasoning { text } => (Style::Dim, "thinks", text),
        Event::ToolCall {
            name, arguments, ..
        } => (
            Style::Busy,
            "calls",
            format!("{name}: {}", words::arguments(&arguments)),
        ),
        Event::ToolResult {
            output,
            is_error: true,
            ..
        } => (Style::Bad, "error", output),
        Event::ToolResult { output, .. } => (Style::Dim, "result", output),
        Event::Notice { text } => (Style::Warning, "notice", text),
        Event::Usage(_) | Event::Cost { .. } => return None,
    })
}
