//! A custom backend, written with agentflow's public API alone.
//!
//! `chat` asks a Chat Completions endpoint one question with `curl`, and has no tools. It suits
//! nodes that only classify or summarize their input, where a coding agent would be wasted.

use agentflow::{
    EnvName, NodeFailure, Problem,
    backend::{Adapter, AdapterRegistry, Answer, Decoder, Ending, Request, Schema},
    profile::{Capability, ProfileSpec, register_backend_capabilities},
    target::{Invocation, SecretUse},
    trace::{Event, FailureClass, Role, Usage},
};
use serde_json::{Value, json};

/// The value of `agent` in a profile.
pub const NAME: &str = "chat";

/// What `curl` prints on a line after the body, followed by the HTTP status.
const STATUS: &str = "HTTP status: ";

/// Declares what the backend can do, and returns the built-in adapters with this one added.
pub fn register() -> Result<AdapterRegistry, Problem> {
    use Capability::{ChatCompletions, ReadOnly, Temperature};
    register_backend_capabilities(NAME, [ReadOnly, ChatCompletions, Temperature])?;
    let mut adapters = AdapterRegistry::default();
    adapters.register(NAME, Chat)?;
    Ok(adapters)
}

struct Chat;

impl Adapter for Chat {
    fn check(&self, profile: &ProfileSpec, _: Option<&Schema>, _: bool) -> Vec<Problem> {
        [
            ("provider", profile.provider.is_none()),
            ("model", profile.model.is_none()),
        ]
        .into_iter()
        .filter(|&(_, is_missing)| is_missing)
        .map(|(key, _)| Problem::new(key, "the chat backend has no default; set it"))
        .collect()
    }

    fn prepare(&self, request: &Request<'_>) -> Result<Invocation, NodeFailure> {
        let profile = request.profile;
        let provider = profile.provider.as_ref().expect("`check` requires one");
        let mut body = json!({
            "model": profile.model,
            "messages": [{ "role": "user", "content": request.text() }],
        });
        if let Some(temperature) = profile.model_settings.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(schema) = request.output {
            let format = json!({ "name": "answer", "schema": schema });
            body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
        }

        let mut curl = Invocation::new("curl");
        curl.stdin = body.to_string();
        let url = format!(
            "{}/chat/completions",
            provider.base_url.trim_end_matches('/')
        );
        curl.args = vec!["--no-progress-meter".into()];
        let mut option = |name: &str, value: &str| curl.args.extend([name.into(), value.into()]);
        option("--url", &url);
        option("--json", "@-");
        option("--write-out", &format!("\n{STATUS}%{{http_code}}\n"));
        for (name, value) in &provider.headers {
            option("--header", &format!("{name}: {value}"));
        }
        if let Some(file) = provider
            .api_key_env
            .as_ref()
            .and_then(|name| profile.secret(name))
        {
            // The launcher exports the key and `curl` expands it, so it is in no argument.
            option("--variable", "%KEY");
            option("--expand-header", "Authorization: Bearer {{KEY}}");
            curl.secrets.push(SecretUse {
                file: file.clone(),
                env: Some(EnvName::new("KEY")?),
            });
        }
        Ok(curl)
    }

    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder> {
        Box::new(Reply {
            wants_json: request.output.is_some(),
            body: String::new(),
            outcome: None,
        })
    }
}

/// Collects the body until the status line comes.
struct Reply {
    wants_json: bool,
    body: String,
    outcome: Option<Result<String, NodeFailure>>,
}

impl Reply {
    fn read(&self, status: u16, events: &mut Vec<Event>) -> Result<String, NodeFailure> {
        if status != 200 {
            // `curl` gives 000 when nothing answered.
            let status = Some(status).filter(|&status| status != 0);
            return Err(NodeFailure::from_provider(
                status,
                &format!("the request failed: {}", self.body),
            ));
        }
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let count = |pointer| body["usage"].pointer(pointer).and_then(Value::as_u64);
        if let Some(input_tokens) = count("/prompt_tokens") {
            events.push(Event::Usage(Usage {
                input_tokens,
                cached_input_tokens: count("/prompt_tokens_details/cached_tokens").unwrap_or(0),
                output_tokens: count("/completion_tokens").unwrap_or(0),
                cost_usd: None,
            }));
        }
        let choice = &body["choices"][0];
        let (Some(text), "stop") = (
            choice["message"]["content"].as_str(),
            choice["finish_reason"].as_str().unwrap_or_default(),
        ) else {
            let message = format!("the reply holds no finished message: {choice}");
            return Err(NodeFailure::new(FailureClass::Agent, message));
        };
        events.push(Event::Message {
            role: Role::Assistant,
            text: text.into(),
        });
        Ok(text.into())
    }
}

impl Decoder for Reply {
    fn line(&mut self, line: &str, events: &mut Vec<Event>) -> Result<(), NodeFailure> {
        match line.strip_prefix(STATUS).and_then(|code| code.parse().ok()) {
            Some(status) => self.outcome = Some(self.read(status, events)),
            None => self.body += line,
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.outcome.is_some()
    }

    fn finish(self: Box<Self>, ending: &Ending<'_>) -> Result<Answer, NodeFailure> {
        let text = ending.confirm("curl", self.outcome)?;
        let value = if self.wants_json {
            serde_json::from_str(&text).map_err(|error| format!("the reply is not JSON: {error}"))
        } else {
            Ok(text.into())
        };
        Ok(Answer {
            value,
            session: None,
        })
    }
}
