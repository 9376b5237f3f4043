use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        #[node(image = "rust")] // here
        let draft = Writer { topic: "compilers".into() };
    });
}
