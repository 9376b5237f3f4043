//! Finds processes that have left their group and still work in a directory.

use std::{fs, path::Path};

/// Whether no process has its working directory in `directory`. Without `/proc` nothing can tell,
/// so the answer is no.
pub(super) fn is_vacant(directory: &Path) -> bool {
    let Ok(processes) = fs::read_dir("/proc") else {
        return false;
    };
    let mut places = processes
        .flatten()
        .filter_map(|process| process.path().join("cwd").read_link().ok());
    !places.any(|place| place.starts_with(directory))
}
