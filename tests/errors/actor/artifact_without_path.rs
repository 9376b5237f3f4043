use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write.", artifact(name = "a"))] // here
struct Writer {
    topic: String,
}

fn main() {}
