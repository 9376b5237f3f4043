use agentflow::prelude::*;

fn main() {
    let _ = AgentProfile::builder("p", Codex).max_turns(10); // here
}
