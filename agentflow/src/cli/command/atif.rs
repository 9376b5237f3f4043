//! `agentflow export`: a trace in Harbor's Agent Trajectory Interchange Format.

use std::{fs, path::PathBuf};

use clap::Args;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::InStore;
use crate::{
    cli::{Exit, Result, text, words},
    trace::{Event, Role, TraceEntry},
};

#[derive(Args)]
pub(super) struct Export {
    /// The run's name
    run: String,
    /// The id of an actor's node
    node: String,
    /// The attempt [default: the one that the node's state comes from]
    #[arg(long, value_name = "NUMBER")]
    attempt: Option<u32>,
    /// Write to this file, not to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Accepted as elsewhere; a trajectory is always JSON
    #[arg(long = "json")]
    _json: bool,
    #[command(flatten)]
    store: InStore,
}

impl Export {
    pub(super) fn run(self) -> Result<Exit> {
        let run = self.store.run(Some(&self.run))?;
        let node = run.node(&self.node)?;
        let id = &node.id;
        let actor = node.actor.as_ref();
        let actor =
            actor.ok_or_else(|| format!("the node `{id}` is no actor, so it has no trace"))?;
        let attempt = super::attempt(&node, self.attempt)?;
        let mut steps = Steps::default();
        for entry in run.files(id, attempt.number).trace()? {
            steps.add(entry?);
        }
        if steps.0.is_empty() {
            return Err(format!("no agent was started for `{id}`, so it has no trace").into());
        }
        let usage = attempt.usage;
        let trajectory = json!({
            "schema_version": "ATIF-v1.8",
            "session_id": format!("{}/{id}/attempt-{}", run.name(), attempt.number),
            // The format requires a version, and not every agent reports its own.
            "agent": { "name": actor.backend, "version": "unknown", "model_name": actor.model },
            "steps": steps.0,
            // Some agents report usage only for a whole turn, so no step is given a share of it.
            "final_metrics": {
                "total_prompt_tokens": usage.map(|usage| usage.input_tokens),
                "total_cached_tokens": usage.map(|usage| usage.cached_input_tokens),
                "total_completion_tokens": usage.map(|usage| usage.output_tokens),
                "total_cost_usd": usage.and_then(|usage| usage.cost_usd),
                "total_steps": steps.0.len(),
                "extra": { "is_partial": attempt.usage_is_partial },
            },
            "extra": {
                "actor": { "id": actor.spec.id, "version": actor.spec.version },
                "profile": { "name": actor.profile, "digest": actor.profile_digest },
                "failure": attempt.failure,
            },
        });
        match &self.output {
            Some(path) => fs::write(path, text::json(&trajectory)?)
                .map_err(|error| format!("can't write {}: {error}", path.display()))?,
            None => text::print_json(&trajectory)?,
        }
        Ok(Exit::Success)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    System,
    User,
    Agent,
}

#[derive(Serialize)]
struct Step {
    step_id: usize,
    timestamp: String,
    source: Source,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<Observation>,
}

#[derive(Serialize)]
struct ToolCall {
    tool_call_id: String,
    function_name: String,
    arguments: Map<String, Value>,
}

#[derive(Default, Serialize)]
struct Observation {
    results: Vec<Value>,
}

/// Events, grouped as the format wants: an agent's step is its reasoning, its message, its calls
/// and their results, in that order.
#[derive(Default)]
struct Steps(Vec<Step>);

impl Steps {
    fn add(&mut self, TraceEntry { at_ms, event }: TraceEntry) {
        match event {
            Event::Message {
                role: Role::User,
                text,
            } => self.begin(at_ms, Source::User).message = text,
            Event::Notice { text } => self.begin(at_ms, Source::System).message = text,
            Event::Reasoning { text } => {
                self.begin(at_ms, Source::Agent).reasoning_content = Some(text)
            }
            Event::Message {
                role: Role::Assistant,
                text,
            } => {
                let has_room = |step: &Step| step.message.is_empty() && step.tool_calls.is_empty();
                self.agent_step(at_ms, has_room).message = text;
            }
            Event::ToolCall {
                id,
                name,
                arguments,
            } => {
                let arguments = match arguments {
                    Value::Object(members) => members,
                    Value::Null => Map::new(),
                    other => Map::from_iter([("input".into(), other)]),
                };
                let call = ToolCall {
                    tool_call_id: id,
                    function_name: name,
                    arguments,
                };
                self.agent_step(at_ms, |step| step.observation.is_none())
                    .tool_calls
                    .push(call);
            }
            Event::ToolResult {
                id,
                output,
                is_error,
            } => {
                let made_call =
                    |step: &Step| step.tool_calls.iter().any(|call| call.tool_call_id == id);
                let (step, call) = match self.0.iter().rposition(made_call) {
                    Some(index) => (&mut self.0[index], Some(id)),
                    None => (self.begin(at_ms, Source::System), None),
                };
                let result = json!({ "source_call_id": call, "content": output, "extra": { "is_error": is_error } });
                step.observation
                    .get_or_insert_default()
                    .results
                    .push(result);
            }
            Event::Started { .. } | Event::Usage(_) | Event::Cost { .. } => {}
        }
    }

    fn begin(&mut self, at_ms: u64, source: Source) -> &mut Step {
        let step_id = self.0.len() + 1;
        self.0.push_mut(Step {
            step_id,
            timestamp: words::timestamp(at_ms).to_string(),
            source,
            message: String::new(),
            reasoning_content: None,
            tool_calls: Vec::new(),
            observation: None,
        })
    }

    /// The last step, if it is the agent's and has room, or else a new one.
    fn agent_step(&mut self, at_ms: u64, has_room: impl Fn(&Step) -> bool) -> &mut Step {
        match self
            .0
            .pop_if(|last| last.source == Source::Agent && has_room(last))
        {
            Some(last) => self.0.push_mut(last),
            None => self.begin(at_ms, Source::Agent),
        }
    }
}
