use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", inherit_credentials, {}); // here
}
