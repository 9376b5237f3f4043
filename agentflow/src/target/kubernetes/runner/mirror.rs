//! Makes the host's copy of a workspace match an archive from a Pod, which is not trusted.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    io::{self, BufRead, BufReader, Read, Seek, Write},
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use cap_std::fs::{Dir, File, OpenOptions, Permissions, PermissionsExt};
use tar::{Archive, Entry, EntryType};

use super::tree::Tree;
use crate::{target::files::tree, trace::Mask, workspace::LARGEST_FILE};

/// Files that did not change are not written, so the workspace need not hash them again. A secret
/// is never written at all.
pub struct Mirror {
    tree: Tree,
    mask: Mask,
    /// The archive's directories, with their modes. The root has none.
    directories: BTreeMap<PathBuf, Option<u32>>,
    others: HashSet<PathBuf>,
    leaks: Vec<PathBuf>,
}

impl Mirror {
    pub fn new(tree: Tree, mask: Mask) -> Self {
        Self {
            tree,
            mask,
            directories: [(PathBuf::new(), None)].into(),
            others: HashSet::new(),
            leaks: Vec::new(),
        }
    }

    /// Adds and updates what the archive holds.
    pub fn read(&mut self, archive: impl Read) -> io::Result<()> {
        for entry in Archive::new(archive).entries()? {
            let mut entry = entry?;
            let path = inside(&entry.path()?)?;
            let placed = self.place(&path, &mut entry);
            placed.map_err(|error| io::Error::new(error.kind(), format!("{path:?}: {error}")))?;
        }
        Ok(())
    }

    /// Removes what the archive lacked, so it must have been whole. Returns the paths that were
    /// left out for holding a secret.
    pub fn finish(self) -> io::Result<Vec<PathBuf>> {
        for (path, &mode) in self.directories.iter().rev() {
            let directory = self.tree.directory(path)?;
            for entry in directory.entries()? {
                let name = entry?.file_name();
                let inner = path.join(&name);
                if !self.others.contains(&inner) && !self.directories.contains_key(&inner) {
                    self.tree.remove(path, &name)?;
                }
            }
            if let Some(mode) = mode {
                set_mode(&directory, ".".as_ref(), mode)?;
            }
        }
        Ok(self.leaks)
    }

