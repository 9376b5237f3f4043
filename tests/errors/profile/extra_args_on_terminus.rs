use agentflow::prelude::*;

fn main() {
    let _ = AgentProfile::builder("p", Terminus).extra_args(["--fast"]); // here
}
