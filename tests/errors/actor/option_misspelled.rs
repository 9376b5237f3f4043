use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instruction = "Write.")] // here
struct Writer {
    topic: String,
}

fn main() {}
