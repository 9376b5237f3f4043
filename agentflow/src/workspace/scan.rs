//! Turns a directory into a tree.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use super::{
    Result, WorkspaceError,
    dir::{Dir, Moment, Stat},
    error::At,
    ledger::{Ledger, Slot, Written},
    objects::{Batch, Content, NOTHING},
    rules::{Level, Rules, leads_to},
    tree::{Entry, Kind, Tree, is_git},
};
use crate::{Digest, trace::Mask};

pub(crate) const LARGEST_FILE: u64 = 16 << 30;
const DEEPEST: usize = 128;

pub(super) struct Scan<'a> {
    pub batch: Batch<'a>,
    pub rules: &'a Rules,
    /// Files that are kept even when ignored.
    pub keep: &'a BTreeSet<PathBuf>,
    pub mask: &'a Mask,
    /// When the copy was handed out. `None` for the user's directory, which is never written.
    pub handed_out: Option<Moment>,
    /// The files that were left as they were, because they hold a secret.
    pub secrets: Vec<PathBuf>,
    /// The first thing that was left as it was, because it is past a limit.
    pub excess: Option<WorkspaceError>,
}

/// Refuses a file that is too large to store, and a directory that is too deep to walk.
pub(super) fn check_limits(path: &Path, stat: Stat) -> Result<()> {
    let limit = if stat.size > LARGEST_FILE {
        "larger than 16 GiB"
    } else if stat.kind.is_dir() && path.iter().count() > DEEPEST {
        "more than 128 directories deep"
    } else {
        return Ok(());
    };
    let path = path.into();
    Err(WorkspaceError::Limit { path, limit })
}

impl Scan<'_> {
    /// Stores what differs from the ledger, and notes in the ledger what was touched.
    pub fn root(&mut self, root: &Dir, ledger: &mut Ledger) -> Result<Digest> {
        let tree = self.directory(&Level::new(root, Path::new(""), None), ledger)?;
        Ok(tree.unwrap_or(*NOTHING))
    }

    /// `None` for a directory that holds something, but nothing that belongs in a snapshot.
    fn directory(&mut self, level: &Level, ledger: &mut Ledger) -> Result<Option<Digest>> {
        let mut names = level.dir.names()?;
        names.sort_unstable();
        // A directory may be there only to hold a cache or a secret file.
        let is_empty = names.is_empty() && !leads_to(&self.rules.excluded, level.path);
        let mut changes: Vec<(OsString, Option<Entry>)> = Vec::new();
        let mut pristine = true;

        // Both are sorted, so one pass pairs them.
        let mut names = names.into_iter().peekable();
        ledger.strays.clear();
        for (name, slot) in &mut ledger.slots {
            while let Some(stray) = names.next_if(|found| found < name) {
                ledger.strays.push(stray);
            }
            slot.intact = false;
            let entry = match names.next_if_eq(name) {
                Some(_) => self.entry(level, name, Some(slot))?,
                None => None,
            };
            if entry != Some(slot.entry) {
                changes.push((name.clone(), entry));
            }
            pristine &= slot.intact
                && !matches!(&slot.written, Written::Directory(inner) if !inner.pristine);
        }
        ledger.strays.extend(names);
        ledger.pristine = pristine && ledger.strays.is_empty();
        for name in &ledger.strays {
            match self.entry(level, name, None) {
                Ok(None) => {}
                Ok(entry) => changes.push((name.clone(), entry)),
                // The user's editor or build removed it while it was being read.
                Err(_) if level.dir.stat(name)?.is_none() => {}
                Err(error) => return Err(error),
            }
        }

        let tree = if changes.is_empty() {
            ledger.tree
        } else {
            let slots = ledger.slots.iter();
            let mut tree: Tree = slots
                .map(|(name, slot)| (name.clone(), slot.entry))
                .collect();
            for (name, entry) in changes {
                match entry {
                    Some(entry) => tree.insert(name, entry),
                    None => tree.remove(&name),
                };
            }
            self.batch.put_tree(&tree)?
        };
        Ok((tree != *NOTHING || is_empty).then_some(tree))
    }

    fn entry(
        &mut self,
        level: &Level,
        name: &OsStr,
        slot: Option<&mut Slot>,
    ) -> Result<Option<Entry>> {
        let Some(stat) = level.dir.stat(name)? else {
            return Ok(None);
        };
        let before = slot.as_ref().map(|slot| slot.entry);
        let (mut intact, mut inner) = (&mut false, None);
        let mut looks_untouched = false;
        if let Some(slot) = slot {
            intact = &mut slot.intact;
            match &mut slot.written {
                Written::Leaf(written) => looks_untouched = *written == Some(stat),
                Written::Directory(ledger) => inner = Some(ledger),
            }
        }
        // A file that was written in the tick in which the node started may have changed unseen.
        if looks_untouched && Some(stat.changed) < self.handed_out {
            *intact = true;
            return Ok(before);
        }

        let path = level.path.join(name);
        let Some((kind, mode)) = Entry::shape(stat) else {
            return Ok(None);
        };
        let is_dir = kind == Kind::Directory;
        let is_tracked = before.is_some_and(|before| before.is_dir() == is_dir);
        if !is_tracked && !self.admits(level, name, &path, is_dir) {
            return Ok(None);
        }
        if before.is_none() && !self.mask.is_empty() {
            let found = self.mask.finds(path.as_os_str().as_bytes()).at(&path)?;
            if found {
                self.secrets.push(path);
                return Ok(None);
            }
        }
        if let Err(excess) = check_limits(&path, stat) {
            self.excess.get_or_insert(excess);
            return Ok(before);
        }
        if self.handed_out.is_some() {
            level.dir.unlock(name, stat)?;
        }

        let content = if is_dir {
            *intact = is_tracked && before.is_some_and(|before| before.mode == stat.mode);
            let dir = level.dir.child(name)?;
            let level = Level::new(&dir, &path, Some(level));
            match self.directory(&level, inner.unwrap_or(&mut Ledger::default()))? {
                Some(tree) => tree,
                None if is_tracked => *NOTHING,
                None => return Ok(None),
            }
        } else {
            let mut content = read(level.dir, name, stat)?;
            if before.is_some_and(|before| !before.is_dir() && before.content == content.digest) {
                *intact = looks_untouched;
                content.digest
            } else if content.holds_secret(self.mask).at(&path)? {
                self.secrets.push(path);
                return Ok(before);
            } else {
                self.batch.put(content)?
            }
        };
        Ok(Some(Entry {
            kind,
            mode,
            content,
        }))
    }

    /// Whether something new belongs in the snapshot.
    fn admits(&self, level: &Level, name: &OsStr, path: &Path, is_dir: bool) -> bool {
        let Rules {
            excluded,
            included,
            outer,
        } = self.rules;
        if is_git(name) || excluded.contains(path) {
            return false;
        }
        !level.ignores(outer, path, is_dir)
            || leads_to(self.keep, path)
            || leads_to(included, path)
            || included.iter().any(|included| path.starts_with(included))
    }
}

fn read(dir: &Dir, name: &OsStr, stat: Stat) -> Result<Content> {
    if stat.kind.is_symlink() {
        return dir.read_link(name).map(Content::of_bytes);
    }
    dir.about(name, Content::of_file(dir.read(name)?, stat.size))
}
