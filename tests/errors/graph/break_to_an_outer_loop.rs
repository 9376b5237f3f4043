use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        #[node(max_rounds = 3)]
        let outer = 'outer: loop {
            #[node(max_rounds = 3)]
            let inner = loop {
                let n = async { 1 };
                break 'outer n; // here
            };
            break inner;
        };
    });
}
