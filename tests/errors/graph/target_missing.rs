use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let tests = Command::new("make"); // here
    });
}
