use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let n = async { 1_u32 };
        let m = if n { async { 2 } }; // here
    });
}
