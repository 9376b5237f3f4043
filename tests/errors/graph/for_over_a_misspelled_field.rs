use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft = Writer { topic: "compilers".into() };
        let each = for part in draft.pth.split('/') { Reviewer { path: part } }; // here
    });
}
