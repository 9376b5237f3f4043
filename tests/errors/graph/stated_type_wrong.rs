use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft: String = Writer { topic: "compilers".into() }; // here
    });
}
