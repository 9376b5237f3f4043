use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        #[node(max_rounds = 3)]
        let fixed = loop {
            let tests = Command::new("make").allow_failure();
            if tests.success() { break; }
            if tests.exit_code == 1 { Command::new("fix"); } // here
        };
    });
}
