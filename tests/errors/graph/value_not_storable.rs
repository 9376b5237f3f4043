use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let now = async { std::time::Instant::now() }; // here
    });
}
