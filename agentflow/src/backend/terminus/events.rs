//! Reads what `controller.py` prints.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    backend::{Answer, Decoder, Ending, Request, launch::Result, stream},
    trace::{Event, FailureClass, NodeFailure},
};

pub struct Reader {
    wants_json: bool,
    logs: String,
    outcome: Option<Result<Result<Value, String>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Event(Event),
    /// The model confirmed that it is done. `answer` is empty if it gave none, which `null` is not.
    Completed {
        answer: Vec<Value>,
        analysis: String,
    },
    TurnLimit {
        turns: u32,
    },
    DeadShell {},
    ProviderError {
        status: Option<u16>,
        message: String,
    },
    Failed {
        class: FailureClass,
        message: String,
    },
}

impl Reader {
    pub fn new(request: &Request<'_>, logs: String) -> Self {
        Self {
            wants_json: request.output.is_some(),
            logs,
            outcome: None,
        }
    }

    fn answer(&self, answer: Option<Value>, analysis: String) -> Result<Value, String> {
        let text = match answer {
            answer if self.wants_json => {
                let missing = r#"the reply that set "task_complete" had no "answer" key"#;
                return answer.ok_or_else(|| missing.into());
            }
            Some(Value::String(text)) => text,
            None | Some(Value::Null) => analysis,
            Some(json) => json.to_string(),
        };
        stream::final_text(Some(text)).map(Value::from)
    }
}

impl Decoder for Reader {
    fn line(&mut self, line: &str, events: &mut Vec<Event>) -> Result {
        let Some(line) = stream::parse(line, events) else {
            return Ok(());
        };
        self.outcome = Some(match line {
            Line::Event(event) => {
                events.push(event);
                return Ok(());
            }
            Line::Completed {
                mut answer,
                analysis,
            } => Ok(self.answer(answer.pop(), analysis)),
            Line::TurnLimit { turns } => Err(NodeFailure::new(
                FailureClass::Limit,
                format_args!("Terminus was not done after {turns} turns; raise `max_turns`"),
            )),
            Line::DeadShell {} => Err(NodeFailure::new(
                FailureClass::Agent,
                "Terminus's shell ended before the task was complete",
            )),
            Line::ProviderError { status, message } => {
                Err(NodeFailure::from_provider(status, &message))
            }
            Line::Failed { class, message } => {
                Err(NodeFailure::new(class, message).transient(false))
            }
        });
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    fn finish(self: Box<Self>, ending: &Ending<'_>) -> Result<Answer> {
        Ok(Answer {
            value: ending.confirm("Terminus", self.outcome)?,
            session: Some(self.logs),
        })
    }
}
