use agentflow::prelude::*;

#[actor(version = "1", instructions = "Write.")] // here
struct Writer {
    topic: String,
}

fn main() {}
