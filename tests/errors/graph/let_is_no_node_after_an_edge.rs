use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft = Writer { topic: "compilers".into() };
        let path = draft.path.clone(); // here
        let review = Reviewer { path: path.clone() };
    });
}
