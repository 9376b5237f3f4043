//! A workspace as it flows along edges.

use std::{collections::BTreeMap, sync::Arc};

use crate::{Digest, store::NodeRecord, workspace::SnapshotId};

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

    /// What a node that succeeded passes on, if it is one that has a workspace of its own.
    pub(super) fn left_by(node: &NodeRecord, is_live: bool) -> Option<Self> {
        let attempt = node.attempt()?;
        let mut lineage = Self::of(attempt.workspace?.after);
        // Nothing tells what a process did to a live directory, so each attempt counts as a change.
        if is_live {
            lineage.digest =
                Digest::of(format!("{} {} {}", lineage.digest, node.id, attempt.number));
        }
        Some(lineage)
    }

    /// All of these together, or `None` if there are none.
    pub(super) fn union<'a>(lineages: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut lineages = lineages.into_iter();
        let first = lineages.next()?;
        let others = lineages.filter(|other| other.digest != first.digest);
        let mut distinct = BTreeMap::from_iter(others.map(|other| (other.digest, other)));
        if distinct.is_empty() {
            return Some(first.clone());
        }
        distinct.insert(first.digest, first);
        let mut heads = Vec::from_iter(
            distinct
                .values()
                .flat_map(|lineage| lineage.heads())
                .copied(),
        );
        heads.sort_unstable();
        heads.dedup();
        Some(Self {
            heads: heads.into(),
            digest: Digest::of_all(distinct.into_keys()),
        })
    }

    pub(super) fn heads(&self) -> &[SnapshotId] {
        &self.heads
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest
    }
}