    fn place(&mut self, path: &Path, entry: &mut Entry<'_, impl Read>) -> io::Result<()> {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(());
        };
        check_size(entry.size())?;
        let link = entry.link_name()?.unwrap_or_default().into_owned();
        if self.names_secret(path)? || self.names_secret(&link)? {
            self.leaks.push(path.into());
            return Ok(());
        }
        if !self.directories.contains_key(parent) {
            return Err(invalid("it is not in a directory of the archive"));
        }
        let parent = self.tree.directory(parent)?;
        let mode = entry.header().mode()? & 0o777;
        let modified =
            SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(entry.header().mtime()?));
        let attributes = Attributes { mode, modified };

        let is_clean = match entry.header().entry_type() {
            EntryType::Directory => {
                if tree::enter(&parent, name)?.is_none() {
                    tree::vacate(&parent, name)?;
                    parent.create_dir(name)?;
                }
                self.directories.insert(path.into(), Some(mode));
                return Ok(());
            }
            EntryType::Symlink => {
                let old = parent.read_link_contents(name).ok();
                if old.is_none_or(|old| old.as_os_str() != link.as_os_str()) {
                    tree::vacate(&parent, name)?;
                    parent.symlink_contents(link, name)?;
                }
                true
            }
            EntryType::Regular => self.file(&parent, name, attributes, entry.size(), entry)?,
            // A second name for a file that came earlier.
            EntryType::Link => {
                let first = inside(&link)?;
                let (Some(at), Some(first_name)) = (first.parent(), first.file_name()) else {
                    return Err(invalid("it is a link to no file"));
                };
                !self.leaks.contains(&first) && {
                    let file = self.tree.directory(at)?.open(first_name)?;
                    self.file(&parent, name, attributes, file.metadata()?.len(), file)?
                }
            }
            // Pipes and devices are no part of a workspace.
            _ => return Ok(()),
        };
        if !is_clean {
            self.leaks.push(path.into());
        }
        self.others.insert(path.into());
        Ok(())
    }

    fn names_secret(&self, path: &Path) -> io::Result<bool> {
        self.mask.finds(path.as_os_str().as_encoded_bytes())
    }

    /// Brings one file up to date, unless it now holds a secret. Returns whether it did.
    fn file(
        &self,
        parent: &Dir,
        name: &OsStr,
        attributes: Attributes,
        length: u64,
        content: impl Read,
    ) -> io::Result<bool> {
        let mut content = BufReader::with_capacity(1 << 16, content);
        let old = parent.symlink_metadata(name).ok();
        let may_be_same = old.is_some_and(|old| old.is_file() && old.len() == length);
        let Some(mut old) = may_be_same.then(|| parent.open(name).ok()).flatten() else {
            return self.replace(parent, name, attributes, length, content);
        };
        let same = skip_same(&mut content, &mut old)?;
        if same == length {
            set_mode(parent, name, attributes.mode)?;
            return Ok(true);
        }
        old.rewind()?;
        let content = old.take(same).chain(content);
        self.replace(parent, name, attributes, length, content)
    }

    fn replace(
        &self,
        parent: &Dir,
        name: &OsStr,
        attributes: Attributes,
        length: u64,
        content: impl Read,
    ) -> io::Result<bool> {
        let draft = format!(".agentflow-{:016x}", fastrand::u64(..));
        let file = parent.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
        let written = self.write(file.into_std(), attributes, length, content);
        if let Ok(true) = written {
            tree::vacate(parent, name)?;
            parent.rename(draft, parent, name)?;
        } else {
            parent.remove_file(draft)?;
        }
        written
    }

    /// Writes `content` up to its first secret. Returns whether it had none.
    fn write(
        &self,
        mut file: std::fs::File,
        attributes: Attributes,
        length: u64,
        content: impl Read,
    ) -> io::Result<bool> {
        let mut content = BufReader::with_capacity(1 << 16, content);
        let mut masking = self.mask.stream();
        // What was read and has not come out of the mask. If it comes out changed, it was secret.
        let mut held = Vec::new();
        loop {
            let piece = content.fill_buf()?;
            let read = piece.len();
            held.extend_from_slice(piece);
            let masked = match piece {
                [] => masking.finish(),
                _ => masking.push(piece),
            };
            if !held.starts_with(masked) {
                return Ok(false);
            }
            file.write_all(masked)?;
            held.drain(..masked.len());
            if read == 0 {
                break;
            }
            content.consume(read);
        }
        if file.stream_position()? != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(
            attributes.mode,
        ))?;
        // Builds in a cache compare these times.
        attributes
            .modified
            .map_or(Ok(()), |time| file.set_modified(time))?;
        Ok(true)
    }
}

#[derive(Clone, Copy)]
struct Attributes {
    mode: u32,
    modified: Option<SystemTime>,
}

/// `tar` fills in the holes of a sparse file, which could then fill the host's disk.
pub fn check_size(size: u64) -> io::Result<()> {
    if size > LARGEST_FILE {
        let reason = format!("a file is larger than {} GiB", LARGEST_FILE >> 30);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
    }
    Ok(())
}

/// Consumes `new` for as long as it equals `old`, which is no shorter. Returns how far that was.
fn skip_same(new: &mut impl BufRead, old: &mut File) -> io::Result<u64> {
    let (mut same, mut expected) = (0, Vec::new());
    while let piece @ [_, ..] = new.fill_buf()? {
        expected.resize(piece.len(), 0);
        old.read_exact(&mut expected)?;
        if piece != expected {
            break;
        }
        new.consume(expected.len());
        same += expected.len() as u64;
    }
    Ok(same)
}

