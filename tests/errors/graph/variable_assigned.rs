use agentflow::prelude::*;

fn main() {
    let count = 0;
    let _ = graph!("g", {
        let n = async { count += 1 }; // here
    });
}
