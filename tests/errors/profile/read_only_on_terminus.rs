use agentflow::prelude::*;

fn main() {
    let _ = AgentProfile::builder("p", Terminus).read_only(); // here
}
