//! Agents on the Local target, where their own sandboxes are all that confines them.

use std::{env, fs, path::Path, process::Command};

use agentflow::{prelude::*, testing::Step, trace::FailureClass};
use serde_json::json;

use super::{
    credentials::own_provider,
    trial::{Ask, Trial, installed_agents},
};

const MARKER: &str = "AGENTFLOW_TEST_IN_CLEAN_PROCESS";

/// Runs the current test again in a process whose `PATH` has only the testbed's agents and whose
/// home is empty, so that it can reach neither the user's agents nor the user's logins.
async fn in_clean_process(test: impl AsyncFnOnce()) {
    if env::var_os(MARKER).is_some() {
        return test().await;
    }
    let home = tempfile::tempdir().unwrap();
    let agents = installed_agents();
    let output = Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            std::thread::current().name().unwrap(),
            "--nocapture",
        ])
        .env_clear()
        .env(MARKER, "1")
        .env("HOME", home.path())
        .env("PATH", format!("{}:/usr/bin:/bin", agents.display()))
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(report.contains("test result: ok. 1 passed"), "{report}");
}

#[tokio::test]
async fn a_writing_agent_is_confined_to_its_workspace() {
    in_clean_process(async || {
        for agent in ["codex", "claude"] {
            let outside = Path::new(&env::var("HOME").unwrap()).join("outside.txt");
            let mut steps = vec![
                Step::shell("echo inside > inside.txt; env | grep -c sk-scripted; true"),
                Step::shell(format!("echo x > {}", outside.display())),
            ];
            if agent == "claude" {
                steps.push(Step::tool(
                    "Write",
                    json!({ "file_path": outside, "content": "x" }),
                ));
            }
            let trial = Trial::local(steps).await;
            let outcome = trial.ask(trial.profile(agent), "Go.").await;
            outcome.assert_workspace(&[("inside.txt", "inside\n")]);
            assert_eq!(trial.tool_results()[0], "0", "{agent}");
            assert!(!outside.exists(), "{agent}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_read_only_agent_reads_and_cannot_write() {
    in_clean_process(async || {
        for (agent, read) in [
            ("codex", Step::shell("cat notes.txt")),
            (
                "claude",
                Step::tool("Read", json!({ "file_path": "notes.txt" })),
            ),
            ("pi", Step::tool("read", json!({ "path": "notes.txt" }))),
        ] {
            let trial = Trial::local([Step::shell("echo x > notes.txt"), read]).await;
            trial.file("workspace/notes.txt", "original");
            let outcome = trial.ask(trial.profile(agent).read_only(), "Go.").await;
            assert!(outcome.tool_output().contains("original"), "{agent}");
            outcome.assert_workspace(&[("notes.txt", "original")]);
        }
    })
    .await;
}

#[tokio::test]
async fn mcp_tools_need_no_approval() {
    in_clean_process(async || {
        for agent in ["codex", "claude"] {
            let trial =
                Trial::local([Step::mcp_tool("e", "echo", json!({ "message": "hi" }))]).await;
            let profile = trial.profile(agent).read_only().mcp(super::mcp::stdio("e"));
            let outcome = trial.ask(profile, "Go.").await;
            assert!(outcome.tool_output().contains("Echo: hi"), "{agent}");
        }
    })
    .await;
}

#[tokio::test]
async fn access_that_cannot_be_enforced_is_refused() {
    in_clean_process(async || {
        let trial = Trial::local([]).await;
        for (agent, reason) in [
            ("pi", "Pi has no sandbox"),
            ("terminus", "only in a container"),
        ] {
            let refusal = trial.refusal(trial.profile(agent), Ask::new("Go."));
            assert!(refusal.contains(reason), "{refusal}");
        }
    })
    .await;
}

#[tokio::test]
async fn the_users_login_is_used_only_when_the_target_inherits_it() {
    in_clean_process(async || {
        let token = "sk-ant-oat01-login-s3cret";
        let oauth =
            json!({ "accessToken": token, "expiresAt": 1u64 << 50, "scopes": ["user:inference"] });
        for (agent, path, login) in [
            (
                "codex",
                ".codex/auth.json",
                json!({ "OPENAI_API_KEY": token }),
            ),
            (
                "claude",
                ".claude/.credentials.json",
                json!({ "claudeAiOauth": oauth }),
            ),
            (
                "pi",
                ".pi/agent/auth.json",
                json!({ "anthropic": { "type": "api_key", "key": token } }),
            ),
        ] {
            let login = format!("{login:#}");
            let echo = format!("anthropic claudeAiOauth {login}");
            let gate = Step::from_request(move |request| match request.api_key() {
                Some(key) if key == token => Step::text(&echo),
                _ => Step::fail(401),
            });
            let mut trial = Trial::local([gate]).await;
            let mut ask = async |local| {
                trial.local = Some(local);
                let profile = own_provider(&mut trial, agent).read_only();
                trial.ask(profile, "Go.").await
            };
            let inheriting = || Local::new().inherit_credentials();
            ask(inheriting())
                .await
                .assert_failure(FailureClass::Secret, path);

            let file = Path::new(&env::var("HOME").unwrap()).join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, login).unwrap();
            ask(Local::new())
                .await
                .assert_failure(FailureClass::Authentication, "");
            let outcome = ask(inheriting()).await;
            assert!(
                outcome.output().starts_with("anthropic claudeAiOauth {"),
                "{}",
                outcome.output()
            );
            assert_eq!(outcome.stored(token), [""; 0]);
        }
    })
    .await;
}