/// Setting the mode that a file already has would still mark it as changed.
fn set_mode(parent: &Dir, name: &OsStr, mode: u32) -> io::Result<()> {
    if parent.metadata(name)?.permissions().mode() & 0o777 == mode {
        return Ok(());
    }
    parent.set_permissions(name, Permissions::from_mode(mode))
}

/// An archive's path without its `./`.
fn inside(path: &Path) -> io::Result<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts
        .map(|part| match part {
            Component::Normal(name) => Ok(name),
            _ => Err(invalid("a path in the archive leads out of the workspace")),
        })
        .collect()
}

fn invalid(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::MetadataExt};

    use tar::{Builder, Header};

    use super::*;

    const SECRET: &str = "a-long-secret";

    /// Each entry is a path, and `/` for a directory, `->TARGET` for a symlink, or a file's text.
    fn archive(entries: &[(&str, &str)]) -> Vec<u8> {
        let mut archive = Builder::new(Vec::new());
        for &(path, content) in entries {
            let mut header = Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_mode(0o755);
            header.set_size(0);
            let mut data = "";
            if let Some(target) = content.strip_prefix("->") {
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name(target).unwrap();
            } else if content == "/" {
                header.set_entry_type(EntryType::Directory);
            } else {
                header.set_size(content.len() as u64);
                data = content;
            }
            header.set_cksum();
            archive.append(&header, data.as_bytes()).unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn mirror(directory: &Path, archive: &[u8]) -> io::Result<Vec<PathBuf>> {
        let mut mirror = Mirror::new(Tree::open(directory, &[])?, Mask::new([SECRET]));
        mirror.read(archive)?;
        mirror.finish()
    }

    #[test]
    fn only_what_changed_is_written() {
        let root = tempfile::tempdir().unwrap();
        let path = |name| root.path().join(name);
        let long = "x".repeat(200_000);
        let (before, after) = (format!("{long}a"), format!("{long}b"));
        let first = [("same", "1"), ("long", &before), ("d", "/"), ("d/gone", "")];
        mirror(root.path(), &archive(&first)).unwrap();
        let inode = fs::metadata(path("same")).unwrap().ino();

        let second = [("same", "1"), ("long", &after), ("d", "now a file")];
        mirror(root.path(), &archive(&second)).unwrap();
        assert_eq!(fs::metadata(path("same")).unwrap().ino(), inode);
        assert_eq!(fs::read_to_string(path("long")).unwrap(), after);
        assert_eq!(fs::read_to_string(path("d")).unwrap(), "now a file");
    }

    #[test]
    fn secrets_are_named_and_never_written() {
        let root = tempfile::tempdir().unwrap();
        let straddling = format!("{}{SECRET}", "x".repeat((1 << 16) - 4));
        let link = format!("->{SECRET}");
        let entries = [("a", &*straddling), (SECRET, ""), ("l", &link), ("ok", "")];
        let leaks = mirror(root.path(), &archive(&entries)).unwrap();
        assert_eq!(leaks, ["a", SECRET, "l"].map(Path::new));
        assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
    }

    #[test]
    fn nothing_is_written_outside() {
        let root = tempfile::tempdir().unwrap();
        let workspace = root.path().join("workspace");
        fs::create_dir(&workspace).unwrap();
        for entries in [
            &[("../out", "x")][..],
            &[("up", "->.."), ("up/out", "x")],
            &[("up", "/"), ("up", "->.."), ("up/out", "x")],
        ] {
            mirror(&workspace, &archive(entries)).unwrap_err();
            assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
        }
    }

    #[test]
    fn a_file_that_is_cut_short_does_not_replace_the_old_one() {
        let root = tempfile::tempdir().unwrap();
        mirror(root.path(), &archive(&[("f", "old")])).unwrap();
        let cut = &archive(&[("f", "newer")])[..512 + 2];
        mirror(root.path(), cut).unwrap_err();
        assert_eq!(fs::read(root.path().join("f")).unwrap(), b"old");
        assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
    }
}
