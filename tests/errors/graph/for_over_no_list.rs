use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft = Writer { topic: "compilers".into() };
        let each = for word in draft.words { async { word } }; // here
    });
}
