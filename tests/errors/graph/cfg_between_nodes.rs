use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        #[node(max_rounds = 3)]
        let out = loop {
            let n = async { 1 };
            #[cfg(test)] // here
            if n > 0 { break n; }
        };
        out
    });
}
