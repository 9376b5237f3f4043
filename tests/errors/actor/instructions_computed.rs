use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = String::from("Write."))] // here
struct Writer {
    topic: String,
}

fn main() {}
