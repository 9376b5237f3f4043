use agentflow::prelude::*;

fn paths(writer: &Writer) -> Vec<String> {
    vec![writer.topic.clone()]
}

#[actor(id = "writer", version = "1", instructions = "Write.", artifacts = paths)] // here
struct Writer {
    topic: String,
}

fn main() {}
