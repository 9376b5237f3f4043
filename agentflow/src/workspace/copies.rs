//! The copies of one run's workspace.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{
    Checkout, Result, SnapshotId, Snapshots, Workspace, WorkspaceError,
    cache::Cache,
    checkout::Files,
    copy::WorkingCopy,
    dir::{Dir, resolve, temporary_name},
    error::At,
    git::{History, Repository},
    ledger::Ledger,
    lock::Lock,
    locked,
    objects::NOTHING,
    rules::Rules,
    scan::Scan,
    spares::{Reader, Spares},
};
use crate::{ArtifactPath, NodeFailure, trace::Mask};

/// Hands out copies of snapshots and turns them back into snapshots. Its calls block.
pub(crate) struct Copies {
    snapshots: Arc<Snapshots>,
    start: SnapshotId,
    live: Option<PathBuf>,
    rules: Rules,
    history: Option<History>,
    caches: Vec<(String, ArtifactPath)>,
    /// What the path of each copy starts with.
    stem: PathBuf,
    made: AtomicU64,
    spares: Arc<Spares>,
    readers: Mutex<HashMap<SnapshotId, Weak<Reader>>>,
    /// Valid only while the snapshots are pinned, since no run refers to a merge by its id.
    merged: Mutex<HashMap<Vec<SnapshotId>, SnapshotId>>,
    _pin: Lock,
}

impl Copies {
    /// Takes the starting snapshot. Copies are made in `scratch`.
    ///
    /// No snapshot holds the `private` paths, which are the store and the secret files.
    pub fn new(
        snapshots: Arc<Snapshots>,
        workspace: &Workspace,
        private: &[&Path],
        scratch: &Path,
    ) -> Result<Self> {
        let caches = workspace.caches()?;
        let mut copies = Self {
            _pin: snapshots.pin()?,
            snapshots,
            start: SnapshotId::empty(),
            live: None,
            rules: Rules {
                excluded: paths(caches.iter().map(|(_, path)| path)),
                included: paths(&workspace.included()?),
                ..Rules::default()
            },
            history: None,
            caches,
            stem: std::path::absolute(scratch)
                .at(scratch)?
                .join(temporary_name()),
            made: AtomicU64::new(0),
            spares: Arc::default(),
            readers: Mutex::default(),
            merged: Mutex::default(),
        };
        let Some(directory) = workspace.directory() else {
            return Ok(copies);
        };
        let directory = directory.canonicalize().at(directory)?;
        let is_live = workspace.is_live();
        let mut hidden = Vec::new();
        for path in private
            .iter()
            .chain([&scratch])
            .filter_map(|path| resolve(path))
        {
            match path.strip_prefix(&directory) {
                Ok(_) if is_live || path == directory => return Err(WorkspaceError::Exposed(path)),
                Ok(inside) => hidden.push(inside.to_owned()),
                Err(_outside) => {}
            }
        }
        if is_live {
            let (snapshots, origin) = (&copies.snapshots, directory.to_string_lossy().into());
            copies.start =
                snapshots.record(snapshots.batch(), *NOTHING, Vec::new(), Some(origin))?;
            copies.live = Some(directory);
            return Ok(copies);
        }
        copies.rules.excluded.extend(hidden.iter().cloned());
        copies.start = copies.snapshot(&directory)?;
        if let Some(history) = &copies.history {
            for path in hidden.iter().filter(|path| !directory.join(path).is_dir()) {
                if history.mentions(path)? {
                    return Err(WorkspaceError::Committed(directory.join(path)));
                }
            }
        }
        Ok(copies)
    }

