//! Every cell of the capability table: the effect, or the refusal.
//!
//! Each test takes its agents from the table, so a cell that is flipped is tested at once. MCP,
//! extensions and the Local target have files of their own.

use agentflow::{
    prelude::*,
    profile::{Capability, ProfileBuilder},
    target::TargetKind,
    testing::{ModelRequest, Step},
    trace::FailureClass,
};
use serde_json::{Value, json};

use super::trial::{AGENTS, Trial, able, has, on_each};

const PROTOCOLS: [(Capability, WireApi); 4] = [
    (Capability::Responses, WireApi::Responses),
    (Capability::ChatCompletions, WireApi::ChatCompletions),
    (Capability::AnthropicMessages, WireApi::AnthropicMessages),
    (Capability::GoogleGenerativeAi, WireApi::GoogleGenerativeAi),
];

/// A header value that one agent or another would expand or run.
const TEAM: &str = "!echo $HOME ${HOME}";

/// As Windows saves it.
const SKILL: &str = "\u{feff}---\r\nname: haiku\r\ndescription: Counts syllables\r\n---\r\nGo.\r\n";

/// Makes a profile use a capability.
fn using(capability: Capability, profile: ProfileBuilder, trial: &Trial) -> ProfileBuilder {
    let server = || McpServer::stdio("server", "server");
    if let Some(&(_, protocol)) = PROTOCOLS.iter().find(|(cell, _)| *cell == capability) {
        return profile.provider(trial.model.provider(protocol).header("x-team", TEAM));
    }
    match capability {
        Capability::ReadWrite | Capability::LocalTarget => profile,
        Capability::ReadOnly => profile.read_only(),
        Capability::Mcp => profile.mcp(server()),
        Capability::McpStartupTimeout => profile.mcp(server().startup_timeout_sec(5)),
        Capability::McpToolTimeout => profile.mcp(server().tool_timeout_sec(5)),
        Capability::Skills => profile.skill(trial.file("haiku/SKILL.md", SKILL).parent().unwrap()),
        Capability::Extensions => profile.extension(trial.file("x.js", "export default () => {}")),
        Capability::ExtraArgs => profile.extra_args(["--append-system-prompt", "Be terse."]),
        Capability::WebSearch => profile.enable_web_search(),
        Capability::ReasoningEffort => profile.reasoning_effort(ReasoningEffort::Low),
        Capability::ContextWindow => profile.context_window(16_000),
        Capability::MaxOutputTokens => profile.max_output_tokens(7777),
        Capability::Temperature => profile.temperature(0.25),
        Capability::MaxTurns => profile.max_turns(3),
        other => panic!("{other:?} needs a test of its effect and of its refusal"),
    }
}

#[tokio::test]
async fn every_empty_cell_is_refused() {
    let trial = Trial::new([]).await;
    for agent in AGENTS {
        for &capability in Capability::ALL {
            let target = match capability {
                Capability::LocalTarget => TargetKind::Local,
                _ => TargetKind::Docker,
            };
            let profile = using(capability, trial.profile(agent), &trial).build();
            let verdict = profile.and_then(|profile| profile.node_options(target, &[]));
            assert_eq!(
                verdict.is_ok(),
                has(agent, capability),
                "{agent}: {capability:?}"
            );
        }
    }
}

/// The first of these places that the body has.
fn first<'a>(request: &'a ModelRequest, pointers: &[&str]) -> &'a Value {
    let found = pointers.iter().find_map(|at| request.body().pointer(at));
    found.unwrap_or(&Value::Null)
}

fn has_web_tools(request: &ModelRequest) -> bool {
    let tools = request.tools();
    tools
        .iter()
        .any(|tool| tool.to_lowercase().starts_with("web"))
}

