use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", concurrency = 2); // here
}
