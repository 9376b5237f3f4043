//! The capability table: every cell, its page in the manual, and custom backends.

use agentflow::{
    AgentProfile,
    profile::{
        BACKEND_CAPABILITIES, Capability, Codex, McpServer, Prices, Requirements, SecretRef,
        Terminus, cap, register_backend_capabilities,
    },
    target::TargetKind,
    trace::Usage,
};

use super::{Folder, SKILL, assert_refused};

const BACKENDS: [&str; 4] = ["codex", "claude", "pi", "terminus"];

fn has(backend: &str, capability: Capability) -> bool {
    BACKEND_CAPABILITIES
        .get(backend)
        .unwrap()
        .contains(&capability)
}

#[test]
fn the_manual_shows_the_table() {
    let manual = include_str!("../../../docs/profiles.md");
    let rows = manual
        .lines()
        .skip_while(|line| !line.starts_with("| Capability | Codex |"));
    let rows = rows.skip(2).take_while(|line| line.starts_with('|'));
    let row = |&capability: &Capability| {
        let cells = BACKENDS.map(|backend| {
            if has(backend, capability) {
                "yes"
            } else {
                "no"
            }
        });
        format!("| `{capability}` | {} |", cells.join(" | "))
    };
    assert_eq!(
        Vec::from_iter(rows),
        Vec::from_iter(Capability::ALL.iter().map(row))
    );
}

#[test]
fn each_cell_is_accepted_or_refused_in_a_file() {
    let folder = Folder::new();
    folder.write("skill/SKILL.md", SKILL);
    folder.write("tool.js", "export default () => {}");
    let provider = |api: &str| {
        format!("provider = {{ name = 'p', base_url = 'http://p', wire_api = '{api}' }}")
    };
    let server = |rest| format!("[[mcps]]\nname = 's'\ntransport = 'stdio'\ncommand = 's'\n{rest}");
    for backend in BACKENDS {
        for &capability in Capability::ALL {
            let mut target = TargetKind::Docker;
            let keys = match capability.name() {
                access @ ("read_write" | "read_only") => format!("tools = '{access}'"),
                "mcp" => server(""),
                "mcp_startup_timeout" => server("startup_timeout_sec = 5"),
                "mcp_tool_timeout" => server("tool_timeout_sec = 1.5"),
                "skills" => "skills = ['skill']".into(),
                "extensions" => "extensions = ['tool.js']".into(),
                "extra_args" => "extra_args = ['-x']".into(),
                "web_search" => "model_settings.web_search = 'live'".into(),
                "reasoning_effort" => "model_settings.reasoning_effort = 'high'".into(),
                limit @ ("context_window" | "max_output_tokens") if backend == "pi" => {
                    format!(
                        "model = 'm'\n{}\nmodel_settings.{limit} = 9",
                        provider("responses")
                    )
                }
                setting
                @ ("context_window" | "max_output_tokens" | "temperature" | "max_turns") => {
                    format!("model_settings.{setting} = 2")
                }
                "local_target" => {
                    target = TargetKind::Local;
                    String::new()
                }
                protocol => provider(protocol),
            };
            let options = folder
                .load(backend, &keys)
                .and_then(|p| p.node_options(target, &[]));
            match options {
                Ok(options) => assert!(
                    has(backend, capability) && options.capabilities.contains(&capability),
                    "{backend} took {capability}"
                ),
                Err(problems) => assert!(
                    !has(backend, capability)
                        && problems
                            .to_string()
                            .contains(&format!("the `{backend}` backend")),
                    "{backend}, {capability}: {problems}"
                ),
            }
        }
    }
}

#[test]
fn node_options_reports_every_problem_at_once() {
    let terminus = AgentProfile::builder("t", Terminus).build().unwrap();
    let required = <(cap::Mcp, (cap::ReadWrite, (cap::ExtraArgs, ())))>::capabilities();
    let problems = terminus
        .node_options(TargetKind::Local, &required)
        .unwrap_err();
    let keys = Vec::from_iter(problems.iter().map(|problem| problem.location[0].as_str()));
    assert_eq!(keys, ["target", "requires(mcp)", "requires(extra_args)"]);
}

#[test]
fn a_profile_cannot_withhold_what_an_actor_requires() {
    let codex = || AgentProfile::builder("p", Codex);
    for (builder, required, setting) in [
        (codex().read_only(), Capability::ReadWrite, "read_only"),
        (codex(), Capability::ReadOnly, "read_write"),
        (
            codex().disable_web_search(),
            Capability::WebSearch,
            "disabled",
        ),
    ] {
        let options = builder
            .build()
            .unwrap()
            .node_options(TargetKind::Docker, &[required]);
        assert_refused(options, &format!("requires({required})"), setting);
    }
}

#[test]
fn node_options_names_each_secret_file_once() {
    let [a, b] = ["/s/a", "/s/b"].map(SecretRef::new);
    let server = McpServer::stdio("s", "s")
        .secret_env("C", a.clone())
        .secret_env("D", b.clone());
    let profile = AgentProfile::builder("p", Codex)
        .secret_env("B", b.clone())
        .mcp(server);
    let options = profile
        .build()
        .unwrap()
        .node_options(TargetKind::Docker, &[])
        .unwrap();
    assert_eq!(options.secret_files, [a, b]);
    assert_eq!(options.timeout.as_secs(), 1800);
}

#[test]
fn a_custom_backend_is_known_once_it_is_registered() {
    let folder = Folder::new();
    assert_refused(
        folder.load("in-house", ""),
        "agent",
        "register_backend_capabilities",
    );
    register_backend_capabilities("in-house", [Capability::ReadWrite]).unwrap();
    let profile = folder.load("in-house", "").unwrap();
    assert_refused(
        folder.load("in-house", "tools = 'read_only'"),
        "tools",
        "`in-house` backend",
    );
    for taken in ["in-house", "codex"] {
        let error = register_backend_capabilities(taken, []).unwrap_err();
        assert!(error.reason.contains("already registered"));
    }

    // A program that never registered the name can read the record, and can't run it.
    let json = serde_json::to_string(&profile)
        .unwrap()
        .replace("in-house", "elsewhere");
    let foreign: AgentProfile = serde_json::from_str(&json).unwrap();
    assert_refused(
        foreign.node_options(TargetKind::Docker, &[]),
        "agent",
        "`elsewhere`",
    );
}

#[test]
fn cached_tokens_have_their_own_price() {
    let usage = Usage {
        input_tokens: 3_000_000,
        cached_input_tokens: 1_000_000,
        output_tokens: 500_000,
        cost_usd: None,
    };
    let prices = |cached_input| Prices {
        input: 2.0,
        cached_input,
        output: 10.0,
    };
    assert_eq!(prices(Some(0.5)).cost(&usage), 9.5);
    assert_eq!(prices(None).cost(&usage), 11.0);
}
