use agentflow::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
struct Draft {
    words: u32,
}

#[actor(id = "writer", version = "1", instructions = "Write.", ouptut = Draft)] // here
struct Writer;

fn main() {
    let _ = graph!("g", profile = &agentflow_tests::roles::profile(Codex), target = Local::new(), {
        let draft = Writer;
        draft.words
    });
    let _: u32 = "unrelated"; // here
}
