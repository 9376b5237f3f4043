use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write about {topic}.", colour = "red")] // here
struct Writer {
    topic: String,
}

fn main() {}
