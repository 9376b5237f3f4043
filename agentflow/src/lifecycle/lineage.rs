//! A workspace as it flows along edges.

use std::sync::Arc;

use crate::{Digest, store::NodeRecord, workspace::SnapshotId};

/// The snapshots that merge into a workspace.
///
/// They are merged only when a process needs the files. So competing writers can all finish, and
/// a conflict falls on the node that tries to start from all of them.
#[derive(Debug, Clone)]
pub(super) struct Lineage {
    heads: Arc<[SnapshotId]>,
    /// Nothing tells what a process did to a live directory, so each attempt there leaves a mark.
    marks: Arc<[Digest]>,
    digest: Digest,
}

impl Lineage {
    pub(super) fn of(snapshot: SnapshotId) -> Self {
        Self {
            heads: Arc::new([snapshot]),
            marks: Arc::default(),
            digest: snapshot.digest(),
        }
    }

    /// What a node that succeeded passes on, if it is one that has a workspace of its own.
    pub(super) fn left_by(node: &NodeRecord, is_live: bool) -> Option<Self> {
        let attempt = node.attempt()?;
        let mark = is_live.then(|| Digest::of(format!("{} {}", node.id, attempt.number)));
        Some(Self::of(attempt.workspace?.after).marked(mark))
    }

    pub(super) fn marked(self, mark: Option<Digest>) -> Self {
        match mark {
            Some(mark) => Self::of_parts(self.heads.to_vec(), [&self.marks[..], &[mark]].concat()),
            None => self,
        }
    }

    /// All of these together, or `None` if there are none.
    pub(super) fn union<'a>(lineages: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut lineages = lineages.into_iter();
        let first = lineages.next()?;
        let mut all = Vec::from_iter(lineages.filter(|other| other.digest != first.digest));
        if all.is_empty() {
            return Some(first.clone());
        }
        all.push(first);
        Some(Self::of_parts(
            all.iter().flat_map(|one| one.heads()).copied().collect(),
            all.iter().flat_map(|one| &*one.marks).copied().collect(),
        ))
    }

    /// The digest is the same however the parts were grouped on their way here.
    fn of_parts(mut heads: Vec<SnapshotId>, mut marks: Vec<Digest>) -> Self {
        heads.sort_unstable();
        heads.dedup();
        marks.sort_unstable();
        marks.dedup();
        let parts = heads.iter().map(|head| head.digest());
        let digest = Digest::of_all(parts.chain(marks.iter().copied()));
        Self {
            heads: heads.into(),
            marks: marks.into(),
            digest,
        }
    }

    pub(super) fn heads(&self) -> &[SnapshotId] {
        &self.heads
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest
    }
}
