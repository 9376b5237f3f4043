use agentflow::prelude::*;

fn main() {
    let sub = graph!("sub", |n: u32| { async { n + 1 } }).unwrap();
    let _ = graph!("g", {
        let next = sub; // here
    });
}
