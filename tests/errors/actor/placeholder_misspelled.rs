use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write about {topics}.")] // here
struct Writer {
    topic: String,
}

fn main() {}
