//! The standard front and the `agentflow` command, as processes.

mod front;
mod live;
mod setup;
mod store;
mod ui;

use agentflow_tests::Project;

const PROFILE: &str = "name = 'p'\nagent = 'codex'\n\
                       secret_env.OPENAI_API_KEY.path = '/run/secrets/provider'\n";

fn project() -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_front"));
    project.write("repo/notes.txt", "one\r\n");
    project.write("profile.toml", PROFILE);
    project.write("provider.key", "sk-not-a-real-key\n");
    project
}
