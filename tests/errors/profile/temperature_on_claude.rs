use agentflow::prelude::*;

fn main() {
    let _ = AgentProfile::builder("p", Claude).temperature(0.2); // here
}
