use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = include_str!("prompt.md"))] // here
struct Writer {
    topic: String,
}

fn main() {}
