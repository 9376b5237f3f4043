use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let text = async { format!("{count} files") }; // here
        let count = async { 3 };
    });
}
