//! Reads Claude Code's `stream-json` output.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    backend::{
        Answer, Decoder, Ending, Request,
        launch::Result,
        schema::{Dialect, Lowered},
        stream,
    },
    trace::{Event, FailureClass, NodeFailure, Usage},
};

#[derive(Default)]
pub struct Reader {
    output: Option<Lowered>,
    /// The MCP servers that must be connected.
    servers: Vec<String>,
    /// The session's tokens that are already in events, this turn's or an earlier one's.
    reported: Usage,
    /// What the session cost before this turn, if that is known.
    earlier_cost: Option<f64>,
    cost: Option<f64>,
    /// Each block of a message is a line of its own that repeats the message's usage.
    last_message_id: String,
    /// Claude Code's name for the last error of a model request.
    api_error: String,
    /// What the model has said since the last message to it.
    said: String,
    /// The parts of the reply that ran into the output limit. Claude Code has the model go on, and
    /// gives only the last part as its result.
    cut_off: String,
    session: Option<String>,
    outcome: Option<Result<Result<Value, String>>>,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(default)]
    subtype: &'a str,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(default)]
    id: String,
    #[serde(borrow)]
    content: &'a RawValue,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(alias = "thinking")]
    text: String,
    #[serde(alias = "tool_use_id")]
    id: String,
    name: String,
    input: Value,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    is_error: Option<bool>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Tokens {
    #[serde(alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    #[serde(alias = "outputTokens")]
    output_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Init {
    mcp_servers: Vec<ServerStatus>,
}

#[derive(Deserialize)]
struct ServerStatus {
    name: String,
    status: String,
}

#[derive(Deserialize)]
struct Retry {
    attempt: u32,
    error: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Summary {
    subtype: String,
    is_error: bool,
    result: Option<String>,
    structured_output: Option<Value>,
    errors: Vec<String>,
    terminal_reason: Option<String>,
    api_error_status: Option<u16>,
    session_id: Option<String>,
    /// Like `by_model`, this covers the whole session.
    total_cost_usd: Option<f64>,
    #[serde(rename = "modelUsage")]
    by_model: BTreeMap<String, ModelUsage>,
}

#[derive(Deserialize)]
struct ModelUsage {
    #[serde(flatten)]
    tokens: Tokens,
    #[serde(default, rename = "costBasis")]
    cost_basis: String,
}

impl Reader {
    pub fn new(request: &Request<'_>) -> Self {
        let earlier = request.spent_in_session();
        let servers = request.profile.mcps.iter();
        Self {
            output: Lowered::for_request(request, Dialect::Tool).unwrap_or_default(),
            servers: servers.map(|server| server.name.clone()).collect(),
            reported: earlier.unwrap_or_default(),
            earlier_cost: earlier.map_or(Some(0.0), |usage| usage.cost_usd),
            ..Self::default()
        }
    }

    /// Claude Code goes on without a server that did not start.
    fn require_servers(&self, init: &Init) -> Result {
        for name in &self.servers {
            let found = init.mcp_servers.iter().find(|server| server.name == *name);
            let status = found.map_or("missing", |server| &server.status);
            if status != "connected" {
                return Err(NodeFailure::new(
                    FailureClass::Infrastructure,
                    format_args!(
                        "the MCP server `{name}` did not start (its status is `{status}`); \
                         check its command or URL, and the target's network"
                    ),
                ));
            }
        }
        Ok(())
    }

    fn message(&mut self, message: Message<'_>, from_model: bool, events: &mut Vec<Event>) {
        // A user's message is a plain string unless it carries the results of tools.
        let blocks: Vec<Block<'_>> =
            serde_json::from_str(message.content.get()).unwrap_or_default();
        let texts = blocks.iter().filter(|block| block.kind == "text");
        let mut texts = texts.map(|block| block.text.as_str());
        if from_model {
            self.said.extend(texts);
        } else if texts.any(|text| text.starts_with("Output token limit hit")) {
            self.cut_off.extend(self.said.drain(..));
        } else {
            self.said.clear();
            self.cut_off.clear();
        }
        events.extend(
            blocks
                .into_iter()
                .filter_map(|block| block.event(from_model)),
        );
        if let Some(tokens) = message.usage.filter(|_| message.id != self.last_message_id) {
            self.last_message_id = message.id;
            self.report(tokens.into(), events);
        }
    }

    fn report(&mut self, usage: Usage, events: &mut Vec<Event>) {
        if usage.total_tokens() > 0 {
            self.reported = self.reported + usage;
            events.push(Event::Usage(usage));
        }
    }

    fn summary(&mut self, mut summary: Summary, events: &mut Vec<Event>) {
        // A message's own count of output tokens is taken when it begins.
        let models = summary.by_model.values();
        if let Some(total) = Usage::sum(models.clone().map(|model| model.tokens.into())) {
            self.report(stream::since(total, self.reported), events);
            // It also prices a model that it does not know, as if it were another.
            let is_priced = models.clone().all(|model| model.cost_basis != "unknown");
            let costs = summary.total_cost_usd.zip(self.earlier_cost);
            self.cost = costs
                .filter(|_| is_priced)
                .map(|(total, earlier)| total - earlier);
        }
        self.session = summary.session_id.take();
        self.outcome = Some(self.outcome(summary));
    }

    fn outcome(&self, summary: Summary) -> Result<Result<Value, String>> {
        if !summary.is_error {
            return Ok(match &self.output {
                Some(lowered) => lowered.raise_call(summary.structured_output),
                None => {
                    let whole = summary.result.map(|last| format!("{}{last}", self.cut_off));
                    stream::final_text(whole).map(Value::from)
                }
            });
        }
        let message = summary.result.unwrap_or_else(|| summary.errors.join("; "));
        let failure = |class| NodeFailure::new(class, &message).transient(false);
        Err(match (&*summary.subtype, &*self.api_error) {
            ("error_max_structured_output_retries", _) => return Ok(Err(message)),
            ("error_max_turns" | "error_max_budget_usd", _) | (_, "max_output_tokens") => {
                failure(FailureClass::Limit)
            }
            _ if message.starts_with("Prompt is too long") => NodeFailure::new(
                FailureClass::Limit,
                "the prompt is past the model's context window; shorten it or choose another model",
            ),
            _ if summary.api_error_status.is_some() => {
                NodeFailure::from_provider(summary.api_error_status, &message)
            }
            (_, "authentication_failed") => failure(FailureClass::Authentication),
            (_, "invalid_request" | "billing_error") => failure(FailureClass::Provider),
            _ if summary.terminal_reason.as_deref() == Some("api_error") => {
                NodeFailure::from_provider(None, &message)
            }
            _ if message.contains("Sandbox required") => failure(FailureClass::Infrastructure),
            _ => failure(FailureClass::Agent),
        })
    }
}

impl Decoder for Reader {
    fn line(&mut self, text: &str, events: &mut Vec<Event>) -> Result {
        let Some(line) = stream::parse::<Line<'_>>(text, events) else {
            return Ok(());
        };
        match (line.kind, line.subtype, line.message) {
            // Claude Code words a failed request as a message from the model.
            ("assistant", ..) if let Some(error) = line.error => {
                self.api_error = serde_json::from_str(error.get()).unwrap_or_default();
            }
            ("assistant" | "user", _, Some(message)) => {
                if let Some(message) = stream::parse(message.get(), events) {
                    self.message(message, line.kind == "assistant", events);
                }
            }
            ("system", "init", _) if let Some(init) = stream::parse(text, events) => {
                self.require_servers(&init)?;
            }
            ("system", "api_retry", _)
                if let Some(retry) = stream::parse::<Retry>(text, events) =>
            {
                let text = format!(
                    "retry {} of a model request: {}",
                    retry.attempt, retry.error
                );
                events.push(Event::Notice { text });
            }
            ("result", ..) if let Some(summary) = stream::parse(text, events) => {
                self.summary(summary, events);
            }
            _ => {}
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    fn cost(&self) -> Option<f64> {
        self.cost
    }

    fn finish(self: Box<Self>, ending: &Ending<'_>) -> Result<Answer> {
        let value = match self.outcome {
            // It exits with 1 when it gives up on an answer, which a repair turn may yet get.
            Some(Ok(Err(reason))) => Err(reason),
            outcome => ending.confirm("Claude Code", outcome)?,
        };
        let session = self.session;
        Ok(Answer { value, session })
    }
}

impl Block<'_> {
    fn event(self, from_model: bool) -> Option<Event> {
        Some(match self.kind {
            "text" if from_model => stream::said(self.text),
            "thinking" if !self.text.is_empty() => Event::Reasoning { text: self.text },
            "tool_use" => Event::ToolCall {
                id: self.id,
                name: self.name,
                arguments: self.input,
            },
            "tool_result" => {
                let content = self.content.map_or("[]", RawValue::get);
                let blocks = || serde_json::from_str(content).map(stream::result_text);
                let output = serde_json::from_str(content).or_else(|_| blocks());
                Event::ToolResult {
                    id: self.id,
                    output: output.unwrap_or_else(|_| content.into()),
                    is_error: self.is_error == Some(true),
                }
            }
            _ => return None,
        })
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        stream::usage(
            tokens.input_tokens.unwrap_or_default(),
            tokens.cache_read_input_tokens.unwrap_or_default(),
            tokens.cache_creation_input_tokens.unwrap_or_default(),
            tokens.output_tokens.unwrap_or_default(),
        )
    }
}
