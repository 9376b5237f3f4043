use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = include_str!("none.md"))] // here
struct Writer {
    topic: String,
}

fn main() {}
