//! Copies that outlive an attempt.

use std::sync::{Arc, Mutex};

use super::{copy::WorkingCopy, locked};
use crate::Digest;

/// Copies that no attempt is using, each with its size.
#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<(WorkingCopy, u64)>>);

impl Spares {
    const MOST: usize = 16;
    /// One spare is kept whatever its size, so that a chain of nodes never copies twice.
    const MOST_BYTES: u64 = 1 << 30;

    /// Keeps a copy whose ledger is complete, if there is room.
    pub fn put(&self, mut copy: WorkingCopy) {
        let Ok(bytes) = copy.sweep() else {
            return;
        };
        let mut spares = locked(&self.0);
        let total = bytes + spares.iter().map(|(_, bytes)| bytes).sum::<u64>();
        if spares.is_empty() || spares.len() < Self::MOST && total <= Self::MOST_BYTES {
            spares.push((copy, bytes));
        }
    }

    /// One that holds `tree`, or else the newest, which is likely that of the node's parent.
    pub fn take(&self, tree: Digest, only_exact: bool) -> Option<WorkingCopy> {
        let mut spares = locked(&self.0);
        let spare = match spares.iter().rposition(|(copy, _)| copy.ledger.holds(tree)) {
            Some(exact) => Some(spares.remove(exact)),
            None if only_exact => None,
            None => spares.pop(),
        };
        spare.map(|(copy, _)| copy)
    }
}

/// The copy that the read-only checkouts of one snapshot share.
pub(super) struct Reader {
    pub copy: Mutex<Option<WorkingCopy>>,
    pub spares: Arc<Spares>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        // Mount points are in no ledger until a scan finds them.
        if let Some(copy) = locked(&self.copy)
            .take()
            .filter(|copy| copy.caches.is_empty())
        {
            self.spares.put(copy);
        }
    }
}
