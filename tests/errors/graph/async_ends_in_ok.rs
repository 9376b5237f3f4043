use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let n = async { Ok("1".parse::<u32>()?) }; // here
    });
}
