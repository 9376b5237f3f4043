use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let mut draft = Writer { topic: "compilers".into() }; // here
        #[node(max_rounds = 3)]
        let fixed = loop {
            let tests = Command::new("make").allow_failure();
            if tests.success() { break; }
        };
    });
}
