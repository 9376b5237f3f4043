//! What can go wrong with a workspace.

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use crate::{
    Digest, NameError, NodeFailure,
    trace::{FailureClass, Mask},
};

/// An operation on a workspace failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WorkspaceError {
    /// The changes of several nodes could not be merged.
    #[error(
        "several parents changed {} in ways that don't merge; order those nodes with `after`, or \
         pick the one whose workspace this node starts from",
        Names(.0)
    )]
    Conflict(Vec<PathBuf>),
    /// Applying would overwrite these files, which are not as the run's snapshot has them.
    #[error(
        "nothing was applied, because {} changed after the run started, or was ignored and so \
         never saved; move that aside and apply again",
        Names(.0)
    )]
    Modified(Vec<PathBuf>),
    /// Every node could read the store, a secret file or the other nodes' files.
    #[error(
        "the workspace would give every node {0:?}, which is the store, a secret file or the \
         scratch directory; keep that outside the workspace"
    )]
    Exposed(PathBuf),
    /// Every node could read a secret file in the repository's history.
    #[error(
        "the secret file {0:?} has been committed, so every node could read it with git; replace \
         the secret, and keep the new one outside the repository"
    )]
    Committed(PathBuf),
    /// These files hold a secret.
    #[error(
        "a secret was written to {}, which was not stored; have the node read it from its \
         environment instead",
        Names(.0)
    )]
    Secret(Vec<PathBuf>),
    /// A file is too large or too deeply nested.
    #[error("{path:?} is {limit}; remove it, or list it in a `.gitignore`")]
    Limit {
        /// The file or directory.
        path: PathBuf,
        /// The limit that it passes.
        limit: &'static str,
    },
    /// The store has lost part of a snapshot.
    #[error("the store's snapshot data {0} is missing or damaged; start the run under a new name")]
    Damaged(Digest),
    /// Snapshots can't be removed while a run is using the store.
    #[error("a run is using the store's snapshots; try again when it has ended")]
    InUse,
    /// The workspace's repository could not be read.
    #[error("can't read the git repository in {path:?}: {reason}")]
    Git {
        /// The repository.
        path: PathBuf,
        /// What git said, or why it did not start.
        reason: String,
    },
    /// The workspace's description holds a bad name or path.
    #[error(transparent)]
    Name(#[from] NameError),
    /// A file could not be read or written.
    #[error("{path:?}: {source}")]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

impl WorkspaceError {
    /// As a node's failure. The agent chose the file names, so they may hold a secret too.
    pub(crate) fn masked(self, mask: &Mask) -> NodeFailure {
        let mut failure = NodeFailure::from(self);
        failure.message = mask.text(&failure.message).into_owned();
        failure
    }
}

impl From<WorkspaceError> for NodeFailure {
    fn from(error: WorkspaceError) -> Self {
        match error {
            WorkspaceError::Conflict(_) => Self::new(FailureClass::Conflict, error),
            WorkspaceError::Secret(_) => Self::new(FailureClass::Secret, error),
            WorkspaceError::Limit { .. } => Self::new(FailureClass::Limit, error),
            WorkspaceError::Io { .. } => Self::infrastructure("workspace", &error),
            _ => Self::infrastructure("workspace", &error).transient(false),
        }
    }
}

/// Adds the path to an I/O error.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> super::Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> super::Result<T> {
        self.map_err(|error| WorkspaceError::Io {
            path: path.into(),
            source: error.into(),
        })
    }
}

/// The first few of a list of paths.
struct Names<'a>(&'a [PathBuf]);

impl fmt::Display for Names<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        for (index, path) in self.0.iter().take(SHOWN).enumerate() {
            write!(f, "{}{path:?}", if index > 0 { ", " } else { "" })?;
        }
        match self.0.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
