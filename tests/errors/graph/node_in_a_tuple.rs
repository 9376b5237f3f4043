use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft = Writer { topic: "compilers".into() };
        (draft.words, Reviewer { path: draft.path }) // here
    });
}
