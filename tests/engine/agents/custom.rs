//! The example of a backend that is written outside the crate.

use agentflow::{
    backend::AdapterRegistry,
    prelude::*,
    testing::Step,
    trace::{Event, FailureClass},
};
use agentflow_examples::chat;

use super::trial::{Ask, Trial};

#[actor(id = "test.counter", version = "1", output = Vec<u8>, instructions = "Count to {limit}.")]
struct Counter {
    limit: u8,
}

/// One test, because a name's capabilities are registered once for the process.
#[tokio::test]
async fn a_custom_backend_runs_under_its_own_name() {
    let adapters = chat::register().unwrap();
    assert!(chat::register().unwrap_err().to_string().contains("`chat`"));

    // With no session to continue, the repair turn is a new conversation that has both prompts.
    let repaired = Step::from_request(|request| match request.prompt() {
        "Count to 2." => Step::text("One, two."),
        _ => Step::answer([1, 2]),
    });
    let mut trial = Trial::new([repaired]).await;
    trial.adapters = adapters.clone();
    let profile = trial.profile("chat").read_only().temperature(0.5);
    let outcome = trial.run(profile, Counter { limit: 2 }).await;
    assert_eq!(outcome.output(), &[1, 2]);
    trial.assert_usage_is_whole(&outcome);
    let repair = &trial.model.requests()[1];
    assert!(repair.prompt().starts_with("Count to 2.\n\n"));
    assert_eq!(repair.api_key(), Some(trial.model.key()));
    assert_eq!(repair.body()["temperature"], 0.5);

    // Both are read back from the store.
    assert!(matches!(&outcome.events[0], Event::Started { backend, .. } if *backend == "chat"));
    let graph = serde_json::to_string(&outcome.run.graph().unwrap()).unwrap();
    assert!(graph.contains(r#""agent":"chat""#), "{graph}");

    trial.adapters = AdapterRegistry::default();
    let refusal = trial.refusal(trial.profile("chat").read_only(), Ask::new("Go."));
    assert!(refusal.contains("no adapter is named `chat`"), "{refusal}");
    assert!(
        trial
            .profile("chat")
            .read_only()
            .max_turns(3)
            .build()
            .is_err()
    );

    let mut trial = Trial::new([Step::fail_with(401, "revoked")]).await;
    trial.adapters = adapters;
    let outcome = trial.ask(trial.profile("chat").read_only(), "Go.").await;
    outcome.assert_failure(FailureClass::Authentication, "revoked");
}
