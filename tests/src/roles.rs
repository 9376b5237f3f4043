//! The actors of a small writing workflow, and something to bind them to.

use agentflow::prelude::*;

/// What a [`Writer`] answers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    /// Where the article is.
    pub path: String,
    /// How long it is.
    pub words: u32,
}

/// Writes an article.
#[actor(id = "test.writer", version = "1", output = Draft, instructions = "Write about {topic}.")]
pub struct Writer {
    /// What it is about.
    pub topic: String,
}

/// Comments on an article.
#[actor(id = "test.reviewer", version = "1", instructions = "Review {path}.")]
pub struct Reviewer {
    /// Where the article is.
    pub path: String,
}

/// A profile that is never run.
pub fn profile<B: agentflow::profile::Backend>(backend: B) -> AgentProfile<B> {
    let builder = AgentProfile::builder(B::NAME, backend).model("example-model");
    builder.build().expect("the profile is valid")
}

/// A target that is never run.
pub fn docker() -> Docker {
    Docker::image("agentflow-agents")
}
