//! Steps through a directory whatever its modes and symlinks.

use std::{ffi::OsStr, io};

use cap_std::fs::{Dir, Metadata, Permissions, PermissionsExt};

/// What `name` itself is, or `None` if it doesn't exist.
fn stat(parent: &Dir, name: &OsStr) -> io::Result<Option<Metadata>> {
    match parent.symlink_metadata(name) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Adds the owner's permission `bits` to `name` if it lacks them.
pub(super) fn unlock(parent: &Dir, name: &OsStr, of: &Metadata, bits: u32) -> io::Result<()> {
    let mode = of.permissions().mode();
    if mode & bits == bits {
        return Ok(());
    }
    parent.set_permissions(name, Permissions::from_mode(mode | bits))
}

/// Opens `name` if it is a directory, and not a symlink to one.
pub(in crate::target) fn enter(parent: &Dir, name: &OsStr) -> io::Result<Option<Dir>> {
    let Some(directory) = stat(parent, name)?.filter(Metadata::is_dir) else {
        return Ok(None);
    };
    unlock(parent, name, &directory, 0o700)?;
    parent.open_dir(name).map(Some)
}

/// Frees `name` for something else. A directory is only moved aside, which takes no walk.
pub(in crate::target) fn vacate(parent: &Dir, name: &OsStr) -> io::Result<()> {
    match stat(parent, name)? {
        Some(directory) if directory.is_dir() => parent.rename(
            name,
            parent,
            format!(".replaced-{:016x}", fastrand::u64(..)),
        ),
        Some(_) => parent.remove_file(name),
        None => Ok(()),
    }
}
