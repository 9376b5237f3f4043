use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let n = async { 1 };
        if n > 1 { return 1 } else { 2 } // here
    });
}
