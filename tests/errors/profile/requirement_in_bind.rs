use agentflow::prelude::*;
use agentflow_tests::roles::*;

#[actor(id = "triage", version = "1", instructions = "Triage.", requires(read_write, mcp))]
struct Triage;

fn main() {
    let _ = Triage.bind("triage", &profile(Pi), docker()); // here
}
