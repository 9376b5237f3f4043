use agentflow::prelude::*;

#[actor(id = "auditor", version = "1", instructions = "Audit {file}.")]
struct Auditor { file: String }

impl Auditor {
    fn new(file: String) -> Self { Self { file } }
}

fn main() {
    let _ = graph!("g", {
        let file = async { "a.rs".to_owned() };
        Auditor::new(file) // here
    });
}
