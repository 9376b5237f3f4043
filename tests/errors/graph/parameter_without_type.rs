use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", |path| {}); // here
}
