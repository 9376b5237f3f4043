//! A directory on the host, seen as a Pod sees it.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use cap_std::{ambient_authority, fs::Dir};

use crate::{target::SharedDirectory, workspace::discard};

/// A directory with its caches in their places.
pub struct Tree {
    root: PathBuf,
    caches: Vec<SharedDirectory>,
}

impl Tree {
    pub fn open(root: &Path, caches: &[SharedDirectory]) -> io::Result<Self> {
        let tree = Self {
            root: root.into(),
            caches: caches.into(),
        };
        let root = tree.directory("".as_ref())?;
        caches.iter().try_for_each(|cache| cache.make_room(&root))?;
        Ok(tree)
    }

    /// The directory at `path`, which is the root if that is empty. No symlink leads out of the tree.
    pub fn directory(&self, path: &Path) -> io::Result<Dir> {
        let (base, path) = self.locate(path);
        Dir::open_ambient_dir(base, ambient_authority())?.open_dir(Path::new(".").join(path))
    }

    /// Removes an entry of a directory that [`directory`](Self::directory) could open.
    pub fn remove(&self, parent: &Path, name: &OsStr) -> io::Result<()> {
        let (base, parent) = self.locate(parent);
        let path = base.join(parent).join(name);
        discard(&path);
        match path.symlink_metadata() {
            Ok(_) => Err(io::Error::other(format!("{path:?} can't be removed"))),
            Err(_) => Ok(()),
        }
    }

    /// The host directory that holds `path`, and the rest of the path.
    fn locate<'a>(&'a self, path: &'a Path) -> (&'a Path, &'a Path) {
        let within = |cache: &'a SharedDirectory| {
            Some((&*cache.host, path.strip_prefix(cache.path.as_str()).ok()?))
        };
        let cached = self.caches.iter().find_map(within);
        cached.unwrap_or((&self.root, path))
    }
}
