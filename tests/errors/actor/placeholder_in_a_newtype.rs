use agentflow::prelude::*;

#[derive(Serialize, JsonSchema)]
struct Brief {
    topic: String,
}

#[actor(id = "writer", version = "1", instructions = "Write about {topics}.")] // here
struct Writer(Brief);

fn main() {}
