//! Who runs a run, and what must be cleared if that process dies.
//!
//! Each start of a run holds a lock on a file of its own. The kernel releases it however the
//! process ends, so liveness needs no heartbeat and no guess from a process id.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{At, Result, Store};
use crate::{RunName, target::Target};

/// Who an owner is, and what it may leave behind outside the store.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Leftovers {
    run: RunName,
    pid: u32,
    pub(crate) scratch: PathBuf,
    pub(crate) targets: Vec<Arc<Target>>,
}

/// The lock that shows one start of a run to be alive.
pub(crate) struct Owner {
    pub(crate) token: String,
    pub(crate) leftovers: Leftovers,
    path: PathBuf,
    _lock: File,
}

/// Users can seed a generator, which would make two processes agree. Nobody can seed these keys.
pub(crate) fn random_token() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id())
}

fn directory(store: &Store) -> PathBuf {
    store.path().join("owners")
}

/// Held while a file is made and locked, or it could be taken for that of a dead owner.
fn lock_registry(store: &Store) -> io::Result<File> {
    let directory = File::open(directory(store))?;
    directory.lock().map(|()| directory)
}

fn lock_path(store: &Store, token: &str) -> PathBuf {
    directory(store).join(token).with_extension("json")
}

/// Those of all owners that have a file, dead or alive.
fn tokens(store: &Store) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(directory(store)).into_iter().flatten();
    entries.filter_map(|entry| {
        Some(
            entry
                .ok()?
                .file_name()
                .to_str()?
                .strip_suffix(".json")?
                .into(),
        )
    })
}

impl Owner {
    /// Registers a new owner, whose scratch directory will be in `temp`.
    pub(crate) fn register(
        store: &Store,
        run: RunName,
        temp: &Path,
        targets: Vec<Arc<Target>>,
    ) -> Result<Self> {
        let token = format!("{:016x}", random_token());
        let leftovers = Leftovers {
            run,
            pid: std::process::id(),
            scratch: temp.join(format!("agentflow-{token}")),
            targets,
        };
        let path = lock_path(store, &token);
        let create = || {
            fs::create_dir_all(directory(store))?;
            let _registry = lock_registry(store)?;
            let mut file = File::create_new(&path)?;
            file.lock()?;
            file.write_all(&serde_json::to_vec(&leftovers)?)?;
            Ok::<_, io::Error>(file)
        };
        let _lock = create().at(&path)?;
        Ok(Self {
            token,
            leftovers,
            path,
            _lock,
        })
    }

    /// The owners that died without clearing what they made.
    pub(crate) fn dead(store: &Store) -> Vec<Self> {
        let _registry = lock_registry(store);
        let adopt = |token: String| {
            let path = lock_path(store, &token);
            let lock = File::open(&path).ok()?;
            // Shared, so that readers still see the owner as dead.
            lock.try_lock_shared().ok()?;
            // It died as it registered, before it had made anything.
            if lock.metadata().ok()?.len() == 0 {
                _ = fs::remove_file(&path);
            }
            let leftovers: Leftovers = serde_json::from_reader(io::BufReader::new(&lock)).ok()?;
            // The directory is about to be deleted, so it must be one that this owner made.
            let is_own = leftovers.scratch.ends_with(format!("agentflow-{token}"));
            is_own.then_some(Self {
                token,
                leftovers,
                path,
                _lock: lock,
            })
        };
        tokens(store).filter_map(adopt).collect()
    }

    /// The token and the process of each live start of `run`. Unlike the run's row, this knows those
    /// that are still pulling an image or taking a snapshot, or are about to be refused.
    pub(super) fn of_run(store: &Store, run: &RunName) -> impl Iterator<Item = (String, u32)> {
        tokens(store).filter_map(move |token| {
            let file = fs::read(lock_path(store, &token)).ok()?;
            let owner: Leftovers = serde_json::from_slice(&file).ok()?;
            let is_live = owner.run == *run && Self::is_alive(store, &token).unwrap_or(true);
            is_live.then_some((token, owner.pid))
        })
    }

    pub(super) fn is_alive(store: &Store, token: &str) -> Result<bool> {
        let path = lock_path(store, token);
        match File::open(&path)
            .map_err(TryLockError::Error)
            .and_then(|file| file.try_lock_shared())
        {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(TryLockError::Error(error)) => Err(error).at(&path),
        }
    }

    pub(super) fn request_cancel(store: &Store, token: &str) -> Result<()> {
        let path = lock_path(store, token).with_extension("cancel");
        fs::write(&path, "").at(&path)
    }

    /// The file whose existence asks this owner to cancel its run.
    pub(crate) fn cancel_request(&self) -> PathBuf {
        self.path.with_extension("cancel")
    }

    /// Notes that a dead owner has been swept, and returns whether it had been before.
    pub(crate) fn mark_swept(&self) -> bool {
        File::create_new(self.path.with_extension("swept")).is_err()
    }

    /// Forgets an owner that has nothing left outside the store.
    pub(crate) fn release(self) {
        for extension in ["cancel", "swept", "json"] {
            // If one stays, the next start only sweeps once more.
            let _ = fs::remove_file(self.path.with_extension(extension));
        }
    }
}
