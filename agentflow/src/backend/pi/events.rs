//! Reads the events of `pi --mode json`. Pi exits with 0 whatever they say.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    backend::{
        Answer, Decoder, Ending, Request,
        failure::leading_status,
        launch::Result,
        schema::{Dialect, Lowered, OUTPUT_TOOL},
        stream::{self, ResultBlock},
    },
    trace::{Event, FailureClass, NodeFailure, Usage},
};

#[derive(Default)]
pub struct Reader {
    output: Option<Lowered>,
    session: Option<String>,
    /// The calls of the output tool that await their result, by id.
    offered: Vec<(String, Value)>,
    /// The last of them that passed Pi's validation, as the model wrote it. The tool itself gets
    /// arguments that Pi has coerced, such as `"7"` for `7`.
    accepted: Option<Value>,
    /// How the model's last message ended, and its text.
    last: Option<Result<Option<String>>>,
    settled: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    id: Option<String>,
    #[serde(borrow)]
    message: Option<&'a RawValue>,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
    tool_call_id: String,
    is_error: bool,
    error_message: Option<String>,
    aborted: bool,
}

#[derive(Deserialize)]
struct Author<'a> {
    role: &'a str,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'a> {
    #[serde(borrow)]
    content: Vec<Block<'a>>,
    stop_reason: &'a str,
    #[serde(default)]
    error_message: String,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(alias = "thinking")]
    text: String,
    id: String,
    name: String,
    arguments: Value,
}

/// The result of a tool or of a compaction.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Product {
    content: Vec<ResultBlock>,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    input: u64,
    cache_read: u64,
    cache_write: u64,
    output: u64,
    cost: Cost,
}

#[derive(Default, Deserialize)]
struct Cost {
    total: f64,
}

impl Reader {
    pub fn new(request: &Request<'_>) -> Self {
        Self {
            output: Lowered::for_request(request, Dialect::Tool).unwrap_or_default(),
            ..Self::default()
        }
    }

    fn reply(&mut self, reply: Reply<'_>, events: &mut Vec<Event>) {
        let mut text: Option<String> = None;
        for block in reply.content {
            events.push(match block.kind {
                "text" => {
                    text.get_or_insert_default().push_str(&block.text);
                    stream::said(block.text)
                }
                "thinking" => Event::Reasoning { text: block.text },
                "toolCall" => {
                    if block.name == OUTPUT_TOOL {
                        self.offered
                            .push((block.id.clone(), block.arguments.clone()));
                    }
                    Event::ToolCall {
                        id: block.id,
                        name: block.name,
                        arguments: block.arguments,
                    }
                }
                _ => continue,
            });
        }
        events.extend(reply.usage.and_then(Tokens::event));
        self.last = Some(match reply.stop_reason {
            "stop" | "toolUse" => Ok(text),
            "length" => Err(NodeFailure::new(
                FailureClass::Limit,
                "the model's reply was cut off; raise `max_output_tokens` or `context_window`",
            )),
            _ => Err(failure(&reply.error_message)),
        });
    }

    fn tool_result(&mut self, line: Line<'_>, product: Product, events: &mut Vec<Event>) {
        let (id, is_error) = (line.tool_call_id, line.is_error);
        for (_, arguments) in self.offered.extract_if(.., |(offered, _)| *offered == id) {
            self.accepted = Some(arguments).filter(|_| !is_error);
        }
        let output = stream::result_text(product.content);
        events.push(Event::ToolResult {
            id,
            output,
            is_error,
        });
        events.extend(product.usage.and_then(Tokens::event));
    }
}

impl Decoder for Reader {
    fn line(&mut self, text: &str, events: &mut Vec<Event>) -> Result {
        let Some(line) = stream::parse::<Line<'_>>(text, events) else {
            return Ok(());
        };
        let message = line.message.map_or("", RawValue::get);
        let result = line.result.map_or("", RawValue::get);
        match line.kind {
            "session" => self.session = line.id,
            "turn_start" => (self.last, self.settled) = (None, false),
            "message_end" => {
                let author = stream::parse::<Author<'_>>(message, events);
                if author.is_some_and(|author| author.role == "assistant")
                    && let Some(reply) = stream::parse(message, events)
                {
                    self.reply(reply, events);
                }
            }
            "tool_execution_end" => {
                let product = stream::parse(result, events).unwrap_or_default();
                self.tool_result(line, product, events);
            }
            "compaction_end" => {
                let text = "the conversation was compacted".into();
                events.push(Event::Notice { text });
                let product = stream::parse::<Product>(result, events);
                events.extend(product.and_then(|product| product.usage?.event()));
            }
            "auto_retry_start" => {
                let text = format!("retrying: {}", line.error_message.unwrap_or_default());
                events.push(Event::Notice { text });
            }
            "agent_settled" => {
                self.settled = true;
                if line.aborted {
                    let failure = NodeFailure::new(FailureClass::Agent, "Pi's run was aborted");
                    self.last = Some(Err(failure));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn fragments(&self) -> &'static [&'static str] {
        &[
            r#"{"type":"message_update""#,
            r#"{"type":"tool_execution_update""#,
        ]
    }

    fn is_done(&self) -> bool {
        self.settled
    }

    fn finish(self: Box<Self>, ending: &Ending<'_>) -> Result<Answer> {
        if self.last.is_none() && ending.stderr.contains("No API key found") {
            return Err(NodeFailure::new(
                FailureClass::Authentication,
                ending.last_words(),
            ));
        }
        let text = ending.confirm("Pi", self.last.filter(|_| self.settled))?;
        let value = match &self.output {
            Some(lowered) => lowered.raise_call(self.accepted),
            None => stream::final_text(text).map(Value::from),
        };
        let session = self.session;
        Ok(Answer { value, session })
    }
}

impl Tokens {
    /// A failed request has all zeros, and a model with no known price costs zero.
    fn event(self) -> Option<Event> {
        let mut usage: Usage =
            stream::usage(self.input, self.cache_read, self.cache_write, self.output);
        usage.cost_usd = Some(self.cost.total).filter(|&cost| cost > 0.0);
        (usage.total_tokens() > 0).then_some(Event::Usage(usage))
    }
}

/// Each protocol's client words the status in its own way: `401 …`, `… (401): …`, `"code":401`.
fn failure(message: &str) -> NodeFailure {
    let after = |mark| leading_status(message.split_once(mark)?.1.trim_start());
    let status = leading_status(message)
        .or_else(|| after("("))
        .or_else(|| after("\"code\":"));
    NodeFailure::from_provider(status, message)
}
