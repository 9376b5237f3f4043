use agentflow::prelude::*;

struct Draft;

#[actor(id = "writer", version = "1", instructions = "Write.", output = Draft)] // here
struct Writer {
    topic: String,
}

fn main() {}
