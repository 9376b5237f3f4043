use agentflow::prelude::*;
use agentflow_tests::roles::*;

async fn topic() -> String {
    "compilers".into()
}

fn main() {
    let _ = graph!("g", profile = &profile(Codex), target = &docker(), {
        let draft = Writer { topic: topic().await }; // here
    });
}
