use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let n = async { Some(1) };
        let m = if let Some(n) = n { async { n + 1 } }; // here
    });
}
