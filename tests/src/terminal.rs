//! Runs the `front` program and the `agentflow` command as a user at a shell would.

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

/// A working directory, and the `front` binary to run in it.
pub struct Project {
    directory: TempDir,
    front: &'static str,
}

/// What a program printed, and how it ended.
#[derive(Debug)]
pub struct Printed {
    /// Its exit code.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Project {
    /// An empty directory. `front` is `env!("CARGO_BIN_EXE_front")`.
    pub fn new(front: &'static str) -> Self {
        let directory = TempDir::new().unwrap();
        Self { directory, front }
    }

    /// The path of something in the directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, name: &str, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Reads a file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A command line of plain words. The first is `agentflow` or the name of a graph.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(self.front);
        command.current_dir(&self.directory).env("NO_COLOR", "1");
        command
            .env_remove("AGENTFLOW_STORE")
            .env_remove("CLICOLOR_FORCE");
        match words.next().unwrap() {
            "agentflow" => command.env_remove("GRAPH"),
            graph => command.env("GRAPH", graph),
        };
        command.args(words);
        command
    }

    /// Starts a graph on a pseudo-terminal, whose screen is the child's standard output.
    pub fn on_terminal(&self, graph: &str) -> Child {
        let mut script = Command::new("script");
        script.args([
            "--quiet",
            "--return",
            "--command",
            "exec \"$FRONT\"",
            "/dev/null",
        ]);
        script.envs([
            ("FRONT", self.front),
            ("GRAPH", graph),
            ("TERM", "xterm"),
            ("SHELL", "/bin/sh"),
        ]);
        script
            .current_dir(&self.directory)
            .env_remove("AGENTFLOW_STORE");
        script
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Runs a [`command`](Self::command) that must exit with `code`.
    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> Printed {
        let printed = Printed::from(self.command(line).output().unwrap());
        assert_eq!(printed.code, Some(code), "{line}: {printed:#?}");
        printed
    }
}

impl From<Output> for Printed {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Printed {
    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Asserts that each phrase was printed, however it was spaced.
    #[track_caller]
    pub fn says(&self, phrases: &[&str]) -> &Self {
        let all = format!("{}\n{}", self.stdout, self.stderr);
        let words = Vec::from_iter(all.split_whitespace()).join(" ");
        for phrase in phrases {
            assert!(words.contains(phrase), "no {phrase:?} in:\n{all}");
        }
        self
    }

    /// Asserts that nothing was printed that a terminal would obey.
    #[track_caller]
    pub fn is_inert(&self) -> &Self {
        let is_active = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
        assert!(
            !self.stdout.contains(is_active) && !self.stderr.contains(is_active),
            "{self:#?}"
        );
        self
    }
}
