use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let tries = async { 2 };
        #[node(retries = tries)] // here
        let draft = Writer { topic: "compilers".into() };
    });
}
