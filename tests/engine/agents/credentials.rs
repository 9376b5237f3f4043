//! Profiles with no custom provider, whose agent takes a well-known key or the user's login.

use std::sync::Arc;

use agentflow::{
    BackendName, EnvName, RelativePath,
    backend::{Adapter, Decoder, Request},
    prelude::*,
    profile::{Capability, ProfileBuilder, register_backend_capabilities},
    target::Invocation,
    testing::Step,
    trace::FailureClass,
};
use serde_json::json;

use super::trial::{Trial, on_each};

/// A built-in adapter whose agent finds its own provider at the scripted model.
struct Redirected {
    agent: String,
    adapter: Arc<dyn Adapter>,
    url: String,
}

impl Adapter for Redirected {
    fn prepare(&self, request: &Request<'_>) -> Result<Invocation, NodeFailure> {
        let mut invocation = self.adapter.prepare(request)?;
        let root = self.url.trim_end_matches("/v1");
        if self.agent == "codex" {
            let setting = format!("--config=openai_base_url={}", self.url);
            invocation.args.insert(invocation.args.len() - 1, setting);
        } else if self.agent == "pi" {
            let models = json!({ "providers": { "anthropic": { "baseUrl": root } } });
            let path = RelativePath::new("home/.pi/agent/models.json")?;
            invocation.files.insert(path, models.to_string().into());
        } else {
            invocation
                .env
                .insert(EnvName::new("ANTHROPIC_BASE_URL")?, root.into());
        }
        Ok(invocation)
    }

    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder> {
        self.adapter.decode(request)
    }
}

/// A profile with no provider and no key, for an agent that is redirected to the trial's model.
pub fn own_provider(trial: &mut Trial, agent: &str) -> ProfileBuilder {
    let name = format!("{agent}-{}", fastrand::u64(..));
    let built_in = trial.adapters.get(&BackendName::new(agent).unwrap());
    let redirected = Redirected {
        agent: agent.into(),
        adapter: built_in.unwrap().clone(),
        url: trial.model.base_url().into(),
    };
    trial.adapters.register(&name, redirected).unwrap();
    register_backend_capabilities(&name, Capability::ALL.iter().copied()).unwrap();
    AgentProfile::builder_for(agent, name).model(match agent {
        "codex" => "gpt-5.5",
        "claude" => "claude-sonnet-4-6",
        _ => "anthropic/claude-sonnet-4-6",
    })
}

on_each!(a_well_known_key_reaches_the_provider_and_no_tool: codex, claude, pi, terminus);
async fn a_well_known_key_reaches_the_provider_and_no_tool(agent: &str) {
    let mut trial = Trial::new([Step::shell("env | grep -c s3cret; true"), Step::text("ok")]).await;
    let variable = if agent == "codex" {
        "OPENAI_API_KEY"
    } else {
        "ANTHROPIC_API_KEY"
    };
    let profile = own_provider(&mut trial, agent).secret_env(variable, trial.secret("own-s3cret"));
    let outcome = trial.ask(profile, "Go.").await;
    assert_eq!(outcome.output(), "ok");
    assert_eq!(trial.model.requests()[0].api_key(), Some("own-s3cret"));
    assert_eq!(trial.tool_results(), ["0"]);
    assert_eq!(outcome.usage.unwrap().cost_usd.is_some(), agent != "codex");
}

on_each!(no_key_at_all_is_an_authentication_failure: codex, claude, pi, terminus);
async fn no_key_at_all_is_an_authentication_failure(agent: &str) {
    let mut trial = Trial::new([Step::fail(401)]).await;
    let profile = own_provider(&mut trial, agent);
    trial
        .ask(profile, "Go.")
        .await
        .assert_failure(FailureClass::Authentication, "");
}

#[tokio::test]
async fn pi_does_not_get_to_pick_the_nearest_model_or_effort() {
    let mut trial = Trial::new([Step::text("ok")]).await;
    let key = trial.secret("own-s3cret");
    let vague = own_provider(&mut trial, "pi").model("anthropic/sonnet");
    let eager = own_provider(&mut trial, "pi").model("anthropic/claude-haiku-4-5");
    for (profile, reason) in [
        (vague, "give the exact id"),
        (
            eager.reasoning_effort(ReasoningEffort::Max),
            "no reasoning_effort \"max\"",
        ),
    ] {
        let profile = profile.secret_env("ANTHROPIC_API_KEY", key.clone());
        trial
            .ask(profile, "Go.")
            .await
            .assert_failure(FailureClass::Agent, reason);
    }
    assert!(trial.model.requests().is_empty());
}
