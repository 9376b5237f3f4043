//! Files that an actor is expected to leave in its workspace.

use serde::{Deserialize, Serialize};

use crate::{ArtifactPath, Digest, NameError, name::check_word};

/// A file that an actor is expected to write.
///
/// The runtime reports whether it exists. What a missing one means is the application's call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArtifactContract {
    /// The name by which the application asks for it.
    pub name: String,
    /// Where it is in the workspace.
    pub path: ArtifactPath,
}

impl ArtifactContract {
    /// A contract for the file at `path`, which must stay inside the workspace.
    pub fn new(name: impl Into<String>, path: impl AsRef<str>) -> Result<Self, NameError> {
        let name = name.into();
        check_word(&name).map_err(|reason| NameError::new("artifact name", &name, reason))?;
        Ok(Self {
            name,
            path: ArtifactPath::new(path)?,
        })
    }
}

/// What became of one [`ArtifactContract`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Artifact {
    /// The contract's name.
    pub name: String,
    /// The contract's path.
    pub path: ArtifactPath,
    /// The file, or `None` if no regular file was there.
    pub file: Option<ArtifactFile>,
}

/// An artifact that is present.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArtifactFile {
    /// Its size in bytes.
    pub size: u64,
    /// The SHA-256 of its content.
    pub digest: Digest,
}
