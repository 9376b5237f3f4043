//! The snapshots of one store, and their ancestry.

use std::{
    collections::{HashMap, HashSet},
    fmt, fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};

use super::{
    Result, WorkspaceError,
    dir::{self, Dir},
    error::At,
    ledger::Ledger,
    lock::Lock,
    locked,
    objects::{Batch, NOTHING, Objects},
};
use crate::Digest;

/// The identity of a workspace's files and of the snapshots that they came from.
///
/// The same start and the same changes give the same id, in any process and at any time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SnapshotId(Digest);

impl SnapshotId {
    /// The snapshot with no files and no past.
    pub fn empty() -> Self {
        Self(*NOTHING)
    }

    pub(crate) fn digest(self) -> Digest {
        self.0
    }
}

impl fmt::Display for SnapshotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::str::FromStr for SnapshotId {
    type Err = crate::NameError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub tree: Digest,
    pub parents: Vec<SnapshotId>,
    /// Greater than that of every ancestor.
    pub generation: u64,
    /// What nodes see of the start besides its files: the repository's commit, or the live path.
    origin: Option<String>,
}

/// The snapshots of one store. Any number of threads and processes may use them at once.
pub(crate) struct Snapshots {
    pub(super) objects: Objects,
    loaded: Mutex<HashMap<SnapshotId, Arc<Snapshot>>>,
}

impl Snapshots {
    /// The snapshots in `directory`, which is made when it is first needed.
    pub fn open(directory: impl Into<PathBuf>) -> Result<Arc<Self>> {
        let directory = directory.into();
        Ok(Arc::new(Self {
            objects: Objects::new(std::path::absolute(&directory).at(&directory)?),
            loaded: Mutex::default(),
        }))
    }

    /// Writes a snapshot's files into a directory that does not exist yet, all or nothing.
    pub fn export(&self, id: SnapshotId, directory: &Path) -> Result<()> {
        let tree = self.get(id)?.tree;
        directory
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .at(directory)?;
        fs::create_dir(directory).at(directory)?;
        Dir::open(directory)
            .and_then(|root| Ledger::default().fill(&self.objects, &root, tree))
            .inspect_err(|_| dir::discard(directory))
    }

    /// Removes all that the snapshots from `roots` don't need, and the caches if there are none.
    ///
    /// `roots` is called once no run can add a snapshot. Fails with [`WorkspaceError::InUse`]
    /// while a run is going.
    pub fn collect<E: From<WorkspaceError>>(
        &self,
        roots: impl FnOnce() -> Result<Vec<SnapshotId>, E>,
    ) -> Result<(), E> {
        let _alone = Lock::try_exclusive(&self.lock_path())?.ok_or(WorkspaceError::InUse)?;
        let roots = roots()?;
        if roots.is_empty() {
            dir::discard(&self.caches());
        }
        Ok(self.objects.retain(&self.reachable(roots)?)?)
    }

    fn reachable(&self, mut snapshots: Vec<SnapshotId>) -> Result<HashSet<Digest>> {
        let (mut seen, mut trees) = (HashSet::new(), Vec::new());
        while let Some(id) = snapshots.pop() {
            if seen.insert(id.0) {
                let snapshot = self.get(id)?;
                snapshots.extend(&snapshot.parents);
                trees.push(snapshot.tree);
            }
        }
        // Files are marked apart, or one with the bytes of a tree would hide that tree's contents.
        let mut files = HashSet::new();
        while let Some(tree) = trees.pop() {
            if seen.insert(tree) {
                for entry in self.batch().read_tree(tree)?.into_values() {
                    if entry.is_dir() {
                        trees.push(entry.content);
                    } else {
                        files.insert(entry.content);
                    }
                }
            }
        }
        seen.extend(files);
        Ok(seen)
    }

    /// Keeps [`collect`](Self::collect) away from snapshots that no run has recorded yet.
    pub(super) fn pin(&self) -> Result<Lock> {
        Lock::shared(&self.lock_path())
    }

    fn lock_path(&self) -> PathBuf {
        self.objects.directory().join("use.lock")
    }

    pub(super) fn caches(&self) -> PathBuf {
        self.objects.directory().join("caches")
    }

    pub(super) fn batch(&self) -> Batch<'_> {
        Batch::new(&self.objects)
    }

    pub(super) fn get(&self, id: SnapshotId) -> Result<Arc<Snapshot>> {
        if let Some(snapshot) = locked(&self.loaded).get(&id) {
            return Ok(snapshot.clone());
        }
        let snapshot = Arc::new(if id == SnapshotId::empty() {
            Snapshot {
                tree: *NOTHING,
                parents: Vec::new(),
                generation: 0,
                origin: None,
            }
        } else {
            serde_json::from_slice(&self.objects.read(id.0)?)
                .map_err(|_| WorkspaceError::Damaged(id.0))?
        });
        locked(&self.loaded).insert(id, snapshot.clone());
        Ok(snapshot)
    }

    /// Makes a snapshot durable, together with the batch that holds its new objects.
    pub(super) fn record(
        &self,
        mut batch: Batch,
        tree: Digest,
        parents: Vec<SnapshotId>,
        origin: Option<String>,
    ) -> Result<SnapshotId> {
        if tree == *NOTHING && parents.is_empty() && origin.is_none() {
            return Ok(SnapshotId::empty());
        }
        let mut generation = 0;
        for &parent in &parents {
            generation = generation.max(self.get(parent)?.generation + 1);
        }
        let snapshot = Snapshot {
            tree,
            parents,
            generation,
            origin,
        };
        let json = serde_json::to_vec(&snapshot).at(self.objects.directory())?;
        let id = SnapshotId(batch.put_bytes(json)?);
        batch.flush()?;
        locked(&self.loaded).insert(id, Arc::new(snapshot));
        Ok(id)
    }
}
