use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let each = for n in 0..3 {
            let square = async { n * n };
            if square > 3 { break; } // here
            square
        };
    });
}
