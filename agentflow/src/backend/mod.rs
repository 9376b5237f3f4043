//! Adapters: how each agent is started, and how its output is read.
//!
//! An adapter turns a [`Request`] into an [`Invocation`], and the lines that the agent prints
//! into [`Event`]s and an [`Answer`]. It touches no file, process or secret.

mod check;
mod claude;
mod codex;
mod failure;
mod launch;
mod pi;
mod registry;
pub(crate) mod schema;
mod secrets;
mod stream;
mod terminus;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use registry::AdapterRegistry;
pub use schemars::Schema;

use crate::{
    Problem,
    profile::ProfileSpec,
    target::{Exit, Invocation, Layout},
    trace::{Event, NodeFailure, Usage},
};

/// One kind of agent. `docs/custom-backends.md` in the repository builds one, step by step.
pub trait Adapter: Send + Sync + 'static {
    /// Everything that this agent can't honour and that the capability table can't express.
    ///
    /// Preflight calls this. `output` is the schema of the answer, or `None` for plain text.
    fn check(
        &self,
        _profile: &ProfileSpec,
        _output: Option<&Schema>,
        _in_container: bool,
    ) -> Vec<Problem> {
        Vec::new()
    }

    /// Whether the agent tells what a run with this profile costs, in each [`Event::Usage`] or
    /// through [`Decoder::cost`].
    fn reports_cost(&self, _profile: &ProfileSpec) -> bool {
        false
    }

    /// Describes the process to start for one turn.
    fn prepare(&self, request: &Request<'_>) -> Result<Invocation, NodeFailure>;

    /// A reader for that process's output.
    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder>;
}

/// What an agent is asked in one turn.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// The settings.
    pub profile: &'a ProfileSpec,
    /// The text that the model must receive, exactly.
    pub prompt: &'a str,
    /// The schema that the answer must match, or `None` for plain text.
    pub output: Option<&'a Schema>,
    /// Where things are, as the agent sees them.
    pub layout: &'a Layout,
    /// The earlier turns, when this one asks the agent to repair its answer.
    pub resume: Option<Resume<'a>>,
}

impl<'a> Request<'a> {
    /// The session to continue, if this is a repair turn and the turn before named one.
    pub fn session(&self) -> Option<&'a str> {
        self.resume?.session
    }

    /// What that session has spent, which an agent's running totals include.
    pub fn spent_in_session(&self) -> Option<Usage> {
        self.session().and(self.resume?.usage)
    }

    /// The text to send. A repair turn with no session to continue repeats the first prompt.
    pub fn text(&self) -> Cow<'a, str> {
        match self.resume {
            Some(resume) if resume.session.is_none() => {
                format!("{}\n\n{}", resume.first_prompt, self.prompt).into()
            }
            _ => self.prompt.into(),
        }
    }
}

/// The session that a repair turn continues. Its files are still in the runtime directory.
#[derive(Debug, Clone, Copy)]
pub struct Resume<'a> {
    /// The [`Answer::session`] of the turn before.
    pub session: Option<&'a str>,
    /// The prompt of the first turn, for agents that can't continue a session.
    pub first_prompt: &'a str,
    /// What the earlier turns spent, for agents that report running totals.
    pub usage: Option<Usage>,
}

/// Reads the standard output of one turn.
pub trait Decoder: Send {
    /// Takes one masked line, without its newline, and adds the events that it holds.
    ///
    /// An error ends the agent at once and fails the attempt.
    fn line(&mut self, line: &str, events: &mut Vec<Event>) -> Result<(), NodeFailure>;

    /// Whether the agent's last event has been seen, so that it only has to exit.
    fn is_done(&self) -> bool;

    /// How the lines begin that carry only a fragment of a message, which a later line repeats
    /// whole. They are neither decoded nor stored, since no mask finds a secret that spans several.
    fn fragments(&self) -> &'static [&'static str] {
        &[]
    }

    /// What the whole turn cost in US dollars, for an agent that tells only with its last event.
    /// Its [`Event::Usage`]s then carry no cost.
    fn cost(&self) -> Option<f64> {
        None
    }

    /// How the turn ended. A stream with no terminal event is a failure, whatever the exit code.
    fn finish(self: Box<Self>, ending: &Ending<'_>) -> Result<Answer, NodeFailure>;
}

/// How an agent's process ended.
#[derive(Debug, Clone, Copy)]
pub struct Ending<'a> {
    /// Its exit, or `None` if it was stopped because it lingered after its last event.
    pub exit: Option<Exit>,
    /// The end of its standard error, masked.
    pub stderr: &'a str,
}

/// What an agent answered at the end of a turn.
#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    /// The answer in the shape of the request's schema, or the final text as a JSON string.
    ///
    /// An error says why there is none. The agent is told so in a repair turn.
    pub value: Result<serde_json::Value, String>,
    /// What a repair turn needs to continue this session.
    pub session: Option<String>,
}
