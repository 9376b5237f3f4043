use agentflow::prelude::*;

#[derive(Serialize, Deserialize)]
struct Draft;

#[actor(id = "writer", version = "1", instructions = "Write.", output = Draft)] // here
struct Writer;

fn main() {
    let profile = agentflow_tests::roles::profile(Codex);
    let _ = graph!("g", profile = &profile, target = Local::new(), { Writer });
}
