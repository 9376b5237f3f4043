use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let mut n = async { 1 }; // here
        n
    });
}
