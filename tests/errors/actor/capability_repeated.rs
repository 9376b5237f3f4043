use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write about {topic}.", requires(mcp, mcp))] // here
struct Writer {
    topic: String,
}

fn main() {}
