use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", concurency = 2, {}); // here
}
