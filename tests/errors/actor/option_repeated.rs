use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write about {topic}.", version = "2")] // here
struct Writer {
    topic: String,
}

fn main() {}
