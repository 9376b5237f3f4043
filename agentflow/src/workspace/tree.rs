//! A directory as a value.
//!
//! Git's trees would lose two things that work depends on: the mode of a private or read-only file,
//! and a directory that one node makes for the next to fill.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use rustix::fs::FileType;

use super::{
    Result, WorkspaceError,
    dir::{Dir, Stat},
    objects::{Batch, NOTHING, Objects},
};
use crate::Digest;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Kind {
    File = b'f',
    Link = b'l',
    Directory = b'd',
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Entry {
    pub kind: Kind,
    pub mode: u16,
    /// The file's bytes, the link's target or the directory's tree.
    pub content: Digest,
}

impl Entry {
    /// What a snapshot records of a file's kind and mode. The owner can always read it, and
    /// setuid, setgid and sticky bits are dropped. Pipes, sockets and devices have no entry.
    pub fn shape(stat: Stat) -> Option<(Kind, u16)> {
        let mode = stat.mode & 0o777;
        match stat.kind {
            FileType::RegularFile => Some((Kind::File, mode | 0o400)),
            FileType::Directory => Some((Kind::Directory, mode | 0o700)),
            FileType::Symlink => Some((Kind::Link, 0o777)),
            _ => None,
        }
    }

    pub fn is_dir(self) -> bool {
        self.kind == Kind::Directory
    }

    /// The tree of a directory, and the empty tree for anything else.
    pub fn subtree(entry: Option<Self>) -> Digest {
        let directory = entry.filter(|entry| entry.is_dir());
        directory.map_or(*NOTHING, |entry| entry.content)
    }

    /// Writes a file or a link that does not exist yet.
    pub fn write(self, objects: &Objects, dir: &Dir, name: &OsStr) -> Result<Option<Stat>> {
        if self.kind == Kind::Link {
            dir.create_link(name, objects.read(self.content)?)?;
            return dir.stat(name);
        }
        let fill = |file: &mut _| objects.copy(self.content, file, dir.path());
        dir.create(name, self.mode, fill).map(Some)
    }
}

/// Whether this is a repository's own directory, on a file system that may ignore case.
pub(super) fn is_git(name: &OsStr) -> bool {
    name.eq_ignore_ascii_case(".git")
}

pub(super) type Tree = BTreeMap<OsString, Entry>;

impl Batch<'_> {
    /// Stores each entry as its kind, its mode, its digest, its name and a zero byte.
    pub fn put_tree(&mut self, tree: &Tree) -> Result<Digest> {
        let mut bytes = Vec::with_capacity(tree.len() * 56);
        for (name, entry) in tree {
            bytes.push(entry.kind as u8);
            bytes.extend(entry.mode.to_be_bytes());
            bytes.extend(entry.content.as_bytes());
            bytes.extend(name.as_bytes());
            bytes.push(0);
        }
        self.put_bytes(bytes)
    }

    pub fn read_tree(&self, digest: Digest) -> Result<Tree> {
        decode(&self.read(digest)?).ok_or(WorkspaceError::Damaged(digest))
    }

    /// Every path that differs between two trees, each directory before what it holds.
    pub fn changes(&self, before: Digest, after: Digest) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.compare(Path::new(""), before, after, &mut changes)?;
        Ok(changes)
    }

    fn compare(&self, at: &Path, old: Digest, new: Digest, out: &mut Vec<Change>) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let (old, new) = (self.read_tree(old)?, self.read_tree(new)?);
        for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            let (before, after) = (old.get(name).copied(), new.get(name).copied());
            if before != after {
                let path = at.join(name);
                out.push(Change {
                    path: path.clone(),
                    before,
                    after,
                });
                self.compare(&path, Entry::subtree(before), Entry::subtree(after), out)?;
            }
        }
        Ok(())
    }
}

pub(super) struct Change {
    pub path: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

fn decode(mut bytes: &[u8]) -> Option<Tree> {
    let mut entries = Vec::new();
    while let Some((&tag, rest)) = bytes.split_first() {
        let kinds = [Kind::File, Kind::Link, Kind::Directory];
        let (&mode, rest) = rest.split_first_chunk()?;
        let (&content, rest) = rest.split_first_chunk()?;
        let (name, rest) = rest.split_at(memchr::memchr(0, rest)?);
        if matches!(name, b"" | b"." | b"..") || name.contains(&b'/') {
            return None;
        }
        let entry = Entry {
            kind: kinds.into_iter().find(|&kind| kind as u8 == tag)?,
            mode: u16::from_be_bytes(mode),
            content: Digest::from_bytes(content),
        };
        entries.push((OsStr::from_bytes(name).into(), entry));
        bytes = &rest[1..];
    }
    Some(Tree::from_iter(entries))
}
