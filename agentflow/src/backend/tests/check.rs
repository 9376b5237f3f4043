use super::*;
use crate::profile::{McpServer, ReasoningEffort};

fn problems(profile: ProfileBuilder, in_container: bool) -> Vec<String> {
    let profile = profile.build().unwrap();
    let problems = adapter(profile.spec()).check(profile.spec(), None, in_container);
    problems.iter().map(ToString::to_string).collect()
}

#[test]
fn what_an_agent_would_drop_is_refused_by_key() {
    use ReasoningEffort::*;
    let messages = || gateway(WireApi::AnthropicMessages);
    let hasty = McpServer::stdio("x", "x").tool_timeout_sec(0.5);
    let no_model = |agent| AgentProfile::builder_for("test", agent);
    let keyless = Provider::builder("p", "http://localhost/v1", WireApi::Responses);
    let two_keys = bare("codex")
        .secret_env("CODEX_API_KEY", secret("a"))
        .secret_env("OPENAI_API_KEY", secret("b"));
    #[rustfmt::skip]
    let cases = [
        (bare("codex").model("gpt-5.5").context_window(272_001), "context_window: Codex allows this model at most 272000"),
        (custom("codex").model("openai/gpt-6.1-sol").enable_web_search(), "web_search"),
        (two_keys, "secret_env.OPENAI_API_KEY: `CODEX_API_KEY` already"),
        (bare("codex").secret_env("CODEX_HOME", secret("a")), "secret_env.CODEX_HOME"),
        (bare("claude").reasoning_effort(Minimal), "only low, medium, high, xhigh, max"),
        (bare("claude").model("claude-haiku-4-5").reasoning_effort(Low), "no effort"),
        (bare("claude").model("claude-sonnet-4-6").reasoning_effort(XHigh), "only low, medium, high, max"),
        (bare("claude").max_output_tokens(128_001), "at most 128000"),
        (bare("claude").mcp(McpServer::streamable_http("x", "http://x/mcp").header("x-a", "${HOME}")), "mcps.x: Claude Code would expand"),
        (bare("claude").mcp(hasty), "mcps.x.tool_timeout_sec"),
        (custom("claude").secret_env("ANTHROPIC_API_KEY", secret("a")), "secret_env.ANTHROPIC_API_KEY"),
        (custom("pi").provider(messages()).temperature(0.1), "model_settings.temperature"),
        (custom("pi").provider(messages()).reasoning_effort(Max), "model_settings.reasoning_effort"),
        (custom("pi").context_window(4096), "model_settings.context_window"),
        (no_model("pi").provider(keyless), "model: Pi has no default"),
        (no_model("terminus"), "model: Terminus has no default"),
        (bare("terminus").max_turns(1), "model_settings.max_turns"),
    ];
    for (profile, expected) in cases {
        let found = problems(profile, true);
        assert!(
            matches!(&found[..], [only] if only.contains(expected)),
            "{expected}: {found:?}"
        );
    }
    for agent in AGENTS {
        assert_eq!(problems(bare(agent), true), [""; 0]);
        assert_eq!(
            problems(custom(agent).reasoning_effort(High), true),
            [""; 0]
        );
    }
}

#[test]
fn extra_arguments_cannot_override_the_profile() {
    let refused = |agent, args: &str| problems(bare(agent).extra_args(args.split(' ')), true).len();
    for (agent, args) in [
        ("codex", "--model other"),
        ("codex", "-mother"),
        ("codex", "--sandbox=read-only"),
        ("codex", "-c model_providers.agentflow.base_url=x"),
        ("codex", "-cweb_search=live"),
        ("codex", "--config=\"model\"=other"),
        ("codex", "review"),
        ("claude", "--setting-sources project"),
        ("claude", "--allowedTools=Bash"),
        ("claude", "--brief -- text"),
        ("pi", "-e evil.js"),
        ("pi", "--approve"),
    ] {
        assert_eq!(refused(agent, args), 1, "{agent} {args}");
    }
    for (agent, args) in [
        ("codex", "-c model_verbosity=low --color never"),
        ("claude", "--append-system-prompt terse --max-budget-usd 2"),
        ("pi", "--append-system-prompt terse --plan"),
    ] {
        assert_eq!(refused(agent, args), 0, "{agent} {args}");
    }
}

#[test]
fn pi_cannot_be_let_to_write_outside_a_container() {
    assert!(problems(bare("pi"), false)[0].starts_with("tools: Pi has no sandbox"));
    assert_eq!(problems(bare("pi").read_only(), false), [""; 0]);
}
