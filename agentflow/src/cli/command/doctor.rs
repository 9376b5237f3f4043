//! `agentflow doctor`.

use std::{collections::BTreeMap, time::Duration};

use bollard::query_parameters::InspectImageOptions;
use clap::{Args, builder::PossibleValuesParser};
use serde::Serialize;

use super::{
    Format,
    image::{AGENTS, DEFAULT_IMAGE, pinned},
};
use crate::{
    Command, Graph, ResilientOrchestrator,
    cli::{
        Exit, Result,
        text::{Style, Text, print_json},
        words,
    },
    target::{Docker, Network, docker::Engine},
};

#[derive(Args)]
pub(super) struct Doctor {
    /// The image to check
    #[arg(long, value_name = "NAME", default_value = DEFAULT_IMAGE)]
    image: String,
    /// The agents that it must have [default: any one]
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(AGENTS))]
    agents: Vec<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Ok,
    /// An agent that nobody asked for is not installed.
    Absent,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    verdict: Verdict,
    found: String,
    fix: Option<String>,
}

impl Finding {
    fn ok(check: &'static str, found: impl ToString) -> Self {
        Self {
            check,
            verdict: Verdict::Ok,
            found: found.to_string(),
            fix: None,
        }
    }

    fn failed(check: &'static str, found: impl ToString, fix: impl ToString) -> Self {
        Self {
            verdict: Verdict::Failed,
            fix: Some(fix.to_string()),
            ..Self::ok(check, found)
        }
    }
}

impl Doctor {
    pub(super) async fn run(self) -> Result<Exit> {
        let mut findings = Vec::new();
        let obstacle = self.examine(&mut findings).await.err();
        findings.extend(obstacle);
        if self.format.json {
            print_json(&findings)?;
        } else {
            let mut text = Text::new();
            for Finding {
                check,
                verdict,
                found,
                fix,
            } in &findings
            {
                match verdict {
                    Verdict::Ok => text.put(Style::Good, "ok      "),
                    Verdict::Absent => text.put(Style::Dim, "absent  "),
                    Verdict::Failed => text.put(Style::Bad, "failed  "),
                };
                text.put(Style::Bold, format_args!("{check:<11}"))
                    .line(Style::Plain, found);
                if let Some(fix) = fix {
                    text.line(Style::Warning, format_args!("{:19}fix: {fix}", ""));
                }
            }
            text.print()?;
        }
        Ok(Exit::success_if(
            findings
                .iter()
                .all(|finding| finding.verdict != Verdict::Failed),
        ))
    }

    /// An error is a finding after which nothing more can be checked.
    async fn examine(&self, findings: &mut Vec<Finding>) -> Result<(), Finding> {
        let engine = Engine::connect().await.map_err(|failure| {
            Finding::failed(
                "engine",
                failure.message,
                "install Docker or Podman, so that `docker info` works for this user",
            )
        })?;
        let version = engine
            .version
            .version
            .as_deref()
            .unwrap_or("of unknown version");
        let name = if engine.is_podman() {
            "Podman"
        } else {
            "Docker"
        };
        findings.push(Finding::ok(
            "engine",
            format_args!("{name} {version} at {}", engine.host),
        ));

        let image = engine
            .client
            .inspect_image(&self.image, None::<InspectImageOptions>)
            .await;
        let image = image.map_err(|error| Finding::failed("image", error, self.rebuild()))?;
        let id = image.id.unwrap_or_default();
        findings.push(Finding::ok(
            "image",
            format_args!("{}, {id:.19}", self.image),
        ));

        let report = self.probe().await.map_err(|error| {
            let fix = "the image needs `sh`, and the engine must be able to mount from TMPDIR";
            Finding::failed("container", error, fix)
        })?;
        findings.push(Finding::ok(
            "container",
            "starts, mounts its workspace and runs a command",
        ));

        let installed = BTreeMap::from_iter(report.lines().filter_map(|line| line.split_once(' ')));
        let has_any = AGENTS
            .iter()
            .any(|agent| installed.contains_key(programs(agent)[0]));
        for agent in AGENTS {
            let mut finding = self.agent(agent, &installed);
            let is_needed = self.agents.iter().any(|needed| needed == agent) || !has_any;
            if !is_needed && !installed.contains_key(programs(agent)[0]) {
                (finding.verdict, finding.fix) = (Verdict::Absent, None);
            }
            findings.push(finding);
        }
        Ok(())
    }

    /// Asks for the versions from a node like any other, which also shows that nodes can run.
    async fn probe(&self) -> Result<String> {
        let script = Command::new("sh").args(["-c", include_str!("versions.sh")]);
        let target = Docker::image(&self.image).network(Network::None);
        let mut graph = Graph::builder("doctor");
        let versions = script
            .timeout(Duration::from_secs(120))
            .bind("versions", target);
        let versions = versions.add_to(&mut graph)?;
        let run = ResilientOrchestrator::temporary()?
            .run(&graph.finish(versions)?)
            .await?;
        Ok(run.output().map_err(|ending| ending.failure)?.stdout)
    }

    fn agent(&self, agent: &'static str, installed: &BTreeMap<&str, &str>) -> Finding {
        let mut versions = Vec::new();
        for program in programs(agent) {
            let Some(found) = installed.get(program).map(|found| found.trim()) else {
                return Finding::failed(
                    agent,
                    format_args!("{program} is not installed"),
                    self.rebuild(),
                );
            };
            match pinned(program) {
                Some(wanted) if !found.split(' ').any(|word| word == wanted) => {
                    let found = format!(
                        "{program} says {:?}, and the adapter needs {wanted}",
                        words::brief(found, 100)
                    );
                    return Finding::failed(agent, found, self.rebuild());
                }
                wanted => {
                    versions.push(format!("{program} {}", wanted.as_deref().unwrap_or(found)))
                }
            }
        }
        Finding::ok(agent, words::list(versions))
    }

    fn rebuild(&self) -> String {
        let mut args = vec!["image".to_owned(), "build".to_owned()];
        if self.image != DEFAULT_IMAGE {
            args.extend(["--tag".into(), self.image.clone()]);
        }
        words::command_line("agentflow", &args)
    }
}

/// What an agent is made of, itself first.
fn programs(agent: &str) -> Vec<&str> {
    match agent {
        "terminus" => vec!["harbor", "litellm", "tmux"],
        agent => vec![agent],
    }
}
