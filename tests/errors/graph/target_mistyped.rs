use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", target = "agents", {}); // here
}
