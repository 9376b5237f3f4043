//! Terminus's controller: its refusals, its endings and its files. Completion and the turn limit
//! are also in the tests of every agent.

use agentflow::{target::Mount, testing::Step, trace::FailureClass};
use serde_json::{Value, json};

use super::trial::Trial;

#[tokio::test]
async fn completion_keeps_the_trajectory_and_the_context() {
    let trial = Trial::new([Step::shell("echo $PATH; id -u"), Step::text("ok")]).await;
    let outcome = trial
        .ask(trial.profile("terminus").model("bare"), "Go.")
        .await;
    assert_eq!(outcome.output(), "ok");
    // Debian's /etc/profile would have left out the `sbin` directories, or put `games` in.
    assert!(trial.tool_results()[0].starts_with("/usr/local/sbin:/usr/local/bin:"));

    let kept = |name| -> Value {
        serde_json::from_str(&outcome.kept(&format!("terminus-trajectory/{name}"))).unwrap()
    };
    assert_eq!(
        kept("trajectory.json")["agent"]["model_name"],
        "openai/bare"
    );
    assert_eq!(kept("context.json")["metadata"]["requested_model"], "bare");
    // Masking would hide a key that Harbor had written down as an option.
    assert_eq!(outcome.stored("[masked]"), [""; 0]);
}

#[tokio::test]
async fn a_dead_shell_is_not_a_completion() {
    let exit = Step::tool(
        "bash_command",
        json!({ "keystrokes": "exit\n", "duration": 0.5 }),
    );
    let wait = Step::tool("bash_command", json!({ "keystrokes": "", "duration": 0.5 }));
    let trial = Trial::new([vec![exit], vec![wait; 100]].concat()).await;
    let outcome = trial.ask(trial.profile("terminus"), "Go.").await;
    outcome.assert_failure(
        FailureClass::Agent,
        "shell ended before the task was complete",
    );
}

#[tokio::test]
async fn a_model_that_only_talks_is_not_asked_for_ever() {
    let trial = Trial::new([Step::verbatim("I would rather chat.")]).await;
    let outcome = trial.ask(trial.profile("terminus"), "Go.").await;
    outcome.assert_failure(FailureClass::BadOutput, "can't read the model's replies");
    assert_eq!(trial.model.requests().len(), 5);
}

#[tokio::test]
async fn a_setting_that_litellm_would_drop_is_refused_before_any_request() {
    let trial = Trial::new([Step::text("ok")]).await;
    let outcome = trial
        .ask(
            trial.profile("terminus").model("gpt-5").temperature(0.3),
            "Go.",
        )
        .await;
    outcome.assert_failure(FailureClass::Agent, "temperature");
    assert!(trial.model.requests().is_empty());
}

#[tokio::test]
async fn the_controller_refuses_an_image_that_it_was_not_made_for() {
    let harbor = "/usr/local/lib/python3.13/dist-packages/harbor-0.23.0.dist-info/METADATA";
    for (path, replacement, reason) in [
        (
            harbor,
            "Name: harbor\nVersion: 0.22.0\n",
            "Harbor 0.22.0 is installed; install Harbor 0.23.0",
        ),
        ("/usr/bin/tmux", "", "needs tmux"),
    ] {
        let mut trial = Trial::new([]).await;
        let file = trial.file("replacement", replacement);
        trial.mounts.push(Mount::read_only(file, path));
        let outcome = trial.ask(trial.profile("terminus"), "Go.").await;
        assert!(
            !outcome
                .assert_failure(FailureClass::Infrastructure, reason)
                .transient
        );
    }
}

/// Every runner's container has a marker, so this starts one by hand and removes Docker's.
#[test]
fn the_controller_refuses_to_run_without_a_container_marker() {
    let controller = include_str!("../../../agentflow/src/backend/terminus/controller.py");
    let output = std::process::Command::new("docker")
        .args([
            "run",
            "--rm",
            "--network=none",
            "--user=0",
            "agentflow-agents",
            "sh",
            "-c",
        ])
        .args([
            r#"rm -f /.dockerenv /run/.containerenv && python3 -c "$0""#,
            controller,
        ])
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(78));
    assert!(String::from_utf8_lossy(&output.stdout).contains("found no container marker"));
}
