use agentflow::prelude::*;
use agentflow_tests::roles::*;

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        #[node(profile = &profile(Claude))] // here
        let tests = Command::new("make");
    });
}
