//! Reads the events of `codex exec --json`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    backend::{
        Answer, Decoder, Ending, Request,
        failure::leading_status,
        launch::{self, Result},
        schema::{Dialect, Lowered},
        stream::{self, ResultBlock},
    },
    trace::{Event, FailureClass, NodeFailure, Usage},
};

#[derive(Default)]
pub struct Reader {
    output: Option<Lowered>,
    /// What the thread had spent before this turn. Codex reports running totals.
    earlier: Usage,
    in_own_sandbox: bool,
    /// Whether Codex may mend a refused request by refreshing a token.
    uses_login: bool,
    thread: Option<String>,
    /// The last message, unless a tool was called after it.
    last_message: Option<String>,
    /// Whether Codex has reconnected since its last item.
    reconnected: bool,
    outcome: Option<Result>,
}

#[derive(Deserialize)]
struct Line {
    #[serde(rename = "type")]
    kind: LineKind,
    item: Option<Item>,
    thread_id: Option<String>,
    #[serde(default)]
    message: String,
    error: Option<Message>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
enum LineKind {
    #[serde(rename = "thread.started")]
    ThreadStarted,
    #[serde(rename = "item.started")]
    ItemStarted,
    #[serde(rename = "item.completed")]
    ItemCompleted,
    #[serde(rename = "turn.completed")]
    TurnCompleted,
    #[serde(rename = "turn.failed")]
    TurnFailed,
    #[serde(rename = "error")]
    Error,
    #[serde(other)]
    Other,
}

/// The fields of every kind of item, so that a line is parsed in one pass.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    id: String,
    #[serde(rename = "type")]
    kind: ItemKind,
    status: Status,
    #[serde(alias = "message", alias = "aggregated_output", alias = "query")]
    text: String,
    command: String,
    server: String,
    tool: String,
    #[serde(alias = "changes")]
    arguments: Value,
    result: Option<McpResult>,
    error: Option<Message>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ItemKind {
    AgentMessage,
    Reasoning,
    Error,
    CommandExecution,
    FileChange,
    McpToolCall,
    WebSearch,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[serde(alias = "declined")]
    Failed,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct McpResult {
    content: Vec<ResultBlock>,
}

#[derive(Deserialize)]
struct Message {
    message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
}

impl Reader {
    pub fn new(request: &Request<'_>, has_key: bool) -> Self {
        Self {
            output: Lowered::for_request(request, Dialect::Strict).unwrap_or_default(),
            earlier: request.spent_in_session().unwrap_or_default(),
            in_own_sandbox: !request.layout.in_container,
            uses_login: launch::login_home(request, has_key).is_some(),
            ..Self::default()
        }
    }

    fn started(&mut self, item: Item, events: &mut Vec<Event>) {
        let (name, arguments) = match item.kind {
            ItemKind::CommandExecution => {
                let command = [("command", item.command)];
                ("shell".into(), command.into_iter().collect())
            }
            ItemKind::FileChange => ("apply_patch".into(), json!({ "changes": item.arguments })),
            ItemKind::McpToolCall => {
                let name = format!("mcp__{}__{}", item.server, item.tool);
                (name, item.arguments)
            }
            _ => return,
        };
        self.last_message = None;
        let id = item.id;
        events.push(Event::ToolCall {
            id,
            name,
            arguments,
        });
    }

    fn completed(&mut self, item: Item, events: &mut Vec<Event>) -> Result {
        let Item { id, text, .. } = item;
        let is_error = item.status == Status::Failed;
        let event = match item.kind {
            ItemKind::AgentMessage => {
                text.clone_into(self.last_message.get_or_insert_default());
                stream::said(text)
            }
            ItemKind::Reasoning => Event::Reasoning { text },
            ItemKind::Error => Event::Notice { text },
            // Every command would fail the same way, and Codex would still exit with 0.
            ItemKind::CommandExecution
                if self.in_own_sandbox && is_error && text.starts_with("bwrap: ") =>
            {
                let message = format!(
                    "Codex's sandbox can't start on this host; use a container: {}",
                    text.trim()
                );
                let failure = NodeFailure::new(FailureClass::Infrastructure, message);
                return Err(failure.transient(false));
            }
            ItemKind::CommandExecution | ItemKind::FileChange | ItemKind::McpToolCall => {
                let output = match (item.error, item.result) {
                    (Some(error), _) => error.message,
                    (None, Some(result)) => stream::result_text(result.content),
                    (None, None) => text,
                };
                Event::ToolResult {
                    id,
                    output,
                    is_error,
                }
            }
            // The provider runs the search, and only its end has the query.
            ItemKind::WebSearch => Event::ToolCall {
                id,
                name: "web_search".into(),
                arguments: json!({ "query": text }),
            },
            ItemKind::Other => return Ok(()),
        };
        events.push(event);
        Ok(())
    }

    /// Codex also reconnects after a 401 or a 404, which would end no differently.
    fn reconnecting(&mut self, text: String, events: &mut Vec<Event>) -> Result {
        let cause = text.split_once(" (").map_or("", |(_, cause)| cause);
        let cause = cause.strip_suffix(')').unwrap_or(cause);
        let failure = NodeFailure::from_provider(status(cause), cause);
        // Its own provider is first tried over WebSocket, where a refusal is not final.
        if !failure.transient && !self.uses_login && cause.contains("url: http") {
            return Err(failure);
        }
        self.reconnected = true;
        events.push(Event::Notice { text });
        Ok(())
    }

    fn failure(&self, message: &str) -> NodeFailure {
        let limits = ["context window", "max_output_tokens"];
        match status(message) {
            None if limits.iter().any(|limit| message.contains(limit)) => {
                NodeFailure::new(FailureClass::Limit, message)
            }
            // Codex gives no status for a 400 or a 500, but it reconnects only after the latter.
            None => NodeFailure::from_provider(None, message)
                .transient(self.reconnected && !message.starts_with('{')),
            status => NodeFailure::from_provider(status, message),
        }
    }
}

impl Decoder for Reader {
    fn line(&mut self, line: &str, events: &mut Vec<Event>) -> Result {
        let Some(line) = stream::parse::<Line>(line, events) else {
            return Ok(());
        };
        match (line.kind, line.item) {
            (LineKind::ItemStarted, Some(item)) => self.started(item, events),
            (LineKind::ItemCompleted, Some(item)) => {
                self.reconnected = false;
                self.completed(item, events)?;
            }
            (LineKind::ThreadStarted, _) => self.thread = line.thread_id,
            (LineKind::Error, _) if line.message.starts_with("Reconnecting") => {
                self.reconnecting(line.message, events)?;
            }
            (LineKind::Error, _) => events.push(Event::Notice { text: line.message }),
            (LineKind::TurnCompleted, _) => {
                let spent = |total: Tokens| stream::since(total.into(), self.earlier);
                events.extend(line.usage.map(spent).map(Event::Usage));
                self.outcome = Some(Ok(()));
            }
            (LineKind::TurnFailed, _) => {
                let message = line.error.map(|error| error.message).unwrap_or_default();
                self.outcome = Some(Err(self.failure(&message)));
            }
            _ => {}
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    fn finish(self: Box<Self>, ending: &Ending<'_>) -> Result<Answer> {
        if self.outcome.is_none() && ending.stderr.contains("required MCP server") {
            let reason = ending
                .last_words()
                .rsplit("Failed to initialize session: ")
                .next();
            return Err(NodeFailure::new(
                FailureClass::Infrastructure,
                reason.unwrap_or_default(),
            ));
        }
        ending.confirm("Codex", self.outcome)?;
        let value = stream::final_text(self.last_message).and_then(|text| match &self.output {
            Some(lowered) => lowered.raise(json_answer(&text)?),
            None => Ok(text.into()),
        });
        let session = self.thread;
        Ok(Answer { value, session })
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self {
            input_tokens: tokens.input_tokens,
            cached_input_tokens: tokens.cached_input_tokens,
            output_tokens: tokens.output_tokens,
            cost_usd: None,
        }
    }
}

fn status(message: &str) -> Option<u16> {
    ["unexpected status ", "exceeded retry limit, last status: "]
        .iter()
        .find_map(|prefix| leading_status(message.strip_prefix(prefix)?))
}

/// Codex checks nothing, and a provider that ignores the schema tends to fence its JSON.
fn json_answer(text: &str) -> Result<Value, String> {
    let text = text.trim();
    let fenced = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    let json = fenced.map_or(text, |body| body.trim_start_matches("json"));
    serde_json::from_str(json).map_err(|error| format!("the final message is not JSON: {error}"))
}
