//! A custom backend whose agent is `sh`, for tests of what the orchestrator does around an agent.
//!
//! The prompt is the script. It reports with the lines `tokens N` and `cost USD`, and ends a turn
//! with `answer JSON` or `fail CLASS`. In a repair turn it runs again, with the request in `$REPAIR`.

use std::sync::Once;

use agentflow::{
    backend::{Adapter, AdapterRegistry, Answer, Decoder, Ending, Request},
    prelude::*,
    profile::{AnyBackend, Capability, ProfileBuilder, ProfileSpec, register_backend_capabilities},
    target::{Invocation, SecretUse},
    trace::{Event, FailureClass, Role, Usage},
};

/// Runs a script and yields the number that it answers.
#[actor(id = "test.shell", version = "1", output = u32, instructions = "{script}", artifact(name = "out", path = "out.txt"))]
pub struct Shell {
    /// The script.
    pub script: String,
}

impl Shell {
    /// An actor that runs `script`.
    pub fn new(script: impl Into<String>) -> Self {
        Self {
            script: script.into(),
        }
    }

    /// A profile on this backend.
    pub fn profile(name: &str) -> ProfileBuilder<AnyBackend> {
        static REGISTERED: Once = Once::new();
        let capabilities = [
            Capability::ReadWrite,
            Capability::ReadOnly,
            Capability::LocalTarget,
        ];
        REGISTERED.call_once(|| register_backend_capabilities("sh", capabilities).unwrap());
        AgentProfile::builder_for(name, "sh")
    }

    /// The built-in adapters and this one.
    pub fn adapters() -> AdapterRegistry {
        let mut adapters = AdapterRegistry::default();
        adapters.register("sh", ShellAdapter).unwrap();
        adapters
    }

    /// An orchestrator on a temporary store that knows this backend.
    pub fn orchestrator() -> ResilientOrchestrator {
        ResilientOrchestrator::temporary()
            .unwrap()
            .adapters(Self::adapters())
            .handle_signals(false)
    }
}

struct ShellAdapter;

impl Adapter for ShellAdapter {
    fn prepare(&self, request: &Request<'_>) -> Result<Invocation, NodeFailure> {
        match request.prompt {
            "# prepare: panic" => panic!("the adapter broke"),
            "# prepare: error" => {
                return Err(NodeFailure::new(
                    FailureClass::Exception,
                    "the adapter gave up",
                ));
            }
            _ => {}
        }
        let mut invocation = Invocation::new("sh");
        invocation.args = vec![
            "-c".into(),
            request
                .resume
                .map_or(request.prompt, |resume| resume.first_prompt)
                .into(),
        ];
        invocation
            .env
            .insert("BUNDLE".parse().unwrap(), request.layout.bundle.clone());
        if request.resume.is_some() {
            invocation
                .env
                .insert("REPAIR".parse().unwrap(), request.prompt.into());
        }
        let secrets = request.profile.secret_env.iter();
        invocation.secrets = secrets
            .map(|(env, file)| SecretUse {
                file: file.clone(),
                env: Some(env.clone()),
            })
            .collect();
        Ok(invocation)
    }

    fn decode(&self, _: &Request<'_>) -> Box<dyn Decoder> {
        Box::new(ShellDecoder::default())
    }

    fn reports_cost(&self, _: &ProfileSpec) -> bool {
        true
    }
}

#[derive(Default)]
struct ShellDecoder {
    end: Option<Result<String, FailureClass>>,
    cost: Option<f64>,
}

impl Decoder for ShellDecoder {
    fn line(&mut self, line: &str, events: &mut Vec<Event>) -> Result<(), NodeFailure> {
        match line.split_once(' ') {
            Some(("tokens", count)) => events.push(Event::Usage(Usage {
                output_tokens: count.parse().unwrap(),
                ..Usage::default()
            })),
            Some(("cost", usd)) => self.cost = usd.parse().ok(),
            Some(("answer", json)) => self.end = Some(Ok(json.into())),
            Some(("fail", class)) => {
                self.end = Some(Err(serde_json::from_value(class.into()).unwrap()))
            }
            _ => events.push(Event::Message {
                role: Role::Assistant,
                text: line.into(),
            }),
        }
        Ok(())
    }

    fn cost(&self) -> Option<f64> {
        self.cost
    }

    fn is_done(&self) -> bool {
        self.end.is_some()
    }

    fn finish(self: Box<Self>, ending: &Ending<'_>) -> Result<Answer, NodeFailure> {
        match self.end {
            Some(Ok(json)) => Ok(Answer {
                value: serde_json::from_str(&json).map_err(|error| error.to_string()),
                session: None,
            }),
            Some(Err(class)) => Err(NodeFailure::new(class, "the script said so")),
            None => Err(NodeFailure::new(
                FailureClass::Agent,
                format!("no answer: {}", ending.stderr),
            )),
        }
    }
}
