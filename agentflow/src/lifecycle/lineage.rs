//! A workspace as it flows along edges.

use std::sync::Arc;

use crate::{Digest, workspace::SnapshotId};

/// The snapshots that merge into a workspace.
///
/// They are merged only when a process needs the files. So competing writers can all finish, and
/// a conflict falls on the node that tries to start from all of them.
#[derive(Debug, Clone)]
pub(super) struct Lineage {
    heads: Arc<[SnapshotId]>,
    digest: Digest,
}

impl Lineage {
    pub(super) fn of(snapshot: SnapshotId) -> Self {
        Self {
            heads: Arc::new([snapshot]),
            digest: snapshot.digest(),
        }
    }

    /// All of these together, or `None` if there are none.
    pub(super) fn union<'a>(lineages: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut lineages = lineages.into_iter();
        let first = lineages.next()?;
        let others = lineages.filter(|other| other.digest != first.digest);
        let mut heads = Vec::from_iter(others.flat_map(Self::heads).copied());
        if heads.is_empty() {
            return Some(first.clone());
        }
        heads.extend(first.heads());
        heads.sort_unstable();
        heads.dedup();
        Some(Self {
            digest: Digest::of_all(heads.iter().map(|head| head.digest())),
            heads: heads.into(),
        })
    }

    pub(super) fn heads(&self) -> &[SnapshotId] {
        &self.heads
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest
    }
}
