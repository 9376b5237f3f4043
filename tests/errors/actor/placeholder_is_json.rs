use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = r#"Answer {"ok": true}."#)] // here
struct Writer {
    topic: String,
}

fn main() {}
