//! Bytes, stored under their digest.
//!
//! Small objects are rows in SQLite, so that twenty thousand files cost a few transactions. Large
//! ones are files beside the database, so that memory stays bounded and no writer waits long.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
    time::Duration,
};

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::{Result, WorkspaceError, dir::Dir, error::At, lock::Lock, locked};
use crate::{Digest, store::StoreError};

/// The largest file that is held in memory.
const SMALL: u64 = 1 << 20;
/// How much a batch holds before it writes.
const BATCH: usize = 16 << 20;

/// The digest of no bytes, which is also the empty tree and the empty snapshot. It is never stored.
pub(super) static NOTHING: LazyLock<Digest> = LazyLock::new(|| Digest::of([]));

pub(super) struct Objects {
    directory: PathBuf,
    /// Opened on first use, since many runs never have a file.
    database: Mutex<Option<Connection>>,
}

impl Objects {
    pub fn new(directory: PathBuf) -> Self {
        let database = Mutex::default();
        Self {
            directory,
            database,
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn large(&self) -> PathBuf {
        self.directory.join("large")
    }

    fn query<T>(&self, query: impl FnOnce(&mut Connection) -> rusqlite::Result<T>) -> Result<T> {
        let path = || self.directory.join("objects.db");
        let failed = |error: rusqlite::Error| WorkspaceError::Io {
            path: path(),
            source: match StoreError::of_database(error, &self.directory) {
                StoreError::DiskFull(_) => io::ErrorKind::StorageFull.into(),
                error => io::Error::other(error),
            },
        };
        let mut database = locked(&self.database);
        let connection = match &mut *database {
            Some(connection) => connection,
            closed => {
                // SQLite does not wait for a rival while it switches a new database to WAL.
                let _turn = Lock::exclusive(&self.directory.join("open.lock"))?;
                closed.insert(connect(&path()).map_err(failed)?)
            }
        };
        query(connection).map_err(failed)
    }

    /// Writes an object to `out`, and checks it against its digest.
    pub fn copy(&self, digest: Digest, out: &mut impl Write, destination: &Path) -> Result<()> {
        let copied = match self.row(digest)? {
            Some(bytes) => out.write_all(&bytes).map(|()| Digest::of(bytes)),
            None => Digest::of_copy(self.file(digest)?, out).map(|(digest, _)| digest),
        };
        if copied.at(destination)? == digest {
            Ok(())
        } else {
            Err(WorkspaceError::Damaged(digest))
        }
    }

    pub fn read(&self, digest: Digest) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(digest, &mut bytes, &self.directory)?;
        Ok(bytes)
    }

    fn row(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        if digest == *NOTHING {
            return Ok(Some(Vec::new()));
        }
        self.query(|database| {
            database
                .prepare_cached("SELECT bytes FROM objects WHERE digest = ?")?
                .query_row([digest.as_bytes()], |row| row.get(0))
                .optional()
        })
    }

    fn file(&self, digest: Digest) -> Result<File> {
        let path = self.large().join(digest.to_string());
        match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Err(WorkspaceError::Damaged(digest))
            }
            file => file.at(&path),
        }
    }

    /// Removes every other object, and what killed writers left. Nobody may be writing.
    pub fn retain(&self, wanted: &HashSet<Digest>) -> Result<()> {
        self.query(|database| {
            let writing = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let all: Vec<[u8; 32]> = writing
                .prepare("SELECT digest FROM objects")?
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            for digest in all {
                if !wanted.contains(&Digest::from_bytes(digest)) {
                    let mut delete =
                        writing.prepare_cached("DELETE FROM objects WHERE digest = ?")?;
                    delete.execute([digest])?;
                }
            }
            writing.commit()?;
            database.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        })?;
        if self.large().exists() {
            let large = Dir::open(&self.large())?;
            for name in large.names()? {
                let digest = name.to_string_lossy().parse();
                if !digest.is_ok_and(|digest| wanted.contains(&digest)) {
                    large.remove_file(&name)?;
                }
            }
        }
        Ok(())
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let database = Connection::open(path)?;
    database.busy_timeout(Duration::from_secs(120))?;
    database.execute_batch(
        "PRAGMA page_size = 16384;
         PRAGMA auto_vacuum = INCREMENTAL;
         PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         CREATE TABLE IF NOT EXISTS objects (digest BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);",
    )?;
    Ok(database)
}

