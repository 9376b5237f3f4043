//! Times, amounts, states and values, as people read them.

use std::fmt::Display;

use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use super::text::{Style, Text};
use crate::{
    store::{NodeRecord, NodeState, RunRecord, RunStatus, Tally},
    trace::{Usage, now_ms},
};

pub(super) fn duration(ms: u64) -> String {
    let seconds = ms / 1000;
    match seconds {
        0..60 => format!("{seconds}.{}s", ms % 1000 / 100),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// How long something took, or has taken so far. Of what a crash cut short, that is unknown.
pub(super) fn span(start_ms: u64, end_ms: Option<u64>, is_going: bool) -> String {
    let end_ms = end_ms.or_else(|| is_going.then(now_ms));
    end_ms
        .map(|end| duration(end.saturating_sub(start_ms)))
        .unwrap_or_default()
}

pub(super) fn node_time(node: &NodeRecord) -> String {
    let attempt = node.attempt();
    attempt
        .map(|last| span(last.started_ms, last.finished_ms, node.state.is_active()))
        .unwrap_or_default()
}

pub(super) fn run_time(run: &RunRecord) -> String {
    span(
        run.started_ms,
        run.finished_ms,
        run.status == RunStatus::Running,
    )
}

pub(super) fn timestamp(ms: u64) -> Timestamp {
    Timestamp::from_millisecond(ms.cast_signed()).unwrap_or_default()
}

pub(super) fn local_time(ms: u64) -> impl Display {
    timestamp(ms)
        .to_zoned_datetime(TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

pub(super) fn tokens(usage: Option<Usage>) -> String {
    match usage.map(|usage| usage.total_tokens()) {
        None => String::new(),
        Some(count @ ..10_000) => format!("{count} tokens"),
        Some(count @ ..1_000_000) => format!("{}k tokens", count / 1000),
        Some(count) => format!("{:.2}M tokens", count as f64 / 1e6),
    }
}

/// An unknown cost is left blank, and a small one never reads as zero.
pub(super) fn cost(usage: Option<Usage>) -> String {
    match usage.and_then(|usage| usage.cost_usd) {
        None => String::new(),
        Some(usd) if usd > 0.0 && usd < 0.0001 => "<$0.0001".into(),
        Some(usd) if usd > 0.0 && usd < 0.1 => format!("${usd:.4}"),
        Some(usd) => format!("${usd:.2}"),
    }
}

pub(super) fn spending(usage: Option<Usage>, is_partial: bool) -> String {
    let Some(known) = usage else {
        return String::new();
    };
    let at_least = if is_partial { "at least " } else { "" };
    let cost = known
        .cost_usd
        .map_or("cost unknown".into(), |_| cost(usage));
    format!("{at_least}{}, {cost}", tokens(usage))
}

pub(super) fn counts(tally: &Tally) -> String {
    let counts = tally.nodes.iter().filter(|(_, count)| **count > 0);
    list(counts.map(|(state, count)| format!("{count} {state}")))
}

/// The parts that are not empty, with commas between.
pub(super) fn list(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", ")
}

pub(super) fn state(state: NodeState) -> Text {
    let style = match state {
        NodeState::Succeeded => Style::Good,
        NodeState::Failed => Style::Bad,
        NodeState::Running => Style::Busy,
        NodeState::Queued | NodeState::Skipped => Style::Dim,
        NodeState::Cancelled | NodeState::Interrupted => Style::Warning,
    };
    Text::of(style, state)
}

pub(super) fn status(status: RunStatus) -> Text {
    state(match status {
        RunStatus::Running => NodeState::Running,
        RunStatus::Succeeded => NodeState::Succeeded,
        RunStatus::Failed => NodeState::Failed,
        RunStatus::Cancelled => NodeState::Cancelled,
        RunStatus::Interrupted => NodeState::Interrupted,
    })
}

/// The start of `text`, on one line and without its colours.
pub(super) fn brief(text: &str, most: usize) -> String {
    let text = console::strip_ansi_codes(text);
    let words = text
        .split_whitespace()
        .flat_map(|word| " ".chars().chain(word.chars()));
    let mut chars = words.skip(1);
    let start: String = chars.by_ref().take(most).collect();
    if chars.next().is_some() {
        start + "…"
    } else {
        start
    }
}

/// What a tool was asked: the command or the path where there is one, or else every argument.
pub(super) fn arguments(arguments: &Value) -> String {
    let telling = ["command", "cmd", "keystrokes", "file_path", "path", "query"];
    match telling
        .iter()
        .find_map(|key| arguments.get(key))
        .unwrap_or(arguments)
    {
        Value::String(text) => text.clone(),
        Value::Array(parts) if parts.iter().all(Value::is_string) => {
            Vec::from_iter(parts.iter().filter_map(Value::as_str)).join(" ")
        }
        other => other.to_string(),
    }
}

/// A command line, with quotes where a shell would need them.
pub(super) fn command_line(program: &str, args: &[String]) -> String {
    let quote = |word: &str| {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@".contains(c);
        if !word.is_empty() && word.chars().all(is_plain) {
            word.to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    let words = [program].into_iter().chain(args.iter().map(String::as_str));
    Vec::from_iter(words.map(quote)).join(" ")
}

/// A string as its text, and any other JSON indented.
///
/// The text is indented as it stands: parsing it would reorder fields and round large integers.
pub(super) fn value(json: &str) -> String {
    if let Ok(text) = serde_json::from_str::<String>(json) {
        return text;
    }
    let (mut shown, mut depth) = (String::new(), 0_usize);
    let (mut in_string, mut escaped, mut previous) = (false, false, ' ');
    for c in json.chars() {
        if in_string {
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else {
            let (opened, closes) = ("{[".contains(previous), "}]".contains(c));
            depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
            if opened != closes || previous == ',' {
                shown.push('\n');
                shown.push_str(&"  ".repeat(depth));
            } else if previous == ':' {
                shown.push(' ');
            }
            (in_string, previous) = (c == '"', c);
        }
        shown.push(c);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_indented_and_otherwise_untouched() {
        let json = serde_json::json!({ "a": [], "b": [1, { "c": "\\\",:{" }], "d": {} });
        assert_eq!(value(&json.to_string()), format!("{json:#}"));
        let wide = format!(r#"{{"z":{},"a":1}}"#, u128::MAX);
        assert_eq!(
            value(&wide),
            format!("{{\n  \"z\": {},\n  \"a\": 1\n}}", u128::MAX)
        );
        assert_eq!(value(r#""one\ntwo""#), "one\ntwo");
    }

    #[test]
    fn an_unknown_or_tiny_cost_is_never_zero() {
        let usage = |cost_usd| {
            Some(Usage {
                input_tokens: 12_345,
                cost_usd,
                ..Usage::default()
            })
        };
        assert_eq!(
            spending(usage(None), true),
            "at least 12k tokens, cost unknown"
        );
        assert_eq!(cost(usage(Some(0.000_01))), "<$0.0001");
        assert_eq!(cost(usage(Some(0.003))), "$0.0030");
        assert_eq!(spending(None, false), "");
    }
}
