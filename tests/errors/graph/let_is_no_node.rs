use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let limit = 3_u32; // here
        let double = async { limit * 2 };
    });
}