    fn snapshot(&mut self, directory: &Path) -> Result<SnapshotId> {
        let repository = Repository::around(directory)?;
        let mut tracked = BTreeSet::new();
        if let Some(repository) = &repository {
            self.rules.outer = repository.outer_rules();
            tracked = repository.tracked()?;
        }
        let mask = Mask::default();
        let mut scan = self.scan(&tracked, &mask);
        let (tree, history) = std::thread::scope(|scope| {
            let place = self.stem.with_extension("git");
            let packing = repository.map(|source| scope.spawn(move || source.history(place)));
            let tree =
                Dir::open(directory).and_then(|root| scan.root(&root, &mut Ledger::default()));
            let history = packing.map_or(Ok(Ok(None)), |packing| packing.join());
            (
                tree,
                history.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let history = history?;
        scan.excess.map_or(Ok(()), Err)?;
        let origin = history.as_ref().map(|history| history.commit.clone());
        let start = self
            .snapshots
            .record(scan.batch, tree?, Vec::new(), origin)?;
        self.history = history;
        Ok(start)
    }

    fn scan<'a>(&'a self, keep: &'a BTreeSet<PathBuf>, mask: &'a Mask) -> Scan<'a> {
        Scan {
            batch: self.snapshots.batch(),
            rules: &self.rules,
            keep,
            mask,
            handed_out: None,
            secrets: Vec::new(),
            excess: None,
        }
    }

    pub fn start(&self) -> SnapshotId {
        self.start
    }

    /// Where a node with these parents starts. With one parent or none, it won't block.
    pub fn merge(&self, heads: &[SnapshotId]) -> Result<SnapshotId> {
        match *heads {
            [] => Ok(self.start),
            [only] => Ok(only),
            _ => {
                let known = locked(&self.merged).get(heads).copied();
                let merged = known.map_or_else(|| self.snapshots.merge(heads), Ok)?;
                locked(&self.merged).insert(heads.into(), merged);
                Ok(merged)
            }
        }
    }

    /// Whether checking this snapshot out takes so little that it won't block.
    pub fn is_trivial(&self, id: SnapshotId) -> bool {
        self.live.is_some() || id == SnapshotId::empty() && self.caches.is_empty()
    }

    /// A directory that holds the snapshot.
    ///
    /// `read_only` promises that the process is unable to write there. Such checkouts of one
    /// snapshot share a directory, and have no caches.
    pub fn checkout(&self, id: SnapshotId, read_only: bool) -> Result<Checkout> {
        let (path, files) = if let Some(live) = &self.live {
            (live.clone(), Files::Live)
        } else if read_only {
            let reader = self.reader(id);
            let path = match &mut *locked(&reader.copy) {
                Some(copy) => copy.path().into(),
                first => first.insert(self.copy_of(id)?).path().into(),
            };
            (path, Files::ReadOnly { _shared: reader })
        } else {
            let mut copy = Box::new(self.copy_of(id)?);
            copy.caches.iter_mut().try_for_each(Cache::hand_out)?;
            let path = copy.path().into();
            let files = Files::Private {
                copy,
                spares: self.spares.clone(),
                scanned: false,
            };
            (path, files)
        };
        Ok(Checkout {
            base: id,
            path,
            files,
        })
    }

    fn reader(&self, id: SnapshotId) -> Arc<Reader> {
        let mut readers = locked(&self.readers);
        readers.retain(|_, reader| reader.strong_count() > 0);
        readers.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let reader = Arc::new(Reader {
                copy: Mutex::default(),
                spares: self.spares.clone(),
            });
            readers.insert(id, Arc::downgrade(&reader));
            reader
        })
    }

    fn copy_of(&self, id: SnapshotId) -> Result<WorkingCopy> {
        let tree = self.snapshots.get(id)?.tree;
        let fill = |mut copy: WorkingCopy| {
            copy.fill(&self.snapshots.objects, tree, self.history.as_ref())?;
            Ok(copy)
        };
        // A spare may hold what this user can't remove, such as the files of a container's root.
        if let Some(Ok(copy)) = self.spares.take(tree, self.is_trivial(id)).map(fill) {
            return Ok(copy);
        }
        let store = self.snapshots.caches();
        let caches = self
            .caches
            .iter()
            .map(|(name, path)| Cache::lease(&store, name, path));
        let number = self.made.fetch_add(1, Ordering::Relaxed);
        let path = self.stem.with_extension(number.to_string());
        fill(WorkingCopy::create(path, caches.collect::<Result<_>>()?)?)
    }

    /// Stores what the checkout holds now, as a child of the snapshot that it came from, or returns
    /// that snapshot if nothing changed. The files in `keep` are stored even if they are ignored.
    pub fn commit(
        &self,
        checkout: &mut Checkout,
        keep: &[ArtifactPath],
        mask: &Mask,
    ) -> Result<SnapshotId, NodeFailure> {
        self.store(checkout, keep, mask, Err)
            .map_err(|error| error.masked(mask))
    }

    /// Like [`commit`](Self::commit), for an attempt that has failed anyway: a change that holds a
    /// secret, or is past a limit, is left out.
    pub fn commit_without_secrets(
        &self,
        checkout: &mut Checkout,
        keep: &[ArtifactPath],
        mask: &Mask,
    ) -> Result<SnapshotId, NodeFailure> {
        self.store(checkout, keep, mask, |_| Ok(()))
            .map_err(|error| error.masked(mask))
    }

    /// `object` is told why something is left out, and decides whether that ends the commit.
    fn store(
        &self,
        checkout: &mut Checkout,
        keep: &[ArtifactPath],
        mask: &Mask,
        object: impl Fn(WorkspaceError) -> Result<()>,
    ) -> Result<SnapshotId> {
        let keep = paths(keep);
        let mut scan = self.scan(&keep, mask);
        let mut secrets = BTreeSet::new();
        let mut changed = None;
        if let Files::Private { copy, scanned, .. } = &mut checkout.files {
            *scanned = false;
            let mut is_clean = true;
            for cache in &copy.caches {
                match cache.scrub(mask) {
                    Ok(removed) => secrets.extend(removed),
                    Err(error) => is_clean = object(error).map(|()| false)?,
                }
            }
            if !copy.root.is_at_its_path() {
                let reason = "the node removed or replaced its working directory";
                return Err(io::Error::other(reason)).at(copy.path());
            }
            copy.reclaim()?;
            scan.handed_out = Some(copy.handed_out);
            let tree = scan.root(&copy.root, &mut copy.ledger)?;
            changed = Some(tree).filter(|&tree| tree != copy.ledger.tree);
            scan.excess.take().map_or(Ok(()), &object)?;
            *scanned = is_clean;
        }
        // An artifact is copied out of the workspace whether it changed or not.
        for path in keep.iter().filter(|_| !mask.is_empty()) {
            if let Some(file) = checkout.open(path)?
                && mask.finds(file).at(path)?
            {
                secrets.insert(path.clone());
            }
        }
        secrets.extend(scan.secrets);
        if !secrets.is_empty() {
            object(WorkspaceError::Secret(Vec::from_iter(secrets)))?;
        }
        match changed {
            Some(tree) => self
                .snapshots
                .record(scan.batch, tree, vec![checkout.base], None),
            None => Ok(checkout.base),
        }
    }
}

fn paths<'a>(paths: impl IntoIterator<Item = &'a ArtifactPath>) -> BTreeSet<PathBuf> {
    paths.into_iter().map(|path| path.as_str().into()).collect()
}
