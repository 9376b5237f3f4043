use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let review = Reviewer { path: draft.path.clone() }; // here
        let draft = Writer { topic: "compilers".into() };
    });
}
