use agentflow::prelude::*;

fn make(n: u32) -> Graph<u32> {
    graph!("sub", { async { n } }).unwrap()
}

fn main() {
    let _ = graph!("g", {
        let n = async { 1 };
        let next = make(*n); // here
    });
}
