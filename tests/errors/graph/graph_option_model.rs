use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", model = "large", {}); // here
}
