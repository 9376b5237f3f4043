use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        #[node(profile = &claude)] // here
        let n = async { 1 };
    });
}
