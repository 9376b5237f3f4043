//! Build directories that outlive an attempt.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{
    Result,
    dir::{Dir, Moment, discard},
    error::At,
    lock::Lock,
    scan::check_limits,
};
use crate::{ArtifactPath, RelativePath, target::SharedDirectory, trace::Mask};

/// The sole use of one of a cache's directories.
///
/// A copy holds it from before its first file is written until it is removed. Build tools go by
/// modification times, and so every source that differs from what they last built is newer.
pub(super) struct Cache {
    pub shared: SharedDirectory,
    handed_out: Moment,
    _lock: Lock,
}

impl Cache {
    /// Takes the cache's first directory that nobody is using.
    pub fn lease(caches: &Path, name: &str, path: &ArtifactPath) -> Result<Self> {
        let mut number = 0;
        loop {
            let host = caches.join(name).join(number.to_string());
            if let Some(lock) = Lock::try_exclusive(&host.with_extension("lock"))? {
                if unscrubbed(&host).exists() {
                    let parent = Dir::open(&caches.join(name))?;
                    parent.remove(number.to_string().as_ref())?;
                }
                fs::create_dir_all(&host).at(&host)?;
                let path = RelativePath::new(path)?;
                return Ok(Self {
                    shared: SharedDirectory { host, path },
                    handed_out: Moment::default(),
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

    /// Notes that a node may write secrets here from now on. If no scrub follows, as after a
    /// crash, the next lease starts the directory afresh.
    pub fn hand_out(&mut self) -> Result<()> {
        let host = &self.shared.host;
        self.handed_out = Dir::open(host)?.now()?;
        fs::write(unscrubbed(host), "").at(host)
    }

    /// Removes the node's files that hold a secret, and returns their paths.
    pub fn scrub(&self, mask: &Mask) -> Result<Vec<PathBuf>> {
        let (host, mut removed) = (&self.shared.host, Vec::new());
        fs::set_permissions(host, fs::Permissions::from_mode(0o755)).at(host)?;
        if !mask.is_empty() {
            scrub(
                &Dir::open(host)?,
                self.path(),
                mask,
                self.handed_out,
                &mut removed,
            )?;
        }
        discard(&unscrubbed(host));
        Ok(removed)
    }
}

fn unscrubbed(host: &Path) -> PathBuf {
    host.with_extension("unscrubbed")
}

fn scrub(
    dir: &Dir,
    path: &Path,
    mask: &Mask,
    since: Moment,
    removed: &mut Vec<PathBuf>,
) -> Result<()> {
    for name in dir.names()? {
        let Some(stat) = dir.stat(&name)? else {
            continue;
        };
        check_limits(&path.join(&name), stat)?;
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
