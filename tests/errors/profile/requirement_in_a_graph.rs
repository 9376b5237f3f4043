use agentflow::prelude::*;
use agentflow_tests::roles::*;

#[actor(id = "triage", version = "1", instructions = "Triage.", requires(read_write, mcp))]
struct Triage;

fn main() {
    let _ = graph!("g", profile = &profile(Pi), target = &docker(), {
        let triage = Triage; // here
    });
}
