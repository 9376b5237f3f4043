use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let count = async { 3 };
        #[node(unroll)]
        let each = for n in 0..*count { async { n } }; // here
    });
}
