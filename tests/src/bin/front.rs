//! A user's program on the standard front, with the graph that `GRAPH` names. Without that
//! variable it is the `agentflow` command, whose own binary only its package's tests can name.

use std::{env, process::ExitCode};

use agentflow::{
    cli,
    prelude::*,
    profile::Prices,
    testing::{Script, ScriptedModel, Step},
};

/// Prints text that would retitle a terminal, clear it and reverse the line.
const HOSTILE: &str = r"printf 'odd \033]0;title\007\033[2J\302\2332J\342\200\256 text\n'";

#[actor(id = "test.counter", version = "1", output = u32,
        instructions = "Count the words in {text}.", artifact(name = "words", path = "words.txt"))]
struct Counter {
    text: String,
}

fn sh(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

#[tokio::main]
async fn main() -> Result<ExitCode, BoxError> {
    let Ok(name) = env::var("GRAPH") else {
        return Ok(cli::main().await);
    };
    let local = Local::new();
    let graph = match name.as_str() {
        "edit" => graph!("edit", target = &local, workspace = "repo", {
            let edit = sh(&format!(
                r"printf 'two\r\n' >> notes.txt; {HOSTILE} | tee odd.txt"
            ));
            let said = async { edit.stdout.clone() };
            said
        })?,
        "binary" | "live" => {
            let workspace = if name == "live" {
                Workspace::live("repo")
            } else {
                "repo".into()
            };
            graph!("binary", target = &local, workspace = workspace, {
                let write = sh(r"printf '\377' > image");
                write.stdout.clone()
            })?
        }
        "fail" => graph!("fail", target = &local, {
            let build = sh(&format!(
                "echo compiling; {HOSTILE} >&2; echo no such crate >&2; exit 3"
            ));
            let ship = async { build.stdout.clone() };
            ship
        })?,
        "panic" => graph!("panic", {
            let parse = async { "x".parse::<u8>().expect("a number").to_string() };
            parse
        })?,
        "wide" => graph!("wide", {
            #[node(fallible)]
            let halves = for n in 0..300_u32 {
                async { if n == 250 { Err("too large")? } else { n / 2 } }
            };
            let count = async { halves.iter().flatten().count().to_string() };
            count
        })?,
        "gate" => {
            let gate = env::current_dir()?.join("gate").display().to_string();
            graph!("gate", target = &local, {
                let wait =
                    sh(r#"echo before; until [ -e "$0" ]; do sleep 0.05; done; printf after"#)
                        .arg(&gate);
                let said = async { wait.stdout.clone() };
                said
            })?
        }
        "plan" => {
            let profile = AgentProfile::load("profile.toml")?;
            let docker = Docker::image("agentflow-agents")
                .secret("provider.key", "/run/secrets/provider")
                .secret("provider.key", "/run/secrets/unused")
                .mount(Mount::read_only("repo", "/data"));
            graph!("plan", profile = &profile, target = &docker, {
                let first = Counter { text: "a b".into() };
                let second = Counter {
                    text: first.to_string(),
                };
                let said = async { second.to_string() };
                said
            })?
        }
        _ => return agents().await,
    };
    Ok(cli::run(&graph).await)
}

/// One node on each backend, and one whose key is refused.
async fn agents() -> Result<ExitCode, BoxError> {
    let count = Step::shell(format!("{HOSTILE}; echo a b c > words.txt; sleep 1"));
    let script = Script::new()
        .when("refused", [Step::fail_with(401, "that key has expired")])
        .otherwise([count, Step::answer(3)]);
    let model = ScriptedModel::start(script).await?;
    let docker = model.docker("agentflow-agents");
    let prices = Prices {
        input: 100.0,
        cached_input: None,
        output: 100.0,
    };
    let codex = model.codex().prices(prices).build()?;
    let (claude, pi, terminus) = (
        model.claude().build()?,
        model.pi().build()?,
        model.terminus().build()?,
    );
    let graph = graph!("agents", target = &docker, {
        #[node(profile = &codex)]
        let on_codex = Counter {
            text: "a b c".into(),
        };
        #[node(profile = &claude)]
        let on_claude = Counter {
            text: "a b c".into(),
        };
        #[node(profile = &pi)]
        let on_pi = Counter {
            text: "a b c".into(),
        };
        #[node(profile = &terminus)]
        let on_terminus = Counter {
            text: "a b c".into(),
        };
        #[node(profile = &pi)]
        let refused = Counter {
            text: "what is refused".into(),
        };
        (on_codex, on_claude, on_pi, on_terminus, refused)
    })?;
    Ok(cli::run(&graph).await)
}
