//! A prompt and its resources, with one identity.

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde::{Deserialize, Serialize};

use crate::{Digest, NameError, RelativePath};

const TEXT_FILE: &str = "instructions.md";
const MANIFEST_FILE: &str = "bundle.json";

/// An actor's instructions, and named resources that the agent can read as files.
///
/// ```
/// use agentflow::InstructionBundle;
///
/// let bundle = InstructionBundle::new("Follow style.md.").resource("style.md", "Be brief.");
/// assert_eq!(bundle.resources().collect::<Vec<_>>(), [("style.md", "Be brief.")]);
/// assert_ne!(bundle.digest(), InstructionBundle::new("Follow style.md.").digest());
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstructionBundle {
    resources: BTreeMap<String, String>,
    text: String,
    /// A name that was given twice, which the map alone would hide.
    #[serde(skip)]
    repeated: Option<String>,
}

/// Why a bundle is invalid or could not be written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BundleError {
    /// A resource name is absolute, escapes the bundle or is malformed.
    #[error("bad resource name: {0}")]
    Name(#[from] NameError),
    /// A resource would replace one of the bundle's own files.
    #[error("the resource name {0:?} is reserved for the bundle's own files; choose another")]
    Reserved(String),
    /// Two resources would be the same file, or one would be a directory of the other.
    #[error("the resources {0:?} and {1:?} collide, even if only by letter case; rename one")]
    Collision(String, String),
    /// The directory is already there.
    #[error("{} already exists; a bundle is written only into a new directory", .0.display())]
    Exists(PathBuf),
    /// The files could not be written.
    #[error("could not write the bundle to {}", .0.display())]
    Io(PathBuf, #[source] io::Error),
}

impl InstructionBundle {
    /// A bundle with this prompt and no resources.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            resources: BTreeMap::new(),
            text: text.into(),
            repeated: None,
        }
    }

    /// Adds a text file. `name` is a relative path; [`validate`](Self::validate) checks it.
    #[must_use]
    pub fn resource(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        let name = name.into();
        if self.resources.insert(name.clone(), text.into()).is_some() {
            self.repeated = Some(name);
        }
        self
    }

    /// The prompt.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The name and text of each resource, sorted by name.
    pub fn resources(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.resources
            .iter()
            .map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// The SHA-256 of the RFC 8785 canonical JSON of `{"resources": {name: text}, "text": text}`.
    pub fn digest(&self) -> Digest {
        Digest::of(self.canonical_json())
    }

    /// Refuses resource names that escape, collide or are reserved.
    pub fn validate(&self) -> Result<(), BundleError> {
        if let Some(name) = &self.repeated {
            return Err(BundleError::Collision(name.clone(), name.clone()));
        }
        // Names are compared without case, so that a bundle is the same tree on every file system.
        let mut files = HashMap::new();
        for name in self.resources.keys() {
            RelativePath::new(name)?;
            let folded = name.to_lowercase();
            if matches!(folded.split('/').next(), Some(TEXT_FILE | MANIFEST_FILE)) {
                return Err(BundleError::Reserved(name.clone()));
            }
            if let Some(other) = files.insert(folded, name) {
                return Err(BundleError::Collision(other.clone(), name.clone()));
            }
        }
        for name in self.resources.keys() {
            let folded = name.to_lowercase();
            if let Some(&file) = folded
                .match_indices('/')
                .find_map(|(end, _)| files.get(&folded[..end]))
            {
                return Err(BundleError::Collision(file.clone(), name.clone()));
            }
        }
        Ok(())
    }

    /// Writes `instructions.md`, the resources and `bundle.json` as a read-only tree, and returns
    /// the bundle's identity. `directory` must not exist; it appears whole or not at all.
    pub fn materialize(&self, directory: impl AsRef<Path>) -> Result<Digest, BundleError> {
        self.validate()?;
        let directory = directory.as_ref();
        let json = self.canonical_json();
        match self.write_tree(directory, &json) {
            Ok(()) => Ok(Digest::of(json)),
            Err(_) if directory.symlink_metadata().is_ok() => {
                Err(BundleError::Exists(directory.into()))
            }
            Err(error) => Err(BundleError::Io(directory.into(), error)),
        }
    }

    /// Every file of the materialized tree but the manifest.
    fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.resources().chain([(TEXT_FILE, self.text())])
    }

    fn write_tree(&self, directory: &Path, json: &str) -> io::Result<()> {
        let directory = std::path::absolute(directory)?;
        let parent = directory.parent().ok_or(io::ErrorKind::AlreadyExists)?;
        fs::create_dir_all(parent)?;
        let staging = tempfile::Builder::new()
            .prefix(".bundle-")
            .tempdir_in(parent)?;
        let mut directories = std::collections::BTreeSet::new();
        for (name, text) in self.files().chain([(MANIFEST_FILE, json)]) {
            for folder in Path::new(name).ancestors().skip(1) {
                if directories.insert(folder) {
                    fs::create_dir_all(staging.path().join(folder))?;
                }
            }
            let path = staging.path().join(name);
            fs::write(&path, text)?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o444))?;
        }
        let set_mode = |mode| {
            let mode = fs::Permissions::from_mode(mode);
            directories.iter().try_for_each(|folder| {
                fs::set_permissions(staging.path().join(folder), mode.clone())
            })
        };
        set_mode(0o555)?;
        // A plain rename would replace an empty directory.
        if let Err(error) =
            renameat_with(CWD, staging.path(), CWD, &directory, RenameFlags::NOREPLACE)
        {
            set_mode(0o755)?;
            return Err(error.into());
        }
        Ok(())
    }

    fn canonical_json(&self) -> String {
        serde_json_canonicalizer::to_string(self).expect("a map of strings is valid JSON")
    }
}
