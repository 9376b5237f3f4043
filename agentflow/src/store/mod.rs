//! The journal of every run, and the files that go with it.
//!
//! Any number of processes can read a store while runs are going.
//!
//! ```no_run
//! let store = agentflow::store::Store::open_existing(".agentflow")?;
//! for node in store.run("nightly")?.nodes()? {
//!     println!("{}: {}", node.id, node.state);
//! }
//! # Ok::<(), agentflow::store::StoreError>(())
//! ```

mod database;
mod error;
mod executable;
mod files;
mod fingerprint;
mod journal;
mod owner;
mod record;
mod run;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

pub use database::FORMAT_VERSION;
pub(crate) use error::At;
pub use error::StoreError;
pub(crate) use executable::Executables;
pub use files::AttemptFiles;
pub(crate) use files::RunFiles;
pub use fingerprint::Fingerprint;
pub(crate) use journal::{Earlier, Journal, Row};
pub(crate) use owner::{Owner, random_token};
pub use record::*;
pub use run::StoredRun;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use tempfile::TempDir;

use crate::workspace::Snapshots;

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

/// A directory that holds runs. It is cheap to clone.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    root: PathBuf,
    connection: Mutex<Connection>,
    snapshots: Arc<Snapshots>,
    /// Last, so that the directory goes only once the database is closed.
    _temporary: Option<TempDir>,
}

impl Store {
    /// Opens the store in `directory`, or makes one there if it is new or empty.
    pub fn open(directory: impl AsRef<Path>) -> Result<Self> {
        let directory = directory.as_ref();
        files::create_root(directory)?;
        Self::connect(directory, None)
    }

    /// Opens the store in `directory`, and fails if there is none.
    pub fn open_existing(directory: impl AsRef<Path>) -> Result<Self> {
        let directory = directory.as_ref();
        if !fs::exists(directory.join(database::FILE)).at(directory)? {
            return Err(StoreError::NoStore(directory.into()));
        }
        Self::connect(directory, None)
    }

    /// Makes a store that is deleted when the last clone of it is dropped.
    pub fn temporary() -> Result<Self> {
        let parent = TempDir::with_prefix("agentflow-store-").at(&std::env::temp_dir())?;
        let directory = parent.path().join("store");
        files::create_root(&directory)?;
        Self::connect(&directory, Some(parent))
    }

    fn connect(directory: &Path, temporary: Option<TempDir>) -> Result<Self> {
        let root = fs::canonicalize(directory).at(directory)?;
        let connection = Mutex::new(database::connect(&root)?);
        let snapshots = Snapshots::open(root.join("workspaces"))?;
        Ok(Self(Arc::new(Shared {
            root,
            connection,
            snapshots,
            _temporary: temporary,
        })))
    }

    /// The store's directory, as an absolute path.
    pub fn path(&self) -> &Path {
        &self.0.root
    }

    /// Every run, newest first.
    pub fn runs(&self) -> Result<Vec<StoredRun>> {
        let rows = self.query(
            "SELECT id, owner, record FROM runs ORDER BY id DESC",
            [],
            run::read_row,
        )?;
        rows.into_iter()
            .map(|row| StoredRun::new(self, row))
            .collect()
    }

    /// The run with this name, as it is now.
    pub fn run(&self, name: impl AsRef<str>) -> Result<StoredRun> {
        let name = name.as_ref();
        let row = self
            .query(
                "SELECT id, owner, record FROM runs WHERE name = ?",
                [name],
                run::read_row,
            )?
            .pop();
        StoredRun::new(self, row.ok_or_else(|| StoreError::NoRun(name.into()))?)
    }

    /// Deletes a run that is not going, with its files.
    ///
    /// Its workspace snapshots stay until [`collect_snapshots`](Self::collect_snapshots).
    pub fn remove(&self, name: impl AsRef<str>) -> Result<()> {
        let name = name.as_ref();
        let mut connection = self.connection();
        let transaction = connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .at(self.path())?;
        let row = transaction.query_row(
            "SELECT id, owner, record FROM runs WHERE name = ?",
            [name],
            run::read_row,
        );
        let row = row
            .optional()
            .at(self.path())?
            .ok_or_else(|| StoreError::NoRun(name.into()))?;
        let going = Owner::of_run(self, &row.record.name).next();
        if let Some((_, pid)) = going {
            return Err(StoreError::Owned {
                name: row.record.name,
                pid,
            });
        }
        let delete = || {
            transaction.execute(
                "DELETE FROM nodes WHERE key BETWEEN ? AND ?",
                database::keys(row.id),
            )?;
            transaction.execute("DELETE FROM details WHERE run = ?", [row.id])?;
            transaction.execute("DELETE FROM runs WHERE id = ?", [row.id])
        };
        delete().at(self.path())?;
        // Moved aside first, so that a new run of the same name never meets the old files.
        let doomed = RunFiles::new(self.path(), &row.record.name).set_aside(self.path())?;
        transaction.commit().at(self.path())?;
        doomed.close().at(self.path())
    }

    /// Deletes the workspace snapshots that no run refers to. It fails while a run is going.
    pub fn collect_snapshots(&self) -> Result<()> {
        self.snapshots().collect(|| {
            let mut roots = Vec::new();
            for run in self.runs()? {
                let workspace = &run.record().workspace;
                roots.extend(workspace.end.iter().chain([&workspace.start]));
            }
            let sql = "SELECT record FROM nodes WHERE kind IN ('actor', 'command')";
            for node in self.query(sql, [], database::json::<NodeRecord>(0))? {
                let changes = node.attempts.iter().filter_map(|attempt| attempt.workspace);
                roots
                    .extend(changes.flat_map(|change| [change.start, change.before, change.after]));
            }
            Ok(roots)
        })
    }

    /// Refuses a run that is going, before time is spent on getting ready for it.
    pub(crate) fn refuse_if_owned(&self, name: &crate::RunName) -> Result<()> {
        let rows = self.query(
            "SELECT id, owner, record FROM runs WHERE name = ?",
            [name.as_str()],
            run::read_row,
        )?;
        rows.iter().try_for_each(|row| row.refuse_if_owned(self))
    }

    pub(crate) fn snapshots(&self) -> &Arc<Snapshots> {
        &self.0.snapshots
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        crate::locked(&self.0.connection)
    }

    fn query<T>(
        &self,
        sql: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        database::query(&self.connection(), sql, parameters, read).at(self.path())
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.path()).finish()
    }
}
