//! `agentflow image build`, and what the image pins.

use std::collections::HashMap;

use bollard::{
    errors::Error,
    query_parameters::{BuildImageOptionsBuilder, InspectImageOptions},
};
use clap::{Args, builder::PossibleValuesParser};
use futures_util::StreamExt;
use serde_json::{Value, json};

use super::Format;
use crate::{
    cli::{
        Exit, Result,
        text::{Style, Text, print_json},
    },
    target::docker::Engine,
};

pub(super) const DEFAULT_IMAGE: &str = "agentflow-agents";
pub(super) const AGENTS: [&str; 4] = ["codex", "claude", "pi", "terminus"];

const DOCKERFILE: &str = include_str!("../../../image/Dockerfile");
const HARBOR_LOCK: &str = include_str!("../../../image/harbor.lock.json");

/// The version at which the image installs an agent or one of Terminus's libraries.
pub(super) fn pinned(program: &str) -> Option<String> {
    let word_after = |mark: &str| DOCKERFILE.split_once(mark)?.1.split_whitespace().next();
    Some(match program {
        "harbor" => serde_json::from_str::<Value>(HARBOR_LOCK).ok()?["version"]
            .as_str()?
            .into(),
        "litellm" => word_after("litellm==")?.trim_end_matches(';').into(),
        agent => word_after(&format!("{agent}) package="))?
            .rsplit('@')
            .next()?
            .into(),
    })
}

#[derive(Args)]
pub(super) struct Build {
    /// The agents to install
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(AGENTS), default_values = AGENTS)]
    agents: Vec<String>,
    /// The image's name
    #[arg(long, short, value_name = "NAME", default_value = DEFAULT_IMAGE)]
    tag: String,
    /// Another Debian 13 image with Node 22.19 or later to start from
    #[arg(long, value_name = "IMAGE")]
    base: Option<String>,
    /// The network of the build's steps, such as `host`
    #[arg(long)]
    network: Option<String>,
    /// Run every step again
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    format: Format,
}

impl Build {
    pub(super) async fn run(self) -> Result<Exit> {
        let engine = Engine::connect().await.map_err(|failure| failure.message)?;
        let mut arguments = HashMap::from([("AGENTS", self.agents.join(" "))]);
        arguments.extend(self.base.map(|base| ("BASE", base)));
        let mut options = BuildImageOptionsBuilder::new()
            .t(&self.tag)
            .buildargs(&arguments)
            .nocache(self.no_cache)
            .rm(true)
            .forcerm(true)
            .build();
        options.networkmode = self.network;

        let context = bollard::body_full(context()?.into());
        let mut steps = engine.client.build_image(options, None, Some(context));
        while let Some(step) = steps.next().await {
            let step = step.map_err(|error| {
                let cause = match error {
                    Error::DockerStreamError { error } => error,
                    other => other.to_string(),
                };
                format!(
                    "the build failed: {}\nIt downloads from Debian, npm and PyPI. \
                     Behind a proxy, try --network host, or --base with an image that trusts it.",
                    cause.split_whitespace().collect::<Vec<_>>().join(" ")
                )
            })?;
            let pulled = step
                .status
                .filter(|_| step.progress_detail.and_then(|bytes| bytes.total).is_none());
            let output = step.stream.or(pulled).unwrap_or_default();
            Text::new()
                .block(0, Style::Dim, console::strip_ansi_codes(&output).trim_end())
                .eprint();
        }

        let id = engine
            .client
            .inspect_image(&self.tag, None::<InspectImageOptions>)
            .await?
            .id;
        if self.format.json {
            print_json(&json!({ "image": self.tag, "id": id, "agents": self.agents }))?;
        } else {
            let built = format_args!("built {} with {}", self.tag, self.agents.join(", "));
            Text::new().line(Style::Good, built).print()?;
        }
        Ok(Exit::Success)
    }
}

fn context() -> std::io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in [
        ("Dockerfile", DOCKERFILE),
        ("harbor.lock.json", HARBOR_LOCK),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, content.as_bytes())?;
    }
    archive.into_inner()
}
