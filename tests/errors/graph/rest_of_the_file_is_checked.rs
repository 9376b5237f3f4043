use agentflow::prelude::*;

fn main() {
    let graph = graph!("g", {
        #[node(retry = 2)] // here
        let first = async { 1 };
        let second = loop { break; }; // here
    })
    .unwrap();
    println!("{}", graph.name());
    let _: u32 = "unrelated"; // here
}
