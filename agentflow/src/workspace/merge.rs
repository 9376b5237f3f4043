//! Three-way merges of snapshots.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use similar::TextMerge;

use super::{
    Result, SnapshotId, Snapshots, WorkspaceError,
    objects::{Batch, NOTHING},
    tree::{Entry, Kind, Tree},
};
use crate::Digest;

impl Snapshots {
    /// One snapshot with the changes of all `heads`, in whatever order they come.
    pub fn merge(&self, heads: &[SnapshotId]) -> Result<SnapshotId> {
        let tips = self.tips(heads)?;
        if let [only] = *tips {
            return Ok(only);
        }
        let mut merger = Merger {
            snapshots: self,
            batch: self.batch(),
            conflicts: BTreeSet::new(),
        };
        let tree = merger.snapshots(&tips)?;
        if !merger.conflicts.is_empty() {
            return Err(WorkspaceError::Conflict(Vec::from_iter(merger.conflicts)));
        }
        self.record(merger.batch, tree, tips, None)
    }

    /// The heads that are not ancestors of another.
    fn tips(&self, heads: &[SnapshotId]) -> Result<Vec<SnapshotId>> {
        self.newest(heads.iter().map(|&head| (head, BOTH)))
    }

    /// The newest ancestors that `ours` and `theirs` have in common.
    fn bases(&self, ours: &[SnapshotId], theirs: &[SnapshotId]) -> Result<Vec<SnapshotId>> {
        let ours = ours.iter().map(|&head| (head, OURS));
        self.newest(ours.chain(theirs.iter().map(|&head| (head, THEIRS))))
    }

    /// Passes marks from children to parents, newest first, and returns the snapshots that get
    /// both marks without being an ancestor of one that does. Old history is never visited.
    fn newest(&self, marked: impl Iterator<Item = (SnapshotId, u8)>) -> Result<Vec<SnapshotId>> {
        let mut queue = BTreeMap::new();
        let mark = |queue: &mut BTreeMap<_, u8>, id, marks| -> Result<()> {
            *queue.entry((self.get(id)?.generation, id)).or_default() |= marks;
            Ok(())
        };
        for (id, marks) in marked {
            mark(&mut queue, id, marks)?;
        }
        let mut found = Vec::new();
        while queue.values().rev().any(|marks| marks & SUPERSEDED == 0)
            && let Some(((_, id), mut marks)) = queue.pop_last()
        {
            if marks == BOTH {
                found.push(id);
                marks |= SUPERSEDED;
            }
            for &parent in &self.get(id)?.parents {
                mark(&mut queue, parent, marks)?;
            }
        }
        found.sort();
        Ok(found)
    }
}

const OURS: u8 = 1;
const THEIRS: u8 = 2;
const BOTH: u8 = OURS | THEIRS;
const SUPERSEDED: u8 = 4;

struct Merger<'a> {
    snapshots: &'a Snapshots,
    batch: Batch<'a>,
    conflicts: BTreeSet<PathBuf>,
}

impl Merger<'_> {
    /// Merges by halves, so that a thousand heads don't each rewrite an ever larger tree.
    fn snapshots(&mut self, heads: &[SnapshotId]) -> Result<Digest> {
        let (ours, theirs) = match *heads {
            [] => return Ok(*NOTHING),
            [only] => return Ok(self.snapshots.get(only)?.tree),
            _ => heads.split_at(heads.len() / 2),
        };
        // Several bases are merged into one, as in git. A conflict among them is not the user's:
        // it leaves an entry that equals neither side, so the sides must then agree.
        let conflicts = std::mem::take(&mut self.conflicts);
        let base = self.snapshots(&self.snapshots.bases(ours, theirs)?)?;
        self.conflicts = conflicts;

        let (ours, theirs) = (self.snapshots(ours)?, self.snapshots(theirs)?);
        self.trees(Path::new(""), base, ours, theirs)
    }

    fn trees(&mut self, path: &Path, base: Digest, ours: Digest, theirs: Digest) -> Result<Digest> {
        if let Some(tree) = one_sided(base, ours, theirs) {
            return Ok(tree);
        }
        let [base, ours, theirs] = [base, ours, theirs].map(|tree| self.batch.read_tree(tree));
        let (base, ours, theirs) = (base?, ours?, theirs?);
        let mut merged = Tree::new();
        for name in BTreeSet::from_iter(ours.keys().chain(theirs.keys())) {
            let [base, ours, theirs] = [&base, &ours, &theirs].map(|tree| tree.get(name).copied());
            let entry = match one_sided(base, ours, theirs) {
                Some(entry) => entry,
                None => self.entries(&path.join(name), base, ours, theirs)?,
            };
            merged.extend(entry.map(|entry| (name.clone(), entry)));
        }
        self.batch.put_tree(&merged)
    }

    /// Merges a name that the two sides changed differently.
    fn entries(
        &mut self,
        path: &Path,
        base: Option<Entry>,
        ours: Option<Entry>,
        theirs: Option<Entry>,
    ) -> Result<Option<Entry>> {
        let subtrees = |merger: &mut Self| {
            let [base, ours, theirs] = [base, ours, theirs].map(Entry::subtree);
            merger.trees(path, base, ours, theirs)
        };
        match (ours, theirs) {
            (Some(ours), Some(theirs)) if ours.kind == theirs.kind => {
                let base = base.filter(|base| base.kind == ours.kind);
                let content = match ours.kind {
                    Kind::Directory => Some(subtrees(self)?),
                    Kind::File => self.files(base, ours.content, theirs.content)?,
                    Kind::Link => None,
                };
                if let Some(content) = content {
                    // Each bit is merged on its own, so modes never conflict.
                    let usual = if ours.is_dir() { 0o755 } else { 0o644 };
                    let base = base.map_or(usual, |base| base.mode);
                    let mode = base ^ ((base ^ ours.mode) | (base ^ theirs.mode));
                    return Ok(Some(Entry {
                        mode,
                        content,
                        ..ours
                    }));
                }
            }
            // One side removed a directory in which the other worked: what is new in it stays.
            (Some(kept), None) | (None, Some(kept))
                if kept.is_dir() && base.is_some_and(Entry::is_dir) =>
            {
                let content = subtrees(self)?;
                return Ok((content != *NOTHING).then_some(Entry { content, ..kept }));
            }
            _ => {}
        }
        self.conflicts.insert(path.into());
        // No real link has an empty target.
        Ok(Some(Entry {
            kind: Kind::Link,
            mode: 0,
            content: *NOTHING,
        }))
    }

    fn files(
        &mut self,
        base: Option<Entry>,
        ours: Digest,
        theirs: Digest,
    ) -> Result<Option<Digest>> {
        let Some(base) = base.map(|base| base.content) else {
            return Ok((ours == theirs).then_some(ours));
        };
        if let Some(content) = one_sided(base, ours, theirs) {
            return Ok(Some(content));
        }
        let [base, ours, theirs] = [base, ours, theirs].map(|file| self.batch.read_text(file));
        let (Some(base), Some(ours), Some(theirs)) = (base?, ours?, theirs?) else {
            return Ok(None);
        };
        let merge = TextMerge::from_lines(&base[..], &ours[..], &theirs[..]);
        let mut merged = Vec::new();
        if merge.is_conflicted() || merge.to_writer(&mut merged).is_err() {
            return Ok(None);
        }
        self.batch.put_bytes(merged).map(Some)
    }
}

/// The result, unless both sides changed and disagree.
fn one_sided<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base || ours == theirs {
        Some(theirs)
    } else {
        (theirs == base).then_some(ours)
    }
}
