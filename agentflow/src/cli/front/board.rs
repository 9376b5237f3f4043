//! What a run's progress looks like: lines that stay, and a view of the nodes at work.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::{
    NodeId, RunName,
    cli::{
        text::{Style, Text},
        words,
    },
    lifecycle::RunEventKind,
    store::{NodeRecord, NodeState, Tally},
    trace::{Event, Usage},
};

/// The part of an event that progress needs. An agent's event can be megabytes long.
pub(super) enum Update {
    Note(String),
    Started {
        run: RunName,
        starts: u32,
    },
    Node {
        record: Arc<NodeRecord>,
        is_reused: bool,
    },
    /// A tool call, or with `None`, its end.
    Call(NodeId, Option<String>),
    Notice(NodeId, String),
}

impl Update {
    pub(super) fn of(event: &RunEventKind) -> Option<Self> {
        Some(match event {
            RunEventKind::Provisioning(step) => Self::Note(step.clone()),
            RunEventKind::Started(run) => Self::Started {
                run: run.name.clone(),
                starts: run.starts,
            },
            RunEventKind::Node(record) | RunEventKind::Reused(record) if record.kind.is_leaf() => {
                let is_reused = matches!(event, RunEventKind::Reused(_));
                Self::Node {
                    record: record.clone(),
                    is_reused,
                }
            }
            RunEventKind::Agent { node, event } => match event {
                Event::ToolCall {
                    name, arguments, ..
                } => {
                    let call = format!("{name}: {}", words::arguments(arguments));
                    Self::Call(node.clone(), Some(words::brief(&call, 200)))
                }
                Event::ToolResult { .. } => Self::Call(node.clone(), None),
                Event::Notice { text } => Self::Notice(node.clone(), words::brief(text, 200)),
                _ => return None,
            },
            _ => return None,
        })
    }
}

struct Running {
    record: Arc<NodeRecord>,
    doing: String,
}

#[derive(Default)]
pub(super) struct Board {
    /// Whether starts and tool calls get lines of their own, for want of a live view.
    narrates: bool,
    lines: Text,
    states: HashMap<NodeId, NodeState>,
    counts: BTreeMap<NodeState, u64>,
    usage: HashMap<NodeId, Usage>,
    running: BTreeMap<NodeId, Running>,
}

impl Board {
    pub(super) fn new(narrates: bool) -> Self {
        Self {
            narrates,
            ..Self::default()
        }
    }

    pub(super) fn apply(&mut self, update: Update) {
        match update {
            Update::Note(note) => _ = self.lines.line(Style::Dim, note),
            Update::Started { run, starts } => {
                let verb = if starts == 1 {
                    " started"
                } else {
                    " continues"
                };
                self.lines
                    .put(Style::Plain, "run ")
                    .put(Style::Bold, run)
                    .line(Style::Plain, verb);
            }
            Update::Node { record, is_reused } => self.node(record, is_reused),
            Update::Call(node, call) => {
                if let Some(call) = call.as_ref().filter(|_| self.narrates) {
                    self.say(Text::of(Style::Dim, "calls"), &node, call);
                }
                self.set_doing(&node, call.unwrap_or_default());
            }
            Update::Notice(node, notice) => {
                if self.narrates {
                    self.say(Text::of(Style::Warning, "notice"), &node, &notice);
                }
                self.set_doing(&node, notice);
            }
        }
    }

    fn set_doing(&mut self, node: &NodeId, doing: String) {
        if let Some(running) = self.running.get_mut(node) {
            running.doing = doing;
        }
    }

    fn say(&mut self, word: Text, node: &NodeId, detail: &str) {
        let padding = " ".repeat(9_usize.saturating_sub(word.render(false).len()) + 1);
        self.lines
            .append(word)
            .put(Style::Plain, padding)
            .put(Style::Bold, node);
        if !detail.is_empty() {
            self.lines.put(Style::Dim, format_args!("  {detail}"));
        }
        self.lines.end();
    }

