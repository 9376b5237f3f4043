//! What a graph says about its files.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::Repository;
use crate::{ArtifactPath, NameError, Problem, name::check_word};

/// The files that a graph's nodes start from.
///
/// A path converts to [`Workspace::dir`], so `workspace = "./repo"` is enough for most graphs.
///
/// ```
/// use agentflow::Workspace;
///
/// let workspace = Workspace::dir("./repo")
///     .include("node_modules")
///     .cache("cargo", "target");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Workspace {
    pub(super) source: Source,
    include: Vec<String>,
    caches: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    #[default]
    Empty,
    Snapshot(PathBuf),
    Live(PathBuf),
}

impl Workspace {
    /// Nodes start with no files. This is the default.
    pub fn empty() -> Self {
        Self::default()
    }

    /// Nodes start from a snapshot of `directory`, with its uncommitted changes and without the
    /// files that git ignores. The directory itself is not written.
    pub fn dir(directory: impl Into<PathBuf>) -> Self {
        Self {
            source: Source::Snapshot(directory.into()),
            ..Self::default()
        }
    }

    /// Every node works in `directory` itself.
    ///
    /// Nothing is copied, merged or undone: nodes that run together see each other's writes, a
    /// retry sees what the failed attempt left, and an agent can change anything there, `.git`
    /// included.
    pub fn live(directory: impl Into<PathBuf>) -> Self {
        Self {
            source: Source::Live(directory.into()),
            ..Self::default()
        }
    }

    /// Makes an ignored file or directory, such as `node_modules`, part of every snapshot.
    #[must_use]
    pub fn include(mut self, path: impl Into<String>) -> Self {
        self.include.push(path.into());
        self
    }

    /// Keeps the directory at `path` out of snapshots, and carries it over from attempt to attempt
    /// and from run to run under `name`. It is for what a build can make again, such as `target`.
    ///
    /// Attempts that run at the same time each get a directory of their own.
    #[must_use]
    pub fn cache(mut self, name: impl Into<String>, path: impl Into<String>) -> Self {
        self.caches.push((name.into(), path.into()));
        self
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self.source, Source::Live(_))
    }

    /// The directory that the files come from, if there is one.
    pub fn directory(&self) -> Option<&Path> {
        match &self.source {
            Source::Empty => None,
            Source::Snapshot(directory) | Source::Live(directory) => Some(directory),
        }
    }

    /// Everything that would keep a run from starting with this workspace.
    pub fn check(&self) -> Vec<Problem> {
        let mut reasons = Vec::from_iter(self.check_source().err());
        let mut inside = |path: &str| parse(path).map_err(|e| reasons.push(e.to_string())).ok();
        let included = Vec::from_iter(self.include.iter().filter_map(|path| inside(path)));
        let cached = self.caches.iter();
        let cached = Vec::from_iter(cached.filter_map(|(name, path)| Some((name, inside(path)?))));

        for (index, (name, path)) in cached.iter().enumerate() {
            if let Err(reason) = check_word(name) {
                reasons.push(NameError::new("cache name", name, reason).to_string());
            }
            let earlier = &cached[..index];
            if earlier.iter().any(|(other, _)| other == name) {
                reasons.push(format!("two caches are named {name:?}; rename one"));
            }
            let within = |inner: &ArtifactPath, outer: &ArtifactPath| {
                Path::new(inner.as_str()).starts_with(outer.as_str())
            };
            let others = earlier.iter().map(|(_, other)| other);
            let overlapping = others.filter(|other| within(other, path) || within(path, other));
            for other in overlapping.chain(included.iter().filter(|other| within(other, path))) {
                reasons.push(format!(
                    "the cache at {path:?} overlaps {other:?}, which is also cached or included; \
                     keep one of them"
                ));
            }
        }
        let problem = |reason| Problem::new("workspace", reason);
        reasons.into_iter().map(problem).collect()
    }

    fn check_source(&self) -> Result<(), String> {
        let Some(directory) = self.directory() else {
            return Ok(());
        };
        if let Err(error) = directory.read_dir() {
            return Err(format!(
                "can't read the directory {directory:?}: {error}; name one that exists (a relative \
                 path starts at the current directory)"
            ));
        }
        match self.source {
            Source::Live(_) if self.include.len() + self.caches.len() > 0 => {
                Err("a live directory is shared whole; remove `include` and `cache`".into())
            }
            Source::Live(_) => Ok(()),
            _ => Repository::around(directory)
                .map(drop)
                .map_err(|error| error.to_string()),
        }
    }

    pub(super) fn included(&self) -> Result<Vec<ArtifactPath>, NameError> {
        self.include.iter().map(|path| parse(path)).collect()
    }

    pub(super) fn caches(&self) -> Result<Vec<(String, ArtifactPath)>, NameError> {
        let checked = |(name, path): &(String, String)| {
            check_word(name).map_err(|reason| NameError::new("cache name", name, reason))?;
            Ok((name.clone(), parse(path)?))
        };
        self.caches.iter().map(checked).collect()
    }
}

/// Takes `./target` and `target/`, as people write them in a shell or a `.gitignore`.
fn parse(path: &str) -> Result<ArtifactPath, NameError> {
    let path = path.strip_prefix("./").unwrap_or(path);
    let path = path.strip_suffix('/').unwrap_or(path);
    crate::RelativePath::new(path)?;
    ArtifactPath::new(path)
}

macro_rules! from_path {
    ($($path:ty),*) => {$(
        impl From<$path> for Workspace {
            fn from(directory: $path) -> Self {
                Self::dir(directory)
            }
        }
    )*};
}
from_path!(&str, String, &String, &Path, PathBuf, &PathBuf);

impl From<&Workspace> for Workspace {
    fn from(workspace: &Workspace) -> Self {
        workspace.clone()
    }
}
