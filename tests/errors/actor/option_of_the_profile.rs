use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write about {topic}.", model = "large")] // here
struct Writer {
    topic: String,
}

fn main() {}