on_each!(settings_reach_the_model_on_every_protocol: codex, claude, pi, terminus);
async fn settings_reach_the_model_on_every_protocol(agent: &str) {
    for (cell, protocol) in PROTOCOLS.into_iter().filter(|&(cell, _)| has(agent, cell)) {
        let trial = Trial::new([
            Step::shell("echo ran"),
            Step::from_result(|text| Step::text(text)),
        ])
        .await;
        let is_openai = matches!(protocol, WireApi::Responses | WireApi::ChatCompletions);
        let applies = |capability| match capability {
            Capability::Temperature if agent == "pi" => is_openai,
            capability => has(agent, capability),
        };
        let settings = [
            Capability::Skills,
            Capability::WebSearch,
            Capability::ReasoningEffort,
            Capability::MaxOutputTokens,
            Capability::Temperature,
        ];
        let used = settings.into_iter().filter(|&setting| applies(setting));
        let profile = used
            .chain([cell])
            .fold(trial.profile(agent), |profile, capability| {
                using(capability, profile, &trial)
            });
        let outcome = trial.ask(profile.model("org/model:v1"), "Go.").await;
        assert_eq!(outcome.output(), "ran", "{protocol:?}");
        trial.assert_usage_is_whole(&outcome);

        let request = &trial.model.requests()[0];
        let body = request.body();
        assert_eq!(request.wire_api(), Some(protocol));
        assert_eq!(request.api_key(), Some(trial.model.key()));
        assert_eq!(request.header("x-team"), Some(TEAM));
        assert!(body["model"] == "org/model:v1" || request.path().contains("/org/model:v1:"));
        assert!(
            body.to_string().contains("Counts syllables"),
            "{protocol:?}"
        );
        assert_eq!(has_web_tools(request), applies(Capability::WebSearch));
        #[rustfmt::skip]
        let effort = first(request, &[
            "/reasoning/effort", "/reasoning_effort", "/output_config/effort", "/thinking/budget_tokens",
            "/generationConfig/thinkingConfig/thinkingLevel", "/generationConfig/thinkingConfig/thinkingBudget",
        ]);
        assert!(
            effort == "low"
                || effort == "LOW"
                || effort.as_u64().is_some_and(|budget| budget <= 2048),
            "{protocol:?}: {effort}"
        );
        if applies(Capability::MaxOutputTokens) {
            #[rustfmt::skip]
            let limit = first(request, &[
                "/max_tokens", "/max_completion_tokens", "/max_output_tokens",
                "/generationConfig/maxOutputTokens", "/generationConfig/max_output_tokens",
            ]);
            assert_eq!(limit, 7777, "{protocol:?}");
        }
        if applies(Capability::Temperature) {
            assert_eq!(
                first(request, &["/temperature", "/generationConfig/temperature"]),
                0.25
            );
        }
    }
}

#[tokio::test]
async fn extra_arguments_arrive_with_no_key_and_no_web_tools() {
    for agent in able(Capability::ExtraArgs) {
        let trial = Trial::new([Step::text("ok")]).await;
        let protocol = PROTOCOLS.into_iter().find(|&(cell, _)| has(agent, cell));
        let keyless = Provider::builder("local", trial.model.base_url(), protocol.unwrap().1);
        let profile = AgentProfile::builder_for("test", agent)
            .model("m")
            .provider(keyless);
        let profile = match agent {
            "codex" => profile.extra_args(["-c", "developer_instructions='Be terse.'"]),
            _ => using(Capability::ExtraArgs, profile, &trial),
        };
        assert_eq!(
            trial
                .ask(profile.disable_web_search(), "Go.")
                .await
                .output(),
            "ok"
        );
        let request = &trial.model.requests()[0];
        assert!(request.body().to_string().contains("Be terse."), "{agent}");
        assert!(!has_web_tools(request), "{agent}");
    }
}

#[tokio::test]
async fn the_highest_and_lowest_efforts_are_sent_as_they_are() {
    for (agent, effort, word) in [
        ("codex", ReasoningEffort::Max, "max"),
        ("claude", ReasoningEffort::XHigh, "xhigh"),
        ("pi", ReasoningEffort::XHigh, "xhigh"),
        ("pi", ReasoningEffort::None, "none"),
    ] {
        let trial = Trial::new([Step::text("ok")]).await;
        trial
            .ask(trial.profile(agent).reasoning_effort(effort), "Go.")
            .await
            .output();
        let places = [
            "/reasoning/effort",
            "/reasoning_effort",
            "/output_config/effort",
        ];
        assert_eq!(first(&trial.model.requests()[0], &places), word, "{agent}");
    }
}

