//! Writes a run's changes into the user's directory.

use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    io,
    path::Path,
};

use super::{
    Result, SnapshotId, Snapshots, WorkspaceError,
    dir::{Dir, Stat, temporary_name},
    error::At,
    objects::NOTHING,
    tree::{Change, Entry, Kind},
};
use crate::Digest;

impl Snapshots {
    /// Makes in `directory` the changes that lead from one snapshot to the other.
    ///
    /// Nothing is written if that would lose anything that the user did since. Changes that are
    /// already there are passed over, so an interrupted call can be repeated.
    pub fn apply(&self, from: SnapshotId, to: SnapshotId, directory: &Path) -> Result<()> {
        let changes = self
            .batch()
            .changes(self.get(from)?.tree, self.get(to)?.tree)?;
        let root = Dir::open(directory)?;
        let todo = Plan::make(&root, &changes)?;
        for &(change, found) in todo.iter().rev() {
            clear(&root, change, found)?;
        }
        // A directory is made only if it is new, or if something must go into it.
        let needed: HashSet<&Path> = todo
            .iter()
            .filter(|(change, _)| change.after.is_some() && !stays_directory(change))
            .flat_map(|(change, _)| change.path.ancestors())
            .collect();
        for &(change, found) in &todo {
            if let Some(after) = change.after
                && (found != Found::Nothing || needed.contains(&*change.path))
            {
                let (dir, name) = root
                    .parent_of(&change.path)?
                    .ok_or(io::ErrorKind::NotADirectory)
                    .at(&change.path)?;
                self.put(&dir, name, change.before, after, found)?;
            }
        }
        Ok(())
    }

    fn put(
        &self,
        dir: &Dir,
        name: &OsStr,
        before: Option<Entry>,
        after: Entry,
        found: Found,
    ) -> Result<()> {
        if after.is_dir() && found.is_dir() {
            // A mode that the user chose stays.
            return if found.is(before) {
                dir.set_mode(name, after.mode)
            } else {
                Ok(())
            };
        }
        if after.is_dir() {
            return dir.create_dir(name, after.mode).map(drop);
        }
        if found == Found::Nothing && dir.stat(name)?.is_some() {
            return dir.about(name, Err(io::ErrorKind::AlreadyExists));
        }
        let temporary = temporary_name();
        after
            .write(&self.objects, dir, &temporary)
            .and_then(|_| dir.rename(&temporary, dir, name))
            .inspect_err(|_| drop(dir.remove_file(&temporary)))
    }
}

/// What is at a path now.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    /// For a directory, `content` is not looked at.
    Entry(Entry),
    /// A pipe or a device, or a file that stays and whose name differs only in case.
    Obstacle,
}

impl Found {
    fn is_dir(self) -> bool {
        matches!(self, Self::Entry(entry) if entry.is_dir())
    }

    fn is(self, expected: Option<Entry>) -> bool {
        match (self, expected) {
            (Self::Entry(found), Some(expected)) if self.is_dir() && expected.is_dir() => {
                found.mode == expected.mode
            }
            (Self::Entry(found), Some(expected)) => found == expected,
            (found, expected) => found == Self::Nothing && expected.is_none(),
        }
    }
}

fn inspect(dir: &Dir, name: &OsStr, stat: Stat) -> Result<Found> {
    let Some((kind, mode)) = Entry::shape(stat) else {
        return Ok(Found::Obstacle);
    };
    let content = match kind {
        Kind::File => {
            dir.about(name, Digest::of_copy(dir.read(name)?, io::sink()))?
                .0
        }
        Kind::Link => Digest::of(dir.read_link(name)?),
        Kind::Directory => *NOTHING,
    };
    Ok(Found::Entry(Entry {
        kind,
        mode,
        content,
    }))
}

fn stays_directory(change: &Change) -> bool {
    change.before.is_some_and(Entry::is_dir) && change.after.is_some_and(Entry::is_dir)
}

struct Plan<'a> {
    root: &'a Dir,
    changes: HashMap<&'a Path, &'a Change>,
    /// The exact names in each directory that has been found.
    names: HashMap<&'a Path, HashSet<OsString>>,
}