/// A file's content, hashed and not yet stored.
pub(super) struct Content {
    pub digest: Digest,
    body: Body,
}

enum Body {
    Small(Vec<u8>),
    Large(File),
}

impl Content {
    pub fn of_bytes(bytes: Vec<u8>) -> Self {
        Self {
            digest: Digest::of(&bytes),
            body: Body::Small(bytes),
        }
    }

    /// `size` is only a hint, since the user may be saving the file.
    pub fn of_file(mut file: File, size: u64) -> io::Result<Self> {
        let mut bytes = Vec::with_capacity(size.min(SMALL) as usize + 1);
        if (&file).take(SMALL + 1).read_to_end(&mut bytes)? as u64 <= SMALL {
            return Ok(Self::of_bytes(bytes));
        }
        file.rewind()?;
        let (digest, _) = Digest::of_copy(&file, io::sink())?;
        let body = Body::Large(file);
        Ok(Self { digest, body })
    }

    pub fn holds_secret(&mut self, mask: &crate::trace::Mask) -> io::Result<bool> {
        match &mut self.body {
            _ if mask.is_empty() => Ok(false),
            Body::Small(bytes) => mask.finds(bytes.as_slice()),
            Body::Large(file) => file.rewind().and_then(|()| mask.finds(file)),
        }
    }
}

/// Objects on their way into the store. They are durable once [`Batch::flush`] returns.
pub(super) struct Batch<'a> {
    objects: &'a Objects,
    pending: HashMap<Digest, Vec<u8>>,
    size: usize,
}

impl<'a> Batch<'a> {
    pub fn new(objects: &'a Objects) -> Self {
        Self {
            objects,
            pending: HashMap::new(),
            size: 0,
        }
    }

    pub fn read(&self, digest: Digest) -> Result<Vec<u8>> {
        match self.pending.get(&digest) {
            Some(bytes) => Ok(bytes.clone()),
            None => self.objects.read(digest),
        }
    }

    /// The object, if it is text that is small enough to compare line by line.
    pub fn read_text(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        const LONGEST: u64 = 8 << 20;
        let large = self.objects.large().join(digest.to_string());
        if large.metadata().is_ok_and(|file| file.len() > LONGEST) {
            return Ok(None);
        }
        let bytes = self.read(digest)?;
        Ok(memchr::memchr(0, &bytes).is_none().then_some(bytes))
    }

    pub fn put_bytes(&mut self, bytes: Vec<u8>) -> Result<Digest> {
        self.put(Content::of_bytes(bytes))
    }

    /// Returns the digest of what was stored, which is newer than the content's if the user's file
    /// has changed in between.
    pub fn put(&mut self, Content { digest, body }: Content) -> Result<Digest> {
        match body {
            Body::Small(bytes) if bytes.is_empty() => {}
            Body::Small(bytes) => {
                self.size += bytes.len();
                self.pending.insert(digest, bytes);
                if self.size > BATCH {
                    self.flush()?;
                }
            }
            Body::Large(file) => {
                let large = self.objects.large();
                if !large.join(digest.to_string()).exists() {
                    return store_large(file, &large).at(&large);
                }
            }
        }
        Ok(digest)
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        self.size = 0;
        self.objects.query(|database| {
            let writing = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut insert =
                writing.prepare_cached("INSERT OR IGNORE INTO objects VALUES (?, ?)")?;
            for (digest, bytes) in self.pending.drain() {
                insert.execute((digest.as_bytes(), bytes))?;
            }
            drop(insert);
            writing.commit()
        })
    }
}

fn store_large(mut file: File, directory: &Path) -> io::Result<Digest> {
    fs::create_dir_all(directory)?;
    let mut stored = tempfile::NamedTempFile::new_in(directory)?;
    file.rewind()?;
    let (digest, _) = Digest::of_copy(file, &mut stored)?;
    stored.as_file().sync_all()?;
    stored.persist(directory.join(digest.to_string()))?;
    File::open(directory)?.sync_all()?;
    Ok(digest)
}
