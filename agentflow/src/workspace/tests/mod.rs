//! Workspaces, tested on real directories through the calls that the orchestrator makes.

mod applying;
mod caching;
mod copying;
mod merging;
mod properties;
mod repositories;
mod storing;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::{ffi::OsStringExt, fs::MetadataExt},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use super::*;
use crate::{ArtifactPath, trace::Mask};

/// A user's directory, a store and a scratch directory.
struct Bench {
    home: tempfile::TempDir,
    source: PathBuf,
    snapshots: Arc<Snapshots>,
}

impl Bench {
    /// Runs `script` in the user's directory first.
    fn new(script: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let source = home.path().join("source");
        fs::create_dir(&source).unwrap();
        sh(&source, script);
        let snapshots = Snapshots::open(home.path().join("store")).unwrap();
        Self {
            home,
            source,
            snapshots,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn workspace(&self) -> Workspace {
        Workspace::dir(&self.source)
    }

    fn copies(&self) -> Copies {
        self.copies_of(&self.workspace())
    }

    fn copies_of(&self, workspace: &Workspace) -> Copies {
        assert_eq!(workspace.check(), []);
        let store = self.path("store");
        Copies::new(
            self.snapshots.clone(),
            workspace,
            &[&store],
            &self.path("scratch"),
        )
        .unwrap()
    }

    fn listing(&self, id: SnapshotId) -> Listing {
        let exported = self.home.path().join(dir::temporary_name());
        self.snapshots.export(id, &exported).unwrap();
        listing(&exported)
    }

    fn names(&self, id: SnapshotId) -> Vec<String> {
        let paths = self.listing(id).into_keys();
        paths.map(|path| path.display().to_string()).collect()
    }

    fn text(&self, id: SnapshotId, path: &str) -> String {
        String::from_utf8(self.listing(id).remove(Path::new(path)).unwrap().1).unwrap()
    }
}

fn artifact(path: &str) -> ArtifactPath {
    ArtifactPath::new(path).unwrap()
}

/// Runs a node that starts from `from`.
fn node(copies: &Copies, from: SnapshotId, script: &str) -> SnapshotId {
    change(copies, from, |copy| drop(sh(copy, script)))
}

fn change(copies: &Copies, from: SnapshotId, work: impl FnOnce(&Path)) -> SnapshotId {
    let mut checkout = copies.checkout(from, false).unwrap();
    work(checkout.path());
    let id = copies.commit(&mut checkout, &[], &Mask::default()).unwrap();
    checkout.recycle();
    id
}

#[track_caller]
fn sh(directory: &Path, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-ec", &format!("umask 022; {script}")])
        .current_dir(directory)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .envs(["GIT_AUTHOR", "GIT_COMMITTER"].map(|who| (format!("{who}_NAME"), "test")))
        .env("EMAIL", "test@localhost")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{script}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}

/// Each path's type and mode, and its bytes or its target.
type Listing = BTreeMap<PathBuf, (u32, Vec<u8>)>;

fn listing(root: &Path) -> Listing {
    let (mut listing, mut todo) = (Listing::new(), vec![root.to_owned()]);
    while let Some(directory) = todo.pop() {
        for entry in fs::read_dir(directory).unwrap() {
            let path = entry.unwrap().path();
            let metadata = path.symlink_metadata().unwrap();
            let content = if metadata.is_symlink() {
                path.read_link().unwrap().into_os_string().into_vec()
            } else if metadata.is_file() {
                fs::read(&path).unwrap()
            } else {
                todo.push(path.clone());
                Vec::new()
            };
            listing.insert(
                path.strip_prefix(root).unwrap().into(),
                (metadata.mode(), content),
            );
        }
    }
    listing
}
