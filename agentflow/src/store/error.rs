//! Why a store could not be read or written.

use std::{
    io,
    path::{Path, PathBuf},
};

use rusqlite::ErrorCode;

use super::{FORMAT_VERSION, RunStatus};
use crate::{BoxError, RunName, workspace::WorkspaceError};

/// Why a store could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The directory holds no store.
    #[error("there is no store in {}; a run makes one", .0.display())]
    NoStore(PathBuf),
    /// The directory holds no store, and other files.
    #[error("{} holds other files and no store; name a new or empty directory", .0.display())]
    NotEmpty(PathBuf),
    /// No run has this name.
    #[error("the store has no run named {0:?}")]
    NoRun(String),
    /// The run has no node with this id.
    #[error("the run has no node {0:?}")]
    NoNode(String),
    /// Another process, or another call in this one, owns the run.
    #[error(
        "the run `{name}` is already going, in process {pid}; wait for it, cancel it or choose another name"
    )]
    Owned {
        /// The run.
        name: RunName,
        /// The process that runs it.
        pid: u32,
    },
    /// A run's name differs from a stored one only by letter case.
    #[error(
        "the store has a run named `{stored}`, which differs from `{given}` only by case; use that name or a different one"
    )]
    NameCase {
        /// The name that was asked for.
        given: RunName,
        /// The name in the store.
        stored: RunName,
    },
    /// The run has no final workspace.
    #[error(
        "the run `{0}` has no final workspace, because it is {1}; name one of its nodes instead"
    )]
    Unfinished(RunName, RunStatus),
    /// The node has left no workspace.
    #[error("the node {0:?} has left no workspace: only an actor or a command that has run does")]
    NoChanges(String),
    /// The run started from no directory, so there is none to apply its changes to.
    #[error("the run `{0}` started from an empty workspace; name the directory to write to")]
    NoDirectory(RunName),
    /// The run worked in a live directory, whose changes are not recorded.
    #[error(
        "the run `{0}` worked directly in its directory, so it has no changes of its own to show or write"
    )]
    Live(RunName),
    /// The store was written by a later release.
    #[error("the store in {} has format {found}, and this release reads up to {FORMAT_VERSION}; upgrade agentflow", path.display())]
    Newer {
        /// The store.
        path: PathBuf,
        /// Its format version.
        found: u32,
    },
    /// The store is damaged. It has been left as it is.
    #[error("the store in {} is corrupt ({cause}); restore it from a backup, or move it aside to start afresh", path.display())]
    Corrupt {
        /// The store.
        path: PathBuf,
        /// What was found.
        cause: BoxError,
    },
    /// The store's disk has no room left.
    #[error("the disk that holds {} is full; free some space and continue the run", .0.display())]
    DiskFull(PathBuf),
    /// A file of the store could not be used.
    #[error("could not use {}: {cause}", path.display())]
    Io {
        /// The file, or the store.
        path: PathBuf,
        /// What the system said.
        cause: BoxError,
    },
    /// An operation on a workspace failed.
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
}

/// Names the kind of a low-level error, and the path that it happened at.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|error| match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
                StoreError::DiskFull(path.into())
            }
            _ => StoreError::Io {
                path: path.into(),
                cause: error.into(),
            },
        })
    }
}

impl<T> At<T> for rusqlite::Result<T> {
    fn at(self, root: &Path) -> Result<T, StoreError> {
        self.map_err(|error| StoreError::of_database(error, root))
    }
}

impl StoreError {
    /// Names the kind of an error from a database in the directory `root`.
    pub(crate) fn of_database(error: rusqlite::Error, root: &Path) -> Self {
        use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType};
        let path = root.to_owned();
        let is_full = || rustix::fs::statvfs(root).is_ok_and(|disk| disk.f_bavail == 0);
        match (error.sqlite_error_code(), &error) {
            (Some(ErrorCode::DiskFull), _) => Self::DiskFull(path),
            // SQLite reports a full disk as a plain I/O error when it can't grow its index of the log.
            (Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen), _) if is_full() => {
                Self::DiskFull(path)
            }
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), _)
            | (_, FromSqlConversionFailure(..) | InvalidColumnType(..)) => Self::Corrupt {
                path,
                cause: error.into(),
            },
            _ => Self::Io {
                path,
                cause: error.into(),
            },
        }
    }
}
