//! Enters and removes directories whatever their modes, depth and symlinks.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::Path,
};

use cap_std::{
    ambient_authority,
    fs::{Dir, Metadata, Permissions, PermissionsExt},
};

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
pub(super) fn enter(parent: &Dir, name: &OsStr) -> io::Result<Option<Dir>> {
    let Some(directory) = stat(parent, name)?.filter(Metadata::is_dir) else {
        return Ok(None);
    };
    unlock(parent, name, &directory, 0o700)?;
    parent.open_dir(name).map(Some)
}

/// Removes whatever is at `path`, if anything is.
pub(crate) fn remove_tree(path: &Path) -> io::Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    match Dir::open_ambient_dir(parent, ambient_authority()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        parent => remove(&parent?, name),
    }
}

/// Removes whatever `name` is, if it exists.
///
/// Each inner directory is moved to the top before it is emptied, so that no depth can use up the
/// stack or the file descriptors.
pub(super) fn remove(parent: &Dir, name: &OsStr) -> io::Result<()> {
    let Some(top) = enter(parent, name)? else {
        return stat(parent, name)?.map_or(Ok(()), |_| parent.remove_file(name));
    };
    let mut pending = remove_files(&top)?;
    while let Some(next) = pending.pop() {
        let directory = top.open_dir(&next)?;
        for inner in remove_files(&directory)? {
            let moved = OsString::from(format!("{:032x}", fastrand::u128(..)));
            directory.rename(inner, &top, &moved)?;
            pending.push(moved);
        }
        top.remove_dir(next)?;
    }
    parent.remove_dir(name)
}

/// Removes all but the directories, which it unlocks and returns.
fn remove_files(directory: &Dir) -> io::Result<Vec<OsString>> {
    let mut directories = Vec::new();
    for entry in directory.entries()? {
        let entry = entry?;
        let (name, metadata) = (entry.file_name(), entry.metadata()?);
        if metadata.is_dir() {
            unlock(directory, &name, &metadata, 0o700)?;
            directories.push(name);
        } else {
            entry.remove_file()?;
        }
    }
    Ok(directories)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_deeper_than_any_path_is_removed_and_symlinks_are_not_followed() {
        let temporary = tempfile::tempdir().unwrap();
        let root = Dir::open_ambient_dir(&temporary, ambient_authority()).unwrap();
        root.create_dir("outside").unwrap();
        root.write("outside/kept", "").unwrap();
        root.create_dir("tree").unwrap();
        root.symlink("../outside", "tree/link").unwrap();
        let mut directory = root.open_dir("tree").unwrap();
        for _ in 0..3000 {
            directory.create_dir("deeper").unwrap();
            directory = directory.open_dir("deeper").unwrap();
        }
        root.set_permissions("tree/deeper", Permissions::from_mode(0))
            .unwrap();

        remove_tree(&temporary.path().join("tree")).unwrap();
        assert!(!root.exists("tree") && root.exists("outside/kept"));
        remove_tree(&temporary.path().join("tree/gone")).unwrap();
    }
}
