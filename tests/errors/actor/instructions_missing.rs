use agentflow::prelude::*;

#[actor(id = "writer", version = "1")]
struct Writer; // here

fn main() {}
