//! The "writing" graph: a writer, then a reviewer fed by the writer's typed output.

use std::{path::PathBuf, process::ExitCode};

use agentflow::{
    lifecycle::{RunEvent, RunEventKind},
    prelude::*,
    testing::{Script, ScriptedModel, Step},
    trace::Event,
};
use clap::Parser;

#[derive(Serialize, Deserialize, JsonSchema)]
struct DraftInput {
    topic: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
struct DraftOutput {
    /// Where the article is, relative to the working directory.
    path: String,
}

#[actor(id = "example.writer", version = "1", output = DraftOutput,
        instructions = "Write a short article about {topic} in article.md.",
        requires(read_write), artifact(name = "article", path = "article.md"))]
struct Writer(DraftInput);

#[actor(id = "example.reviewer", version = "1")]
struct Reviewer {
    path: String,
}

impl Instructions for Reviewer {
    fn instructions(&self) -> InstructionBundle {
        InstructionBundle::new(format!("Review {}.", self.path))
    }
}

/// Runs a writer and a reviewer in containers, on a scripted model unless a profile is given.
#[derive(Parser)]
struct Arguments {
    /// A profile for a real provider, such as examples/profiles/openai.toml.
    #[arg(long, requires = "key_file")]
    profile: Option<PathBuf>,
    /// The file that holds the provider's key.
    #[arg(long, requires = "profile")]
    key_file: Option<PathBuf>,
    /// Where the run is stored.
    #[arg(long, default_value = ".agentflow")]
    store: PathBuf,
}

const IMAGE: &str = "agentflow-agents";

#[tokio::main]
async fn main() -> ExitCode {
    match demo(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn demo(arguments: Arguments) -> Result<(), BoxError> {
    let model;
    let (profile, docker) = match arguments.profile.zip(arguments.key_file) {
        Some((profile, key_file)) => {
            let profile = AgentProfile::load(profile)?;
            let [secret] = Vec::from_iter(profile.spec().secret_files())[..] else {
                return Err("the demo takes a profile that names exactly one secret file".into());
            };
            let docker = Docker::image(IMAGE).secret(key_file, secret.path());
            (profile, docker)
        }
        None => {
            model = ScriptedModel::start(script()).await?;
            (model.codex().build()?.erase(), model.docker(IMAGE))
        }
    };

    let writing = graph!("writing", profile = &profile, target = &docker, {
        let draft = Writer(DraftInput {
            topic: "compilers".into(),
        });

        #[node(retries = 2)]
        let review = Reviewer {
            path: draft.path.clone(),
        };

        (draft, review)
    })?;

    let run = ResilientOrchestrator::open(arguments.store)?
        .observe(narrate)
        .run(&writing)
        .await?;
    let (draft, review) = run.output()?;
    let article = run
        .artifact("draft", "article")?
        .ok_or("the writer left no article.md")?;
    println!("draft:   {draft:?}");
    println!("review:  {review:?}");
    println!("article: {}", article.display());
    Ok(())
}

/// What the model says. Codex itself is real, and runs these commands in its container.
fn script() -> Script {
    let article = "printf '# Compilers\\n\\nA compiler finds your mistakes before they cost anything.\\n' > article.md";
    let verdict = |output: &str| {
        let words = output.split_whitespace().last().unwrap_or("no");
        Step::text(format!("Clear and brief, at {words} words."))
    };
    Script::new()
        .when(
            "Write a short article",
            [
                Step::shell(article),
                Step::answer(DraftOutput {
                    path: "article.md".into(),
                }),
            ],
        )
        .when(
            "Review article.md",
            [
                Step::shell("wc -w < article.md"),
                Step::from_result(verdict),
            ],
        )
}

fn narrate(event: &RunEvent) {
    match &event.kind {
        RunEventKind::Provisioning(step) => eprintln!("{}", step.escape_debug()),
        RunEventKind::Agent {
            node,
            event: Event::Started { backend, .. },
        } => eprintln!("{node}: started {backend}"),
        RunEventKind::Agent {
            node,
            event: Event::ToolCall { name, .. },
        } => eprintln!("{node}: calls {}", name.escape_debug()),
        RunEventKind::Node(node) if !node.state.is_active() => {
            eprintln!("{}: {}", node.id, node.state)
        }
        _ => {}
    }
}
