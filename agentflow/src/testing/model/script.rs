//! What the scripted model does, and how a conversation's place in that is found.

use std::{collections::HashMap, fmt, sync::Arc, time::Duration};

use serde::Serialize;
use serde_json::Value;

use super::ModelRequest;
use crate::trace::Usage;

/// What the model does for each prompt: rules, of which the first that matches is followed.
///
/// A conversation's place in its rule is read from the history that the agent sends, so any number
/// run at once, a repair turn goes on with the next step, and a new attempt starts over. Past the
/// end of a rule its last answer or fault is repeated; if it ends with a tool, the model says
/// `Done.` A request that no rule matches gets a 400 that quotes its prompt.
///
/// ```
/// use agentflow::testing::{Script, Step};
///
/// let script = Script::new()
///     .when("Count the words", [
///         Step::shell("wc -w < article.md"),
///         Step::from_result(|words| Step::text(format!("{words} words"))),
///     ])
///     .when("Review", [Step::fail(500).times(2), Step::text("Looks good.")])
///     .otherwise([Step::text("Nothing to do.")]);
/// ```
#[derive(Clone)]
pub struct Script {
    rules: Vec<Rule>,
    pub(super) usage: Usage,
}

#[derive(Clone)]
struct Rule {
    matches: Arc<dyn Fn(&ModelRequest) -> bool + Send + Sync>,
    steps: Vec<Step>,
}

impl Default for Script {
    fn default() -> Self {
        Self {
            rules: Vec::new(),
            usage: Usage {
                input_tokens: 100,
                cached_input_tokens: 20,
                output_tokens: 10,
                cost_usd: None,
            },
        }
    }
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Script({} rules)", self.rules.len())
    }
}

impl Script {
    /// A script with no rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Follows `steps` when the [prompt](ModelRequest::prompt) contains `text`.
    #[must_use]
    pub fn when(self, text: impl Into<String>, steps: impl IntoIterator<Item = Step>) -> Self {
        let text = text.into();
        self.when_request(move |request| request.prompt().contains(&text), steps)
    }

    /// Follows `steps` for the requests that `matches` accepts.
    #[must_use]
    pub fn when_request(
        mut self,
        matches: impl Fn(&ModelRequest) -> bool + Send + Sync + 'static,
        steps: impl IntoIterator<Item = Step>,
    ) -> Self {
        self.rules.push(Rule {
            matches: Arc::new(matches),
            steps: steps.into_iter().collect(),
        });
        self
    }

    /// Follows `steps` for whatever no earlier rule matches.
    #[must_use]
    pub fn otherwise(self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.when_request(|_| true, steps)
    }

    /// Sets the tokens that each reply reports. The default is 100 in, of which 20 are cached, and
    /// 10 out.
    #[must_use]
    pub fn usage(mut self, input: u64, cached_input: u64, output: u64) -> Self {
        self.usage.input_tokens = input;
        self.usage.cached_input_tokens = cached_input.min(input);
        self.usage.output_tokens = output;
        self
    }

    /// The step for a conversation that has had `place` replies from the script.
    pub(super) fn step(&self, request: &ModelRequest, place: usize, served: &Served) -> Step {
        let mut rules = self.rules.iter().enumerate();
        let Some((number, rule)) = rules.find(|(_, rule)| (rule.matches)(request)) else {
            let start: String = request.prompt().chars().take(200).collect();
            return Step::fail_with(400, format!("no rule of the script matches {start:?}"));
        };
        let mut replies = 0;
        for (index, step) in rule.steps.iter().enumerate() {
            if !matches!(step.action, Action::Fault(_)) {
                if replies == place {
                    return step.clone();
                }
                replies += 1;
            } else if replies == place && served.take((number, index), request, step.times) {
                return step.clone();
            }
        }
        match rule.steps.last() {
            Some(last) if !matches!(last.action, Action::Reply(Say::Shell(_) | Say::Tool(..))) => {
                last.clone()
            }
            _ => Step::text("Done."),
        }
    }
}

/// How often each fault was served, by rule, step and prompt. A fault leaves no trace in a
/// conversation's history.
#[derive(Default)]
pub(super) struct Served(std::sync::Mutex<HashMap<(StepId, String), u32>>);

/// The index of a rule, and of a step in it.
type StepId = (usize, usize);

impl Served {
    fn take(&self, step: StepId, request: &ModelRequest, limit: u32) -> bool {
        let mut served = crate::locked(&self.0);
        let count = served.entry((step, request.prompt().into())).or_default();
        *count = count.saturating_add(1);
        *count <= limit
    }
}

