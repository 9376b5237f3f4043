//! Profiles, from the builder and from files.

mod digests;
mod files;
mod refusals;
mod resources;
mod table;

use std::{fs, path::PathBuf};

use agentflow::{AgentProfile, Problems};
use tempfile::TempDir;

const SKILL: &str = "---\nname: review\ndescription: Reviews a change.\n---\nRead it twice.\n";

/// A directory for a profile and its files.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Loads a profile for `agent` whose other keys are `rest`.
    fn load(&self, agent: &str, rest: &str) -> Result<AgentProfile, Problems> {
        AgentProfile::load(self.write("p.toml", format!("name = 'p'\nagent = '{agent}'\n{rest}")))
    }
}

/// Asserts that there is one problem, at `key`, and that it says `reason`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, Problems>, key: &str, reason: &str) {
    let problems = result.expect_err(key);
    let [problem] = &problems[..] else {
        panic!("expected one problem at {key}, found {problems}");
    };
    assert!(
        problem.location.iter().any(|part| part == key),
        "not at {key}: {problem}"
    );
    assert!(problem.to_string().contains(reason), "{problem}");
}
