//! A file that nodes write to from any process, to show what really ran.

use std::{fs, io::Write, path::PathBuf, time::Duration};

use agentflow::prelude::*;

/// A file of lines. Nodes capture it by value, so a resumed run can tell that it is the same one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Diary(pub PathBuf);

impl Diary {
    /// Appends a line.
    pub fn note(&self, line: impl std::fmt::Display) {
        let mut file = fs::File::options()
            .create(true)
            .append(true)
            .open(&self.0)
            .unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// A shell command that appends a line.
    pub fn command(&self, line: impl std::fmt::Display) -> String {
        format!("echo {line} >> {}", self.0.display())
    }

    /// The lines so far.
    pub fn lines(&self) -> Vec<String> {
        fs::read_to_string(&self.0)
            .unwrap_or_default()
            .lines()
            .map(Into::into)
            .collect()
    }

    /// The lines so far, sorted. They are then forgotten.
    pub fn take(&self) -> Vec<String> {
        let mut lines = self.lines();
        fs::write(&self.0, "").unwrap();
        lines.sort();
        lines
    }
}

/// Waits for something that must happen, however loaded the machine is.
pub async fn eventually<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(found) = look().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting until {what}");
}
