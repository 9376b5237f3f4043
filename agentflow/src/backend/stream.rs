//! What the decoders of JSON lines share.

use serde::Deserialize;

use crate::trace::{Event, Role, Usage};

/// Parses one line. One that can't be read becomes a notice, since the log has its text.
pub fn parse<'a, T: Deserialize<'a>>(line: &'a str, events: &mut Vec<Event>) -> Option<T> {
    if line.trim_start().is_empty() {
        return None;
    }
    serde_json::from_str(line)
        .inspect_err(|error| {
            let text = format!("a line of the agent's output is no event: {error}");
            events.push(Event::Notice { text });
        })
        .ok()
}

/// Something that the model said.
pub fn said(text: String) -> Event {
    let role = Role::Assistant;
    Event::Message { role, text }
}

/// The final text as the answer, unless there is none.
pub fn final_text(text: Option<String>) -> Result<String, String> {
    text.filter(|text| !text.trim().is_empty())
        .ok_or_else(|| "the turn ended without a final message".into())
}

/// The tokens that a running total has gained since `earlier`.
pub fn since(total: Usage, earlier: Usage) -> Usage {
    let gained = |count: fn(Usage) -> u64| count(total).saturating_sub(count(earlier));
    Usage {
        input_tokens: gained(|usage| usage.input_tokens),
        cached_input_tokens: gained(|usage| usage.cached_input_tokens),
        output_tokens: gained(|usage| usage.output_tokens),
        cost_usd: None,
    }
}

/// The usage of an agent that counts cache reads and writes apart from other input.
pub fn usage(fresh: u64, cache_read: u64, cache_write: u64, output_tokens: u64) -> Usage {
    Usage {
        input_tokens: fresh.saturating_add(cache_read).saturating_add(cache_write),
        cached_input_tokens: cache_read,
        output_tokens,
        cost_usd: None,
    }
}

/// One block of a tool's result, as MCP and the agents write it.
#[derive(Deserialize)]
pub struct ResultBlock {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
}

/// The text of a tool's result, with a marker for each block that is not text.
pub fn result_text(blocks: Vec<ResultBlock>) -> String {
    let text = |block: ResultBlock| block.text.unwrap_or_else(|| format!("[{}]", block.kind));
    Vec::from_iter(blocks.into_iter().map(text)).join("\n")
}
