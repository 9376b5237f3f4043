//! Build directories that outlive an attempt.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{
    Result,
    dir::{Dir, Moment},
    error::At,
    lock::Lock,
    scan::check_depth,
};
use crate::{ArtifactPath, RelativePath, target::SharedDirectory, trace::Mask};

/// The sole use of one of a cache's directories.
///
/// A copy holds it from before its first file is written until it is removed. Build tools go by
/// modification times, and so every source that differs from what they last built is newer.
pub(super) struct Cache {
    pub shared: SharedDirectory,
    _lock: Lock,
}

impl Cache {
    /// Takes the cache's first directory that nobody is using.
    pub fn lease(caches: &Path, name: &str, path: &ArtifactPath) -> Result<Self> {
        let mut number = 0;
        loop {
            let host = caches.join(name).join(number.to_string());
            if let Some(lock) = Lock::try_exclusive(&host.with_extension("lock"))? {
                fs::create_dir_all(&host).at(&host)?;
                let path = RelativePath::new(path)?;
                return Ok(Self {
                    shared: SharedDirectory { host, path },
                    _lock: lock,
                });
            }
            number += 1;
        }
    }

    pub fn path(&self) -> &Path {
        Path::new(self.shared.path.as_str())
    }

    /// Makes the place in a copy where the cache appears. A symlink on the way is refused, since a
    /// runner would follow it.
    pub fn make_mount_point(&self, copy: &Dir) -> Result<()> {
        let mut dir = copy.child(".".as_ref())?;
        for name in self.path() {
            dir = match dir.stat(name)? {
                Some(_) => dir.child(name)?,
                None => dir.create_dir(name, 0o755)?,
            };
        }
        Ok(())
    }

    /// Removes the files written since `since` that hold a secret, and returns their paths.
    pub fn scrub(&self, mask: &Mask, since: Moment) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        if !mask.is_empty() {
            // The cache may be on a file system with a coarser clock than the copy's.
            let since = (since.0 - 2, 0);
            scrub(
                &Dir::open(&self.shared.host)?,
                self.path(),
                mask,
                since,
                &mut removed,
            )?;
        }
        Ok(removed)
    }
}

fn scrub(
    dir: &Dir,
    path: &Path,
    mask: &Mask,
    since: Moment,
    removed: &mut Vec<PathBuf>,
) -> Result<()> {
    check_depth(path)?;
    for name in dir.names()? {
        let Some(stat) = dir.stat(&name)? else {
            continue;
        };
        dir.unlock(&name, stat)?;
        if stat.kind.is_dir() {
            scrub(&dir.child(&name)?, &path.join(name), mask, since, removed)?;
        } else if stat.kind.is_file()
            && stat.changed >= since
            && dir.about(&name, mask.finds(dir.read(&name)?))?
        {
            dir.remove_file(&name)?;
            removed.push(path.join(name));
        }
    }
    Ok(())
}
