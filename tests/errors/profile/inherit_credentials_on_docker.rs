use agentflow::prelude::*;

fn main() {
    let _ = Docker::image("agents").inherit_credentials(); // here
}
