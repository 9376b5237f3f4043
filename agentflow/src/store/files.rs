//! Where a store keeps the files beside its database.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{At, Result, StoreError, database};
use crate::{ArtifactPath, NodeId, RunName, trace::TraceEntry};

/// Makes a store's directory, or takes an empty one. Only its owner can enter it, and git passes it
/// over.
pub(super) fn create_root(root: &Path) -> Result<()> {
    const IGNORE: &str = ".gitignore";
    fs::create_dir_all(root).at(root)?;
    let mut entries = fs::read_dir(root).at(root)?.flatten();
    let is_empty =
        entries.all(|entry| entry.file_name() == IGNORE || entry.file_name() == "lost+found");
    // In this order, since another process may be making the store, whose database comes first.
    if root.join(database::FILE).exists() {
        return Ok(());
    }
    if !is_empty {
        return Err(StoreError::NotEmpty(root.into()));
    }
    fs::set_permissions(root, Permissions::from_mode(0o700)).at(root)?;
    if !root.join(IGNORE).exists() {
        fs::write(root.join(IGNORE), "*\n").at(root)?;
    }
    Ok(())
}

/// The directory of one run.
#[derive(Debug, Clone)]
pub(crate) struct RunFiles(PathBuf);

impl RunFiles {
    pub(crate) fn new(root: &Path, name: &RunName) -> Self {
        Self(root.join("runs").join(name.as_str()))
    }

    pub(crate) fn attempt(&self, node: &NodeId, number: u32) -> AttemptFiles {
        AttemptFiles(self.node(node).join(format!("attempt-{number}")))
    }

    pub(crate) fn exception(&self, node: &NodeId) -> PathBuf {
        self.node(node).join("exception.json")
    }

    fn node(&self, node: &NodeId) -> PathBuf {
        self.0.join(node.as_str())
    }

    /// Moves the directory into one that is deleted when it is dropped.
    pub(super) fn set_aside(&self, root: &Path) -> Result<TempDir> {
        let aside = TempDir::with_prefix_in("removed-", root).at(root)?;
        match fs::rename(&self.0, aside.path().join("run")) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).at(&self.0),
            _ => Ok(aside),
        }
    }
}

/// The files of one attempt. All are masked, and each exists only if there was something to put
/// in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AttemptFiles(PathBuf);

impl AttemptFiles {
    /// The directory that holds them.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// What the process wrote to standard output.
    pub fn stdout(&self) -> PathBuf {
        self.0.join("stdout.log")
    }

    /// What the process wrote to standard error.
    pub fn stderr(&self) -> PathBuf {
        self.0.join("stderr.log")
    }

    /// The agent's events, one [`TraceEntry`] a line.
    pub fn events(&self) -> PathBuf {
        self.0.join("events.jsonl")
    }

    /// What was kept of the runtime directory: the agent's native trajectory and, after a failure,
    /// its whole home.
    pub fn runtime(&self) -> PathBuf {
        self.0.join("runtime")
    }

    /// The copy of an artifact.
    pub fn artifact(&self, path: &ArtifactPath) -> PathBuf {
        self.0.join("artifacts").join(path.as_str())
    }

    /// Reads the agent's events so far, one at a time. A line that is still being written, or that
    /// a crash cut short, is left out.
    pub fn trace(&self) -> Result<impl Iterator<Item = Result<TraceEntry>> + use<>> {
        let path = self.events();
        let mut reader = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(BufReader::new(file.at(&path)?)),
        };
        let mut line = Vec::new();
        Ok(std::iter::from_fn(move || {
            line.clear();
            if let Err(error) = reader.as_mut()?.read_until(b'\n', &mut line) {
                reader = None;
                return Some(Err(error).at(&path));
            }
            let entry = serde_json::from_slice(line.strip_suffix(b"\n")?);
            Some(entry.map_err(|error| StoreError::Corrupt {
                path: path.clone(),
                cause: error.into(),
            }))
        }))
    }
}