impl<'a> Plan<'a> {
    /// The changes that are still to be made, and what each will replace.
    fn make(root: &'a Dir, changes: &'a [Change]) -> Result<Vec<(&'a Change, Found)>> {
        let mut plan = Self {
            root,
            changes: changes.iter().map(|c| (c.path.as_path(), c)).collect(),
            names: [(Path::new(""), HashSet::from_iter(root.names()?))].into(),
        };
        let (mut todo, mut modified) = (Vec::new(), Vec::new());
        for change in changes {
            let parent = change
                .path
                .parent()
                .filter(|parent| plan.names.contains_key(parent));
            let place = parent.map_or(Ok(None), |_| root.parent_of(&change.path))?;
            let found = match &place {
                Some((dir, name)) => plan.find(change, dir, name)?,
                None => Found::Nothing,
            };
            if plan.would_lose(change, found)? {
                modified.push(change.path.clone());
            } else if !found.is(change.after) {
                if let Some((dir, _)) = place.filter(|_| !stays_directory(change)) {
                    dir.check_writable()?;
                }
                todo.push((change, found));
            }
        }
        match *modified {
            [] => Ok(todo),
            _ => Err(WorkspaceError::Modified(modified)),
        }
    }

    fn find(&mut self, change: &'a Change, dir: &Dir, name: &OsStr) -> Result<Found> {
        let Some(stat) = dir.stat(name)? else {
            return Ok(Found::Nothing);
        };
        let parent = change.path.parent().unwrap_or(Path::new(""));
        if self.names[parent].contains(name) {
            if stat.kind.is_dir() {
                let names = HashSet::from_iter(dir.child(name)?.names()?);
                self.names.insert(&change.path, names);
            }
            return inspect(dir, name, stat);
        }
        // The file system ignores case, and has answered for another spelling of the name. That
        // is in the way unless it is about to be removed, as in a rename.
        let folded = |name: &OsStr| name.to_string_lossy().to_lowercase();
        let mut is_free = change.after.is_none();
        for other in &self.names[parent] {
            let path = parent.join(other);
            if self
                .changes
                .get(&*path)
                .is_some_and(|other| other.after.is_none())
                && (folded(other) == folded(name) || dir.stat(other)? == Some(stat))
            {
                is_free = true;
                for inner in self
                    .changes
                    .values()
                    .filter(|it| it.path.starts_with(&path))
                {
                    is_free &= !self.holds_more(inner)?;
                }
            }
        }
        Ok(if is_free {
            Found::Nothing
        } else {
            Found::Obstacle
        })
    }

    fn would_lose(&self, change: &Change, found: Found) -> Result<bool> {
        let [was_dir, will_be_dir] =
            [change.before, change.after].map(|e| e.is_some_and(Entry::is_dir));
        Ok(match found {
            _ if found.is(change.after) => false,
            _ if found.is_dir() && will_be_dir => false,
            _ if found.is_dir() && was_dir => {
                self.is_replaced(change) && self.holds_more(change)?
            }
            // Its files each have their own verdict. A change of type may have been interrupted.
            Found::Nothing if was_dir || will_be_dir => false,
            _ => !found.is(change.before),
        })
    }

    /// Whether a file or a link takes the place of this directory, or of one around it.
    fn is_replaced(&self, change: &Change) -> bool {
        let around = change
            .path
            .ancestors()
            .filter_map(|path| self.changes.get(path));
        around
            .filter_map(|change| change.after)
            .any(|after| !after.is_dir())
    }

    /// Whether the directory holds something that the snapshot did not.
    fn holds_more(&self, change: &Change) -> Result<bool> {
        let Some((parent, name)) = self.root.parent_of(&change.path)? else {
            return Ok(false);
        };
        if !parent.stat(name)?.is_some_and(|stat| stat.kind.is_dir()) {
            return Ok(false);
        }
        let names = parent.child(name)?.names()?;
        let known = |name| self.changes.contains_key(&*change.path.join(name));
        Ok(!names.into_iter().all(known))
    }
}

/// Removes what is deleted, or stands in the way of something of another type. A directory that
/// still holds ignored files, or the user's, stays.
fn clear(root: &Dir, change: &Change, found: Found) -> Result<()> {
    let is_replaceable = change
        .after
        .is_some_and(|after| after.is_dir() == found.is_dir());
    if found == Found::Nothing || is_replaceable {
        return Ok(());
    }
    match root.parent_of(&change.path)? {
        Some((dir, name)) if found.is_dir() => dir.remove_if_empty(name),
        Some((dir, name)) => dir.remove_file(name),
        None => Ok(()),
    }
}
