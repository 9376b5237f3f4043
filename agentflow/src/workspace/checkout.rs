//! The files of one attempt.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Result, SnapshotId,
    cache::Cache,
    copy::WorkingCopy,
    dir::Dir,
    objects::NOTHING,
    spares::{Reader, Spares},
};
use crate::{ArtifactPath, target::SharedDirectory};

/// The directory that one attempt works in. Dropping it removes a private copy.
pub(crate) struct Checkout {
    pub(super) base: SnapshotId,
    pub(super) path: PathBuf,
    pub(super) files: Files,
}

pub(super) enum Files {
    Private {
        copy: Box<WorkingCopy>,
        spares: Arc<Spares>,
        /// Whether the copy's ledger is complete, as of the last commit.
        scanned: bool,
    },
    ReadOnly {
        _shared: Arc<Reader>,
    },
    Live,
}

impl Checkout {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The caches to mount. Each has an empty directory waiting for it in the copy.
    pub fn caches(&self) -> Vec<SharedDirectory> {
        let shared = |cache: &Cache| cache.shared.clone();
        self.leases().iter().map(shared).collect()
    }

    fn leases(&self) -> &[Cache] {
        match &self.files {
            Files::Private { copy, .. } => &copy.caches,
            _ => &[],
        }
    }

    /// The regular file at `path`, if one is reached without a symlink.
    pub fn open_artifact(&self, path: &ArtifactPath) -> io::Result<Option<File>> {
        self.open(Path::new(path.as_str()))
            .map_err(io::Error::other)
    }

    pub(super) fn open(&self, path: &Path) -> Result<Option<File>> {
        let mut caches = self.leases().iter();
        let cached = caches
            .find_map(|cache| Some((&cache.shared.host, path.strip_prefix(cache.path()).ok()?)));
        let (root, path) = cached.unwrap_or((&self.path, path));
        match Dir::open(root)?.parent_of(path)? {
            Some((dir, name)) => dir.open_file(name),
            None => Ok(None),
        }
    }

    /// Whether it is still empty, so that committing it and letting it go won't block.
    pub fn is_trivial(&self) -> bool {
        matches!(&self.files, Files::Private { copy, .. }
            if copy.ledger.tree == *NOTHING && copy.root.names().is_ok_and(|names| names.is_empty()))
    }

    /// Lets a later attempt reuse the files that this one did not touch, which is much cheaper than
    /// a new copy. No process may have run in the directory since the last commit.
    pub fn recycle(self) {
        if let Files::Private {
            copy,
            spares,
            scanned: true,
        } = self.files
        {
            spares.put(*copy);
        }
    }
}
