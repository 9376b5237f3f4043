use agentflow::prelude::*;

#[actor(id = "writer", version = "1", instructions = "Write.")]
struct Writer(String, u32); // here

fn main() {}