/// One thing that the model does. The server puts it in the form that the calling agent needs.
#[derive(Clone)]
pub struct Step {
    action: Action,
    times: u32,
    delay: Duration,
}

#[derive(Clone)]
enum Action {
    Reply(Say),
    Fault(Fault),
    Compute(Arc<dyn Fn(&ModelRequest) -> Step + Send + Sync>),
}

#[derive(Debug, Clone)]
pub(super) enum Say {
    Shell(String),
    Tool(String, Value),
    Text(String),
    Verbatim(String),
    Answer(Value),
}

#[derive(Debug, Clone)]
pub(super) enum Fault {
    Status(u16, String),
    Stall,
    Cut,
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::Reply(say) => say.fmt(f),
            Action::Fault(fault) => fault.fmt(f),
            Action::Compute(_) => f.write_str("Compute"),
        }
    }
}

impl Step {
    fn new(action: Action) -> Self {
        Self {
            action,
            times: 1,
            delay: Duration::ZERO,
        }
    }

    /// Runs a command in the agent's shell tool, and waits for it to end.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::new(Action::Reply(Say::Shell(command.into())))
    }

    /// Calls a tool by the agent's own name for it. Terminus has only its terminal, whose
    /// arguments are `keystrokes` and `duration`.
    pub fn tool(name: impl Into<String>, arguments: Value) -> Self {
        Self::new(Action::Reply(Say::Tool(name.into(), arguments)))
    }

    /// Calls a tool of the MCP server with this name in the profile.
    pub fn mcp_tool(server: &str, tool: &str, arguments: Value) -> Self {
        Self::tool(format!("mcp__{server}__{tool}"), arguments)
    }

    /// Ends the turn with this text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Action::Reply(Say::Text(text.into())))
    }

    /// Replies with exactly this text, even to Terminus, which expects JSON.
    pub fn verbatim(text: impl Into<String>) -> Self {
        Self::new(Action::Reply(Say::Verbatim(text.into())))
    }

    /// Ends the turn with a typed answer. One that doesn't fit the actor's output is sent as it is.
    ///
    /// # Panics
    ///
    /// If `value` can't be serialized as JSON.
    pub fn answer(value: impl Serialize) -> Self {
        let value = serde_json::to_value(value).expect("an answer must serialize as JSON");
        Self::new(Action::Reply(Say::Answer(value)))
    }

    /// Chooses the step from the [last tool result](ModelRequest::last_tool_result), which is empty
    /// if there is none.
    pub fn from_result(step: impl Fn(&str) -> Self + Send + Sync + 'static) -> Self {
        Self::from_request(move |request| step(&request.last_tool_result().unwrap_or_default()))
    }

    /// Chooses the step from the request, each time that it is reached.
    pub fn from_request(step: impl Fn(&ModelRequest) -> Self + Send + Sync + 'static) -> Self {
        Self::new(Action::Compute(Arc::new(step)))
    }

    /// A fault: answers with this HTTP status.
    pub fn fail(status: u16) -> Self {
        Self::fail_with(status, format!("the script answers with status {status}"))
    }

    /// A fault: answers with this HTTP status and error message.
    pub fn fail_with(status: u16, message: impl Into<String>) -> Self {
        Self::new(Action::Fault(Fault::Status(status, message.into())))
    }

    /// A fault: never answers.
    pub fn stall() -> Self {
        Self::new(Action::Fault(Fault::Stall))
    }

    /// A fault: starts to answer, then closes the connection.
    pub fn cut() -> Self {
        Self::new(Action::Fault(Fault::Cut))
    }

    /// Serves a fault to this many requests before the script goes on. The default is one.
    ///
    /// The count is kept for each prompt, across the agent's own retries and the node's.
    #[must_use]
    pub fn times(mut self, requests: u32) -> Self {
        self.times = requests;
        self
    }

    /// Waits before the step, as a real model would.
    #[must_use]
    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = delay;
        self
    }

    /// How long to wait, and what to do then.
    pub(super) fn resolve(self, request: &ModelRequest) -> (Duration, Result<Say, Fault>) {
        match self.action {
            Action::Reply(say) => (self.delay, Ok(say)),
            Action::Fault(fault) => (self.delay, Err(fault)),
            Action::Compute(choose) => {
                let (delay, outcome) = choose(request).resolve(request);
                (self.delay + delay, outcome)
            }
        }
    }
}
