//! Reads a Pi extension from the host.
//!
//! Pi skips a missing entry in silence, so entries are resolved here and each is passed by name.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use super::{
    Extension,
    check::Verdict,
    imports,
    tree::{self, refuse},
};
use crate::{Problem, RelativePath, name::require};

const PACKAGE: &str = "package.json";

type Sources = BTreeMap<RelativePath, String>;

#[derive(Deserialize)]
struct Package {
    pi: Option<PiManifest>,
}

#[derive(Deserialize)]
struct PiManifest {
    extensions: Option<Vec<String>>,
}

impl Extension {
    pub(super) fn read(path: &Path) -> Result<Self, Problem> {
        // A trailing `/` would make the system follow a link.
        let path = path.components().as_path();
        let is_directory = path.is_dir();
        let mut files = Sources::new();
        for (name, content) in tree::read(path)? {
            let file = if is_directory {
                &path.join(name.as_str())
            } else {
                path
            };
            files.insert(name, tree::text(file, &content.bytes)?.to_owned());
        }
        let entries = if is_directory {
            entries_of_directory(path, &files)?
        } else {
            entry_of_file(&files).map_err(|reason| refuse(path, reason))?
        };
        let source = path.canonicalize().map_err(|error| refuse(path, error))?;
        Ok(Self {
            source,
            files,
            entries,
        })
    }

    pub(super) fn check(&self) -> Verdict {
        let is_present = |entry| self.files.contains_key(entry);
        require(!self.entries.is_empty(), "it has no entry")?;
        require(
            self.entries.iter().all(is_present),
            "an entry is not among its files",
        )
    }
}

fn is_script(name: &str) -> bool {
    let suffixes = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"];
    suffixes.iter().any(|suffix| name.ends_with(suffix)) && !name.ends_with(".d.ts")
}

fn entry_of_file(files: &Sources) -> Result<Vec<RelativePath>, String> {
    for (name, source) in files {
        let rule = "an extension must be a .js or .ts file, or a directory";
        require(is_script(name.as_str()), rule)?;
        if let Some(module) = imports::first_local(source) {
            return Err(format!(
                "it imports {module:?}, which would not be copied with it; \
                 name a directory that holds both and has an index.ts, index.js or package.json"
            ));
        }
    }
    Ok(files.keys().cloned().collect())
}

fn entries_of_directory(directory: &Path, files: &Sources) -> Result<Vec<RelativePath>, Problem> {
    let in_package = |reason: String| refuse(&directory.join(PACKAGE), reason);
    let package = files
        .get(PACKAGE)
        .map(|text| serde_json::from_str::<Package>(text));
    let package = package
        .transpose()
        .map_err(|error| in_package(format!("it is not valid: {error}")))?;
    let declared = package
        .and_then(|package| package.pi?.extensions)
        .unwrap_or_default();
    if declared.is_empty() {
        let reason = "it has no entry; add index.ts, index.js, or `pi.extensions` in package.json";
        let index = index_in("", files).ok_or_else(|| refuse(directory, reason))?;
        return Ok(vec![index]);
    }
    let mut entries = Vec::new();
    for entry in &declared {
        let found = resolve(entry, files).map_err(|reason| {
            in_package(format!("the `pi.extensions` entry {entry:?} {reason}"))
        })?;
        for file in found {
            if !entries.contains(&file) {
                entries.push(file);
            }
        }
    }
    Ok(entries)
}

/// The files that one entry stands for: itself, a directory's index, or that directory's scripts.
fn resolve(entry: &str, files: &Sources) -> Result<Vec<RelativePath>, &'static str> {
    let parts = Vec::from_iter(entry.split('/').filter(|part| !matches!(*part, "" | ".")));
    let stays = !entry.starts_with('/') && !parts.contains(&"..");
    require(
        stays,
        "leaves the directory; move the file inside, and name it with no `..`",
    )?;
    if let Some((file, _)) = files.get_key_value(parts.join("/").as_str()) {
        require(is_script(file.as_str()), "is not a .js or .ts file")?;
        return Ok(vec![file.clone()]);
    }
    let prefix: String = parts.iter().flat_map(|part| [part, "/"]).collect();
    if let Some(index) = index_in(&prefix, files) {
        return Ok(vec![index]);
    }
    let is_entry = |file: &&RelativePath| {
        file.as_str()
            .strip_prefix(&prefix)
            .is_some_and(|rest| match rest.split_once('/') {
                None => is_script(rest),
                Some((child, _)) => {
                    index_in(&format!("{prefix}{child}/"), files).as_ref() == Some(file)
                }
            })
    };
    let scripts = Vec::from_iter(files.keys().filter(is_entry).cloned());
    let rule = "does not exist; name a script or a directory of scripts, with `/` and no pattern";
    require(!scripts.is_empty(), rule)?;
    Ok(scripts)
}

fn index_in(prefix: &str, files: &Sources) -> Option<RelativePath> {
    let find = |name| files.get_key_value(format!("{prefix}{name}").as_str());
    let (index, _) = find("index.ts").or_else(|| find("index.js"))?;
    Some(index.clone())
}
