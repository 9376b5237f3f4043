//! Copies a profile's extensions to content-addressed paths, and records where they came from.

use std::{collections::BTreeMap, path::Path};

use serde::Serialize;

use crate::{
    Digest, RelativePath,
    backend::launch::{self, Launch, Result},
    profile::Extension,
};

pub const MANIFEST: &str = "extensions/manifest.json";

#[derive(Serialize)]
struct Manifest<'a> {
    extensions: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    /// Where it is on the host.
    source: &'a Path,
    /// Its directory, as Pi sees it.
    target: String,
    /// The digest of `files`, which names that directory.
    content_sha256: Digest,
    files: BTreeMap<&'a RelativePath, Digest>,
    /// The files that Pi is told to load.
    entries: Vec<String>,
}

/// Adds the extensions' files and arguments. Pi is given each entry itself, because it passes over
/// some of a directory's in silence.
pub fn install(launch: &mut Launch<'_>, extensions: &[Extension]) -> Result {
    let mut manifest = Manifest {
        extensions: Vec::new(),
    };
    for extension in extensions {
        let files = extension.files.iter();
        let files = BTreeMap::from_iter(files.map(|(path, text)| (path, Digest::of(text))));
        let content_sha256 = Digest::of_json(&files).map_err(launch::unwritable)?;
        let directory = format!("extensions/{content_sha256}");
        for (path, text) in &extension.files {
            launch.file(&format!("{directory}/{path}"), text.as_str())?;
        }
        let target = launch.path(&directory);
        let entries = extension.entries.iter();
        let entries = Vec::from_iter(entries.map(|entry| format!("{target}/{entry}")));
        launch.args(entries.iter().flat_map(|entry| ["--extension", entry]));
        manifest.extensions.push(Entry {
            source: &extension.source,
            target,
            content_sha256,
            files,
            entries,
        });
    }
    if !extensions.is_empty() {
        launch.json(MANIFEST, &manifest)?;
    }
    Ok(())
}
