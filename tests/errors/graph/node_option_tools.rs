use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        #[node(tools = "read_only")] // here
        let draft = Writer { topic: "compilers".into() };
    });
}
