use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write.", artifact(name = "a", path = "a"), artifact(name = "a", path = "b"))] // here
struct Writer {
    topic: String,
}

fn main() {}
