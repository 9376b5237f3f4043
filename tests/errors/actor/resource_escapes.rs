use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write.", resource(name = "../style.md", text = "Be brief."))] // here
struct Writer {
    topic: String,
}

fn main() {}
