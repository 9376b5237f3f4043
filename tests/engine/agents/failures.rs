//! What a provider's faults become. Where the agents only wait, they run side by side.

use std::time::Duration;

use agentflow::{
    prelude::*,
    testing::Step,
    trace::{Event, FailureClass},
};
use futures_util::future::join_all;

use super::trial::{AGENTS, Ask, Trial, on_each};

on_each!(a_refused_key_is_an_authentication_failure_and_final: codex, claude, pi, terminus);
async fn a_refused_key_is_an_authentication_failure_and_final(agent: &str) {
    let echo = Step::from_request(|request| {
        Step::fail_with(
            401,
            format!("the key {} is revoked", request.api_key().unwrap()),
        )
    });
    let trial = Trial::new([echo]).await;
    let outcome = trial
        .run_with(trial.profile(agent), Ask::new("Go."), |node| {
            node.retries(2)
        })
        .await;
    outcome.assert_failure(FailureClass::Authentication, "the key [masked] is revoked");
    assert_eq!(outcome.attempts, 1);
    assert_eq!(outcome.usage, None);
    assert_eq!(outcome.stored(trial.model.key()), [""; 0]);
}

on_each!(a_rejected_request_is_not_retried: codex, claude, pi, terminus);
async fn a_rejected_request_is_not_retried(agent: &str) {
    let trial = Trial::new([Step::fail_with(400, "no such parameter")]).await;
    let outcome = trial
        .run_with(trial.profile(agent), Ask::new("Go."), |node| {
            node.retries(2)
        })
        .await;
    outcome.assert_failure(FailureClass::Provider, "no such parameter");
    assert_eq!(outcome.attempts, 1);
    // Claude Code tries three plainer forms of the request.
    assert!(trial.model.requests().len() <= if agent == "claude" { 4 } else { 1 });
}

#[tokio::test]
async fn pi_finds_the_status_on_its_other_protocols() {
    for protocol in [
        WireApi::Responses,
        WireApi::AnthropicMessages,
        WireApi::GoogleGenerativeAi,
    ] {
        let trial = Trial::new([Step::fail_with(401, "revoked")]).await;
        let profile = trial.profile("pi").provider(trial.model.provider(protocol));
        trial
            .ask(profile, "Go.")
            .await
            .assert_failure(FailureClass::Authentication, "revoked");
    }
}

#[tokio::test]
async fn lasting_faults_of_a_provider_are_classed_and_transient() {
    let faults = [
        (429, FailureClass::RateLimit),
        (500, FailureClass::Provider),
    ];
    let cases = AGENTS
        .into_iter()
        .flat_map(|agent| faults.map(|fault| (agent, fault)));
    join_all(cases.map(async |(agent, (status, class))| {
        let trial = Trial::new([Step::fail(status)]).await;
        let outcome = trial.ask(trial.profile(agent), "Go.").await;
        assert!(
            outcome.assert_failure(class, "").transient,
            "{agent}: {status}"
        );
    }))
    .await;
}

#[tokio::test]
async fn an_agent_that_reconnects_and_completes_succeeds() {
    join_all(AGENTS.map(async |agent| {
        let trial = Trial::new([Step::fail(503), Step::cut(), Step::text("ok")]).await;
        let outcome = trial.ask(trial.profile(agent), "Go.").await;
        assert_eq!(outcome.output(), "ok");
        let is_retry = |event: &Event| matches!(event, Event::Notice { text } if text.to_lowercase().starts_with("re"));
        assert!(outcome.events.iter().any(is_retry), "{agent}");
    }))
    .await;
}

#[tokio::test]
async fn a_rate_limit_that_codex_gives_up_on_is_retried_as_a_new_attempt() {
    let trial = Trial::new([Step::fail(429), Step::text("ok")]).await;
    let outcome = trial
        .run_with(trial.profile("codex"), Ask::new("Go."), |node| {
            node.retries(1)
        })
        .await;
    assert_eq!((outcome.output().as_str(), outcome.attempts), ("ok", 2));
}

#[tokio::test]
async fn a_silent_agent_is_ended_and_what_it_reported_is_kept() {
    join_all(["codex", "claude"].map(async |agent| {
        let trial = Trial::new([Step::shell("echo so far"), Step::stall()]).await;
        let impatient =
            |node: NodeBuilder<String>| node.idle_timeout(Duration::from_secs(25)).retries(0);
        let outcome = trial
            .run_with(trial.profile(agent), Ask::new("Go."), impatient)
            .await;
        outcome.assert_failure(FailureClass::Timeout, "");
        assert!(outcome.tool_output().contains("so far"), "{agent}");
        // Codex reports its usage only at the end.
        let reported = outcome
            .usage
            .map(|usage| (usage.input_tokens, usage.cost_usd));
        assert_eq!(reported, (agent == "claude").then_some((100, None)));
    }))
    .await;
}

on_each!(an_image_without_the_agent_is_named_as_the_cause: codex, claude, pi, terminus);
async fn an_image_without_the_agent_is_named_as_the_cause(agent: &str) {
    let mut trial = Trial::new([]).await;
    trial.image = "agentflow-busybox";
    let outcome = trial.ask(trial.profile(agent), "Go.").await;
    let program = if agent == "terminus" {
        "python3"
    } else {
        agent
    };
    assert!(
        !outcome
            .assert_failure(FailureClass::Infrastructure, program)
            .transient
    );
}
