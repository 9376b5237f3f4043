use agentflow::prelude::*;

fn main() {
    let _ = graph!(concurrency = 2, {}); // here
}
