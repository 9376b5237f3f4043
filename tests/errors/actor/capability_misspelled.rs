use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write about {topic}.", requires(readwrite))] // here
struct Writer {
    topic: String,
}

fn main() {}
