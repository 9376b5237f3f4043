use agentflow::prelude::*;

#[actor(id = "writer", version = "", instructions = "Write.")] // here
struct Writer {
    topic: String,
}

fn main() {}
