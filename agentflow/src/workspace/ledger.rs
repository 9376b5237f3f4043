//! What was written into a directory, so that only what a node touched is read or written again.

use std::{
    collections::{BTreeMap, btree_map},
    ffi::OsString,
};

use super::{
    Result,
    dir::{Dir, Stat},
    objects::{Batch, NOTHING, Objects},
    tree::Entry,
};
use crate::Digest;

pub(super) struct Ledger {
    /// The tree that was written.
    pub tree: Digest,
    pub slots: BTreeMap<OsString, Slot>,
    /// What the last scan found here besides the slots.
    pub strays: Vec<OsString>,
    /// Whether the last scan found this directory, and all below it, as it was written.
    pub pristine: bool,
}

pub(super) struct Slot {
    pub entry: Entry,
    pub written: Written,
    /// Whether the last scan found the very file or directory that was written.
    pub intact: bool,
}

pub(super) enum Written {
    Leaf(Option<Stat>),
    Directory(Ledger),
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            tree: *NOTHING,
            slots: BTreeMap::new(),
            strays: Vec::new(),
            pristine: true,
        }
    }
}

impl Ledger {
    /// Makes `dir`, which has been swept since the last scan, hold exactly `tree`.
    ///
    /// A file that a node touched is written anew even if its bytes are the ones wanted, so that
    /// its times, links and attributes don't carry over.
    pub fn fill(&mut self, objects: &Objects, dir: &Dir, tree: Digest) -> Result<()> {
        if self.holds(tree) {
            return Ok(());
        }
        let wanted = Batch::new(objects).read_tree(tree)?;
        let obsolete = self.slots.extract_if(.., |name, slot| {
            let fits = |&wanted: &Entry| {
                let Entry { kind, mode, .. } = slot.entry;
                wanted == slot.entry
                    || wanted.is_dir() && (kind, mode) == (wanted.kind, wanted.mode)
            };
            !(slot.intact && wanted.get(name).is_some_and(fits))
        });
        for name in obsolete.map(|(name, _)| name) {
            dir.remove(&name)?;
        }

        for (name, entry) in wanted {
            match self.slots.entry(name) {
                btree_map::Entry::Occupied(mut slot) => {
                    let name = slot.key().clone();
                    let slot = slot.get_mut();
                    slot.entry = entry;
                    if let Written::Directory(inner) = &mut slot.written
                        && !inner.holds(entry.content)
                    {
                        inner.fill(objects, &dir.child(&name)?, entry.content)?;
                    }
                }
                btree_map::Entry::Vacant(slot) => {
                    let written = if entry.is_dir() {
                        let mut inner = Self::default();
                        let made = dir.create_dir(slot.key(), entry.mode)?;
                        inner.fill(objects, &made, entry.content)?;
                        Written::Directory(inner)
                    } else {
                        Written::Leaf(entry.write(objects, dir, slot.key())?)
                    };
                    slot.insert(Slot {
                        entry,
                        written,
                        intact: true,
                    });
                }
            }
        }
        (self.tree, self.pristine) = (tree, true);
        Ok(())
    }

    /// Removes what the last scan found besides the slots.
    pub fn sweep(&mut self, dir: &Dir) -> Result<()> {
        for name in self.strays.drain(..) {
            dir.remove(&name)?;
        }
        for (name, slot) in self.slots.iter_mut().filter(|(_, slot)| slot.intact) {
            if let Written::Directory(inner) = &mut slot.written
                && !inner.pristine
            {
                inner.sweep(&dir.child(name)?)?;
            }
        }
        Ok(())
    }

    /// The size of the files that were written.
    pub fn bytes(&self) -> u64 {
        let bytes = |slot: &Slot| match &slot.written {
            Written::Leaf(stat) => stat.map_or(0, |stat| stat.size),
            Written::Directory(inner) => inner.bytes(),
        };
        self.slots.values().map(bytes).sum()
    }

    pub fn holds(&self, tree: Digest) -> bool {
        self.pristine && self.tree == tree
    }
}
