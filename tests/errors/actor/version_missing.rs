use agentflow::prelude::*;

#[actor(id = "writer", instructions = "Write.")] // here
struct Writer {
    topic: String,
}

fn main() {}
