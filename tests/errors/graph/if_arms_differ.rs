use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft = Writer { topic: "compilers".into() };
        let next = if draft.words > 100 {
            Reviewer { path: draft.path.clone() }
        } else { // here
            Writer { topic: "more".into() }
        };
    });
}
