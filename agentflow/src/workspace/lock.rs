//! File locks, which the kernel releases when their process dies.

use std::{
    fs::{self, File, TryLockError},
    path::Path,
};

use super::{Result, error::At};

pub(super) struct Lock(File);

impl Lock {
    /// Waits until nobody holds the lock exclusively.
    pub fn shared(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared().at(path).map(|()| Self(file))
    }

    /// Waits until nobody holds the lock.
    pub fn exclusive(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().at(path).map(|()| Self(file))
    }

    /// `None` if somebody holds the lock.
    pub fn try_exclusive(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(path),
        }
    }
}

impl Drop for Lock {
    // Closing is not enough: a child that another thread has just forked shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all).at(path)?;
    File::options()
        .create(true)
        .append(true)
        .open(path)
        .at(path)
}
