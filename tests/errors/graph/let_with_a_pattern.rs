use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let (a, b) = async { (1, 2) }; // here
    });
}
