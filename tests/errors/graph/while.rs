use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let n = while true { async { 1 } }; // here
    });
}
