use std::fmt::Write;

use schemars::{JsonSchema, schema_for};

use super::*;
use crate::{
    profile::{McpServer, ReasoningEffort},
    trace::FailureClass,
};

/// The schema is all that is used.
#[derive(JsonSchema)]
#[expect(dead_code)]
struct Draft {
    path: String,
}

/// An invocation as text, without the scripts that are copied unchanged.
fn render(request: &Request<'_>) -> String {
    let invocation = adapter(request.profile).prepare(request).unwrap();
    let args = invocation.args.join(" ").replace(" --", "\n    --");
    let mut text = format!(
        "$ {} {args}\n< {}\n",
        invocation.program,
        invocation.stdin.trim_end()
    );
    for (name, value) in &invocation.env {
        writeln!(text, "env {name}={value}").unwrap();
    }
    for secret in &invocation.secrets {
        writeln!(text, "secret {} as {:?}", secret.file.path(), secret.env).unwrap();
    }
    writeln!(text, "keep {:?}", invocation.keep).unwrap();
    for (path, content) in &invocation.files {
        writeln!(text, "\n--- {path}").unwrap();
        let copied = [".sh", ".js", ".py", ".lock.json"];
        if *path == "tool-env.sh" || !copied.iter().any(|end| path.as_str().ends_with(end)) {
            text += str::from_utf8(&content.bytes).unwrap();
        }
    }
    text
}

fn in_container(profile: ProfileBuilder) -> String {
    let profile = profile
        .secret_env("DEPLOY_TOKEN", secret("deploy"))
        .reasoning_effort(ReasoningEffort::High)
        .disable_web_search();
    render(&Request {
        output: Some(&schema_for!(Draft)),
        ..request(&profile.build().unwrap(), &Layout::container())
    })
}

fn with_servers(profile: ProfileBuilder) -> ProfileBuilder {
    let stdio = McpServer::stdio("files", "mcp-files")
        .arg("${HOME}")
        .env("MODE", "a \"quoted\" one")
        .secret_env("FILES_TOKEN", secret("files"));
    let http = McpServer::streamable_http("tracker", "https://tracker.example/mcp")
        .bearer_token_env_var("NPM_TOKEN")
        .secret_env("NPM_TOKEN", secret("tracker"))
        .tool_timeout_sec(1.5);
    profile.mcp(stdio).mcp(http)
}

#[test]
fn codex() {
    let profile = with_servers(custom("codex")).context_window(64_000);
    insta::assert_snapshot!(in_container(profile));
}

#[test]
fn claude() {
    let profile = with_servers(custom("claude")).max_turns(9);
    insta::assert_snapshot!(in_container(profile.max_output_tokens(4096)));
}

#[test]
fn pi() {
    let provider = gateway(WireApi::ChatCompletions).header("x-team", "!echo $HOME");
    let profile = custom("pi").provider(provider).temperature(0.5);
    insta::assert_snapshot!(in_container(profile));
}

#[test]
fn terminus() {
    insta::assert_snapshot!(in_container(custom("terminus").model("org/model")));
}

#[test]
fn on_the_host_sandboxes_and_permission_checks_stay_on() {
    let on_host =
        |profile: ProfileBuilder| render(&request(&profile.build().unwrap(), &host(false)));
    assert!(on_host(custom("codex")).contains(r#"sandbox_mode = "workspace-write""#));
    assert!(on_host(custom("codex").read_only()).contains(r#"sandbox_mode = "read-only""#));
    insta::assert_snapshot!(on_host(custom("claude")));
}

#[test]
fn the_users_login_is_lent_only_on_request_and_to_the_agents_own_provider() {
    for agent in ["codex", "claude", "pi"] {
        let is_lent = |profile: ProfileBuilder, login| {
            render(&request(&profile.build().unwrap(), &host(login))).contains("/home/user")
        };
        let key = if agent == "claude" {
            "ANTHROPIC_API_KEY"
        } else {
            "OPENAI_API_KEY"
        };
        assert!(is_lent(bare(agent), true), "{agent}");
        assert!(!is_lent(bare(agent), false), "{agent}");
        assert!(!is_lent(custom(agent), true), "{agent}");
        assert!(
            !is_lent(bare(agent).secret_env(key, secret("key")), true),
            "{agent}"
        );
    }
}

#[test]
fn the_key_of_an_agents_own_provider_is_kept_from_tools() {
    for (agent, variable, exported, hidden) in [
        (
            "codex",
            "OPENAI_API_KEY",
            "CODEX_API_KEY",
            r#"exclude = ["CODEX_API_KEY"]"#,
        ),
        (
            "claude",
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_API_KEY",
            "unset ANTHROPIC_API_KEY\n",
        ),
        (
            "pi",
            "ACME_API_KEY",
            "ACME_API_KEY",
            r#""unset ACME_API_KEY\n""#,
        ),
        (
            "terminus",
            "GEMINI_API_KEY",
            "GEMINI_API_KEY",
            r#""hidden":["GEMINI_API_KEY"]"#,
        ),
    ] {
        let profile = bare(agent)
            .model("acme/model")
            .secret_env(variable, secret("key"));
        let profile = profile.secret_env("STRIPE_API_KEY", secret("tool"));
        let text = render(&request(&profile.build().unwrap(), &Layout::container()));
        assert!(
            text.contains(&format!("/key as Some({exported:?})")),
            "{text}"
        );
        assert!(
            text.contains(r#"/tool as Some("STRIPE_API_KEY")"#),
            "{text}"
        );
        assert!(text.contains(hidden), "{text}");
    }
}

#[test]
fn a_prompt_that_an_agent_cannot_take_is_refused() {
    let prepare = |profile: ProfileBuilder, prompt: &str| {
        let (profile, layout) = (profile.build().unwrap(), Layout::container());
        let request = Request {
            prompt,
            ..request(&profile, &layout)
        };
        adapter(profile.spec()).prepare(&request)
    };
    assert!(prepare(custom("codex"), &"é".repeat(1 << 20)).is_ok());
    for (profile, size, limit) in [
        (custom("codex"), (1 << 20) + 1, "1048576 characters"),
        (custom("claude"), 10_000_000, "10000000 bytes"),
        (custom("pi").context_window(16_000), 100_000, "7808 tokens"),
    ] {
        let failure = prepare(profile, &"x".repeat(size)).unwrap_err();
        assert_eq!(failure.class, FailureClass::Limit);
        assert!(failure.message.contains(limit), "{failure}");
    }
    for agent in AGENTS {
        let failure = prepare(custom(agent), " \n").unwrap_err();
        assert!(failure.message.contains("the instructions are empty"));
    }
}