#[tokio::test]
async fn a_context_window_takes_effect() {
    for agent in able(Capability::ContextWindow) {
        let trial = Trial::new([Step::shell("true"), Step::text("ok")]).await;
        let profile = using(Capability::ContextWindow, trial.profile(agent), &trial);
        let words = if agent == "terminus" { 12_000 } else { 1 };
        let outcome = trial.ask(profile, &"go ".repeat(words)).await;
        let requests = trial.model.requests();
        let takes_effect = match agent {
            // It compacts at 95%.
            "codex" => !outcome.stored(r#""model_context_window":15200"#).is_empty(),
            // It fits the reply into the window.
            "pi" => {
                requests[0].body()["max_completion_tokens"]
                    .as_u64()
                    .unwrap()
                    < 12_000
            }
            _ => requests
                .iter()
                .any(|request| request.body().to_string().contains("hand off")),
        };
        assert!(takes_effect, "{agent}");
    }
}

#[tokio::test]
async fn a_turn_limit_ends_a_model_that_goes_on() {
    for agent in able(Capability::MaxTurns) {
        let trial = Trial::new(vec![Step::shell("true"); 10]).await;
        let profile = using(Capability::MaxTurns, trial.profile(agent), &trial);
        trial
            .ask(profile, "Go.")
            .await
            .assert_failure(FailureClass::Limit, "3");
        assert_eq!(trial.model.requests().len(), 3, "{agent}");
    }
}

on_each!(a_writing_agent_changes_the_workspace: codex, claude, pi, terminus);
async fn a_writing_agent_changes_the_workspace(agent: &str) {
    let trial = Trial::new([Step::shell("echo more >> notes.txt; echo new > new.txt")]).await;
    trial.file("workspace/notes.txt", "some\n");
    let outcome = trial.ask(trial.profile(agent), "Go.").await;
    outcome.assert_workspace(&[("new.txt", "new\n"), ("notes.txt", "some\nmore\n")]);
}

#[tokio::test]
async fn read_only_holds_against_an_agent_that_tries_to_write() {
    for agent in able(Capability::ReadOnly) {
        let path = "/workspace/notes.txt";
        let (read, write) = match agent {
            "codex" => (Step::shell("cat notes.txt"), Step::shell("rm notes.txt")),
            "claude" => (
                Step::tool("Read", json!({ "file_path": path })),
                Step::tool("Write", json!({ "file_path": path, "content": "x" })),
            ),
            _ => (
                Step::tool("grep", json!({ "pattern": "orig" })),
                Step::tool("write", json!({ "path": path, "content": "x" })),
            ),
        };
        let trial = Trial::new([Step::shell("echo x > notes.txt"), write, read]).await;
        trial.file("workspace/notes.txt", "original");
        let outcome = trial.ask(trial.profile(agent).read_only(), "Go.").await;
        assert_eq!(outcome.tool_errors(), [true, true, false], "{agent}");
        assert!(outcome.tool_output().contains("original"), "{agent}");
        outcome.assert_workspace(&[("notes.txt", "original")]);
    }
}

#[tokio::test]
async fn codex_runs_tools_whichever_protocol_the_models_name_picks() {
    for (model, tool) in [("gpt-5.5", "apply_patch"), ("gpt-6.1-sol", "exec")] {
        let patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: a.txt\n+patched\n*** End Patch\nEND";
        let echo = Step::mcp_tool("everything", "echo", json!({ "message": "over MCP" }));
        let trial = Trial::new([Step::shell(patch), echo]).await;
        let profile = trial
            .profile("codex")
            .model(model)
            .mcp(super::mcp::stdio("everything"));
        let outcome = trial.ask(profile, "Go.").await;
        outcome.assert_workspace(&[("a.txt", "patched\n")]);
        assert!(outcome.tool_output().contains("Echo: over MCP"), "{model}");
        let offered = trial.model.requests()[0].tools();
        assert!(
            offered.iter().any(|name| name.ends_with(tool)),
            "{offered:?}"
        );
    }
}

#[tokio::test]
async fn claude_keeps_an_old_models_name() {
    let trial = Trial::new([Step::text("ok")]).await;
    trial
        .ask(trial.profile("claude").model("claude-opus-4-1"), "Go.")
        .await
        .output();
    assert_eq!(trial.model.requests()[0].body()["model"], "claude-opus-4-1");
}
