use std::process::ExitCode;

use agentflow::prelude::*;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Draft {
    /// Where the article is, relative to the working directory.
    path: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Review {
    /// Whether the article can be published as it is.
    approved: bool,
    comments: Vec<String>,
}

#[actor(id = "writer", version = "1", output = Draft,
        instructions = "Write a short article about {topic} in article.md.",
        requires(read_write), artifact(name = "article", path = "article.md"))]
struct Writer {
    topic: String,
}

#[actor(id = "reviewer", version = "1", output = Review,
        instructions = "Review the article in {path}.")]
struct Reviewer {
    path: String,
}

fn writing(topic: String) -> Result<Graph<Review>, BoxError> {
    let profile = AgentProfile::load("profile.toml")?;
    let docker = Docker::image("agentflow-agents").secret("provider.key", "/run/secrets/provider");

    let graph = graph!("writing", profile = &profile, target = &docker, {
        let draft = Writer {
            topic: topic.clone(),
        };
        let review = Reviewer {
            path: draft.path.clone(),
        };
        review
    })?;
    Ok(graph)
}

#[tokio::main]
async fn main() -> Result<ExitCode, BoxError> {
    Ok(agentflow::cli::run(&writing("compilers".into())?).await)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use agentflow::testing::StandIns;

    use super::*;

    #[tokio::test]
    async fn the_reviewer_reads_what_the_writer_wrote() -> Result<(), BoxError> {
        let stand_ins = StandIns::new()
            .actor_in::<Writer>(|writer, workspace| {
                let path = "article.md".to_owned();
                fs::write(workspace.join(&path), format!("On {}.", writer.topic))?;
                Ok(Draft { path })
            })
            .actor_in::<Reviewer>(|reviewer, workspace| {
                let article = fs::read_to_string(workspace.join(reviewer.path))?;
                Ok(Review {
                    approved: article == "On parsers.",
                    comments: Vec::new(),
                })
            });

        let run = stand_ins.run(&writing("parsers".into())?).await?;
        assert!(run.output()?.approved);
        Ok(())
    }
}
