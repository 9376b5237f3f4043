//! Tells whether an `async` node's output came from the program that is running now.
//!
//! Hashing a large debug build takes seconds, which no run should wait for. So a node records the
//! file's stamp, which is free, and a thread of its own notes what content that stamp stands for.
//! The contents are compared only when the stamps differ, as they do after a copy or a reinstall.

use std::{
    collections::HashMap,
    fs::File,
    io,
    os::unix::fs::MetadataExt,
    sync::{Arc, LazyLock},
};

use super::{At, Result, Store};
use crate::Digest;

fn open() -> io::Result<File> {
    // A rebuild replaces the file at the program's path, but not what this link refers to.
    if cfg!(target_os = "linux") {
        File::open("/proc/self/exe")
    } else {
        File::open(std::env::current_exe()?)
    }
}

static STAMP: LazyLock<Option<Arc<str>>> = LazyLock::new(|| {
    let file = open().and_then(|file| file.metadata()).ok()?;
    Some(
        format!(
            "{:x}-{:x}-{:x}-{:x}",
            file.ino(),
            file.size(),
            file.ctime(),
            file.ctime_nsec()
        )
        .into(),
    )
});

static CONTENT: LazyLock<Option<String>> = LazyLock::new(|| {
    Some(
        Digest::of_copy(open().ok()?, io::sink())
            .ok()?
            .0
            .to_string(),
    )
});

/// What a store knows about the programs that have used it.
pub(crate) struct Executables(HashMap<String, String>);

impl Executables {
    pub(crate) fn load(store: &Store) -> Result<Self> {
        let known = store.query("SELECT stamp, digest FROM executables", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        Ok(Self(known.into_iter().collect()))
    }

    /// The stamp of the running program, if its file can be read.
    pub(crate) fn stamp() -> Option<Arc<str>> {
        STAMP.clone()
    }

    /// Notes the running program's content in the background, unless it is known.
    pub(crate) fn note_current(&self, store: &Store) {
        let Some(stamp) = Self::stamp().filter(|stamp| !self.0.contains_key(&**stamp)) else {
            return;
        };
        let store = Arc::downgrade(&store.0);
        std::thread::spawn(move || {
            if let Some(content) = &*CONTENT
                && let Some(store) = store.upgrade().map(Store)
            {
                let noted = store.connection().execute(
                    "INSERT OR IGNORE INTO executables VALUES (?, ?)",
                    [&*stamp, content],
                );
                if let Err(error) = noted.at(store.path()) {
                    tracing::debug!(%error, "could not note the executable's content");
                }
            }
        });
    }

    pub(crate) fn is_current(&self, stamp: &str) -> bool {
        let Some(own) = STAMP.as_deref() else {
            return false;
        };
        let own_content = || self.0.get(own).or_else(|| CONTENT.as_ref());
        stamp == own
            || self
                .0
                .get(stamp)
                .is_some_and(|content| Some(content) == own_content())
    }
}
