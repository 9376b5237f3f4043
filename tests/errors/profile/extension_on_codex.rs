use agentflow::prelude::*;

fn main() {
    let _ = AgentProfile::builder("p", Codex).extension("tools.ts"); // here
}
