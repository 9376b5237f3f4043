use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        #[node(max_rounds = 3)]
        let fixed = loop { // here
            let tests = Command::new("make").allow_failure();
        };
    });
}