    fn node(&mut self, record: Arc<NodeRecord>, is_reused: bool) {
        let (id, state) = (&record.id, record.state);
        let before = self.states.insert(id.clone(), state);
        if let Some(before) = before {
            self.counts.entry(before).and_modify(|count| *count -= 1);
        }
        *self.counts.entry(state).or_default() += 1;
        self.usage
            .extend(record.usage().map(|usage| (id.clone(), usage)));
        let earlier = self.running.remove(id);

        if is_reused {
            self.say(Text::of(Style::Good, "reused"), id, "");
        } else if state == NodeState::Running {
            let begun = earlier
                .as_ref()
                .map_or(0, |earlier| earlier.record.attempts.len());
            if let [.., failed, _] = &record.attempts[..]
                && let Some(failure) = &failed.failure
                && (1..record.attempts.len()).contains(&begun)
            {
                let why = words::brief(&failure.to_string(), 160);
                self.say(Text::of(Style::Warning, "retrying"), id, &why);
            } else if self.narrates && earlier.is_none() {
                self.say(Text::of(Style::Busy, "started"), id, "");
            }
            let command = record.command.as_ref();
            let command =
                command.map(|command| words::command_line(&command.program, &command.args));
            let doing = earlier
                .map(|earlier| earlier.doing)
                .or(command)
                .unwrap_or_default();
            self.running.insert(id.clone(), Running { record, doing });
        } else if !state.is_active() && before != Some(state) {
            let why = match (&record.failure, state) {
                (Some(failure), NodeState::Failed) => failure.to_string(),
                _ => record.reason.clone().unwrap_or_default(),
            };
            let usage = record.usage();
            let parts = [
                words::node_time(&record),
                words::tokens(usage),
                words::cost(usage),
                words::brief(&why, 160),
            ];
            self.say(words::state(state), id, &words::list(parts));
        }
    }

    /// The lines that have come up since the last call.
    pub(super) fn take_lines(&mut self) -> Text {
        std::mem::take(&mut self.lines)
    }

    /// Up to `most` running nodes, and the totals.
    pub(super) fn view(&self, most: usize, elapsed_ms: u64) -> Text {
        let spinner = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
        let spinner = spinner[(elapsed_ms / 100 % 10) as usize];
        let row = |Running { record, doing }: &Running| {
            [
                Text::of(Style::Busy, format_args!("{spinner} running")),
                Text::of(Style::Bold, &record.id),
                Text::of(Style::Plain, words::node_time(record)),
                Text::of(Style::Plain, words::tokens(record.usage())),
                Text::of(Style::Plain, words::cost(record.usage())),
                Text::of(Style::Dim, doing),
            ]
        };
        let mut view = Text::new();
        view.table(self.running.values().take(most).map(row).collect());
        if let more @ 1.. = self.running.len().saturating_sub(most) {
            view.line(Style::Dim, format_args!("  and {more} more"));
        }
        let tally = Tally {
            nodes: self.counts.clone(),
            ..Tally::default()
        };
        let spending = words::spending(Usage::sum(self.usage.values().copied()), false);
        let totals = [words::duration(elapsed_ms), words::counts(&tally), spending];
        view.line(Style::Dim, words::list(totals));
        view
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{NodeFailure, graph::NodeKind, store::AttemptRecord, trace::FailureClass};

    /// A node whose attempts each took a second and spent the same, and all but the last failed.
    fn node(id: &str, state: NodeState, attempts: u32) -> Update {
        let id = NodeId::new(id).unwrap();
        let mut record = NodeRecord::new(id.clone(), id, NodeKind::Actor, 1);
        record.state = state;
        record
            .attempts
            .extend((1..=attempts).map(|number| AttemptRecord {
                number,
                finished_ms: Some(1000),
                failure:
                    (number < attempts).then(|| NodeFailure::new(FailureClass::RateLimit, "429")),
                usage: Some(Usage {
                    output_tokens: 50,
                    cost_usd: Some(0.25),
                    ..Usage::default()
                }),
                ..AttemptRecord::default()
            }));
        Update::Node {
            record: record.into(),
            is_reused: false,
        }
    }

    #[test]
    fn the_live_view_shows_what_is_running_and_the_rest_scrolls_by() {
        let mut board = Board::new(false);
        for update in [
            node("a", NodeState::Running, 1),
            node("b", NodeState::Running, 1),
            node("c", NodeState::Running, 1),
            node("a", NodeState::Succeeded, 1),
            node("b", NodeState::Running, 2),
            Update::Call(NodeId::new("b").unwrap(), Some("bash: ls".into())),
            node("b", NodeState::Running, 2),
        ] {
            board.apply(update);
        }
        assert_eq!(
            board.take_lines().render(false),
            "succeeded a  1.0s, 50 tokens, $0.25\nretrying  b  rate limit: 429\n"
        );
        assert_eq!(
            board.view(1, 2000).render(false),
            "⠋ running  b  1.0s  100 tokens  $0.50  bash: ls\n  and 1 more\n\
             2.0s, 2 running, 1 succeeded, 200 tokens, $1.00\n"
        );
    }
}
