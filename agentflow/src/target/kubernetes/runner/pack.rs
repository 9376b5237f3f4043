//! Archives of the files that go into a Pod.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use cap_std::fs::MetadataExt;
use tar::{Builder, EntryType, Header};

use super::tree::Tree;
use crate::profile::FileContent;

/// Where `session.sh` looks for the directories that it must lock once they are filled: a mode and
/// a path for each, the deepest first, all ended by NUL.
const LOCKS: &str = "agentflow/locks";

/// Adds what `tree` holds, to appear in the Pod at the absolute path `at`.
///
/// Busybox's tar sets a directory's mode at once, and then can't fill it if it is read-only. So
/// such directories go in writable, and their real modes are added to `locked` for [`locks`].
pub fn tree(
    archive: &mut Builder<impl Write>,
    tree: &Tree,
    at: &str,
    locked: &mut Vec<(u32, PathBuf)>,
) -> io::Result<()> {
    let at = Path::new(at.trim_start_matches('/'));
    let mut pending = vec![PathBuf::new()];
    while let Some(directory) = pending.pop() {
        let handle = tree.directory(&directory)?;
        for entry in handle.entries()? {
            let entry = entry?;
            let (path, metadata) = (directory.join(entry.file_name()), entry.metadata()?);
            let (name, mode) = (at.join(&path), metadata.mode() & 0o777);
            // Rounded up, so that a source stays newer than what was built in the same second.
            let modified = metadata.mtime() + i64::from(metadata.mtime_nsec() > 0);
            let header = |kind, mode| header(kind, mode, modified);
            if metadata.is_dir() {
                if mode & 0o700 != 0o700 {
                    locked.push((mode, name.clone()));
                }
                let mut header = header(EntryType::Directory, mode | 0o700);
                archive.append_data(&mut header, name, io::empty())?;
                pending.push(path);
            } else if metadata.is_symlink() {
                let target = handle.read_link_contents(entry.file_name())?;
                link(archive, header(EntryType::Symlink, mode), &name, &target)?;
            } else if metadata.is_file() {
                let mut header = header(EntryType::Regular, mode);
                header.set_size(metadata.len());
                archive.append_data(&mut header, name, entry.open()?)?;
            }
        }
    }
    Ok(())
}

/// Adds the list of the directories that [`tree`] left writable.
pub fn locks(archive: &mut Builder<impl Write>, locked: &[(u32, PathBuf)]) -> io::Result<()> {
    let mut list = Vec::new();
    for (mode, path) in locked.iter().rev() {
        write!(list, "{mode:o}\0")?;
        list.extend(path.as_os_str().as_encoded_bytes());
        list.push(0);
    }
    let mut header = header(EntryType::Regular, 0o644, 0);
    header.set_size(list.len() as u64);
    archive.append_data(&mut header, LOCKS, &*list)
}

/// Adds an empty directory at the absolute path `at`.
pub fn directory(archive: &mut Builder<impl Write>, at: &str, mode: u32) -> io::Result<()> {
    let mut header = header(EntryType::Directory, mode, 0);
    archive.append_data(&mut header, at.trim_start_matches('/'), io::empty())
}

/// An archive of `files` for the absolute path `at`, and the paths that it takes over: each
/// directory on the way with a slash at its end, and before what it holds.
pub fn files(
    files: impl Iterator<Item = (String, FileContent)>,
    at: &str,
) -> io::Result<(Vec<u8>, Vec<String>)> {
    let at = at.trim_start_matches('/');
    let (mut archive, mut paths) = (Builder::new(Vec::new()), BTreeSet::new());
    for (path, content) in files {
        let directories = path.match_indices('/').map(|(end, _)| &path[..=end]);
        paths.extend(
            directories
                .chain([&*path])
                .map(|path| format!("{at}/{path}")),
        );
        let mode = if content.executable { 0o755 } else { 0o644 };
        let mut header = header(EntryType::Regular, mode, 0);
        header.set_size(content.bytes.len() as u64);
        archive.append_data(&mut header, format!("{at}/{path}"), &*content.bytes)?;
    }
    Ok((archive.into_inner()?, Vec::from_iter(paths)))
}

fn header(kind: EntryType, mode: u32, modified: i64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_mtime(modified.try_into().unwrap_or(0));
    header.set_size(0);
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// `append_link` tidies a short target, turning `a//./b` into `a/b`, which would count as a change.
fn link(
    archive: &mut Builder<impl Write>,
    mut header: Header,
    name: &Path,
    target: &Path,
) -> io::Result<()> {
    match header.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
        Ok(()) => archive.append_data(&mut header, name, io::empty()),
        Err(_too_long) => archive.append_link(&mut header, name, target),
    }
}
