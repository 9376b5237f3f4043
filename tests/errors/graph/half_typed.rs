use agentflow::prelude::*;

fn main() {
    let _ = graph!("g", {
        let text = async { String::new() };
        let size = async { text. }; // here
    });
}
