use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft = Writer { topic: "compilers".into() };
        if draft.words > 100 {
            Some(draft)
        } else {
            Writer { topic: "more".into() } // here
        }
    });
}
