//! The events of an agent's session.

use std::ops::Add;

use serde::{Deserialize, Serialize};

use crate::BackendName;

/// One thing that an agent said or did. Secrets are masked before an event is made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The agent was started, for its first turn or for a repair turn.
    Started {
        /// The backend that runs it.
        backend: BackendName,
        /// The model as the profile names it, before any backend's prefix.
        requested_model: Option<String>,
    },
    /// A message to or from the model.
    Message {
        /// Who wrote it.
        role: Role,
        /// What it says.
        text: String,
    },
    /// The model's reasoning, where the agent shows it.
    Reasoning {
        /// What it says.
        text: String,
    },
    /// The model called a tool.
    ToolCall {
        /// Pairs the call with its result.
        id: String,
        /// The tool.
        name: String,
        /// The arguments, in the tool's own schema.
        arguments: serde_json::Value,
    },
    /// A tool answered.
    ToolResult {
        /// The id of the call.
        id: String,
        /// What the tool returned.
        output: String,
        /// Whether the tool reported a failure.
        is_error: bool,
    },
    /// What was spent since the last such event.
    Usage(Usage),
    /// What a whole turn cost, from an agent whose [`Usage`](Self::Usage) events carry no cost.
    Cost {
        /// In US dollars.
        usd: f64,
    },
    /// A warning or a retry that did not end the session.
    Notice {
        /// What it says.
        text: String,
    },
}

/// The author of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The instructions or a repair request.
    User,
    /// The model.
    Assistant,
}

/// An event and its time: one line of an attempt's trace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TraceEntry {
    /// Milliseconds since the Unix epoch.
    pub at_ms: u64,
    /// What happened.
    pub event: Event,
}

/// Tokens and money that an agent reported.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Tokens sent to the model, cached ones included.
    pub input_tokens: u64,
    /// The part of `input_tokens` that was read from the provider's cache.
    pub cached_input_tokens: u64,
    /// Tokens that the model produced, reasoning included.
    pub output_tokens: u64,
    /// The cost in US dollars. `None` means unknown, never zero.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Input and output tokens together.
    pub fn total_tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// The sum of some reports, or `None` if there are none.
    pub fn sum(reports: impl IntoIterator<Item = Self>) -> Option<Self> {
        reports.into_iter().reduce(Add::add)
    }
}

/// The cost of a sum is known only if the cost of each part is.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            cached_input_tokens: self
                .cached_input_tokens
                .saturating_add(other.cached_input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd: self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b),
        }
    }
}

/// Milliseconds since the Unix epoch.
pub(crate) fn now_ms() -> u64 {
    std::time::UNIX_EPOCH
        .elapsed()
        .map_or(0, |since| since.as_millis() as u64)
}
