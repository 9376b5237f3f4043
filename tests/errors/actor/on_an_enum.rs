use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write.")] // here
enum Writer {}

fn main() {}
