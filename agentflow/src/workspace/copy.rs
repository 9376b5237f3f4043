//! A directory that holds one snapshot after another.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Result,
    cache::Cache,
    dir::{self, Dir, Moment},
    error::At,
    git::{History, Installed},
    ledger::Ledger,
    objects::{NOTHING, Objects},
};
use crate::Digest;

const ROOT_MODE: u16 = 0o755;

/// Dropping it removes the directory.
pub(super) struct WorkingCopy {
    pub root: Dir,
    pub ledger: Ledger,
    pub caches: Vec<Cache>,
    /// When it was last filled. Any write by a node is stamped with this time or a later one.
    pub handed_out: Moment,
    git: Installed,
}

impl WorkingCopy {
    pub fn create(path: PathBuf, caches: Vec<Cache>) -> Result<Self> {
        fs::create_dir_all(&path).at(&path)?;
        Ok(Self {
            root: Dir::open(&path)?,
            ledger: Ledger::default(),
            caches,
            handed_out: Moment::default(),
            git: Installed::new(),
        })
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// Makes the directory hold `tree` and nothing that an earlier node left.
    pub fn fill(
        &mut self,
        objects: &Objects,
        tree: Digest,
        history: Option<&History>,
    ) -> Result<()> {
        self.reclaim()?;
        if let Some(history) = history {
            history.install(&self.root, &mut self.git, self.handed_out)?;
        }
        self.ledger.fill(objects, &self.root, tree)?;
        for cache in &self.caches {
            cache.make_mount_point(&self.root)?;
        }
        if tree != *NOTHING || history.is_some() || !self.caches.is_empty() {
            self.handed_out = self.root.now()?;
        }
        Ok(())
    }

    /// Removes what the last node added, such as its build output, and returns the bytes left.
    pub fn sweep(&mut self) -> Result<u64> {
        if !self.git.is_empty() {
            self.ledger.strays.retain(|name| name != ".git");
        }
        self.ledger.sweep(&self.root)?;
        let history: u64 = self.git.values().map(|stat| stat.size).sum();
        Ok(self.ledger.bytes() + history)
    }

    /// Undoes what a node did to the mode of the directory itself.
    pub fn reclaim(&self) -> Result<()> {
        self.root.set_own_mode(ROOT_MODE)
    }
}

impl Drop for WorkingCopy {
    fn drop(&mut self) {
        dir::discard(self.path());
    }
}
