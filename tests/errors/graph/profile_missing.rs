use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", target = &docker(), {
        let draft = Writer { topic: "compilers".into() }; // here
    });
}
