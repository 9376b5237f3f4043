//! An attempt's own directory on the host.
//!
//! A process may leave anything there, so every access goes through a directory handle that
//! symlinks can't lead out of.

mod export;
pub(super) mod tree;

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions, OpenOptionsExt},
};
pub(crate) use export::{Export, LEFT_OUT};

use super::{Background, Invocation, Layout, SandboxSpec, SharedDirectory};
use crate::{
    RelativePath,
    profile::FileContent,
    trace::{FailureClass, Mask, NodeFailure},
};

/// The directory of an attempt that is [`Layout::runtime`].
pub(super) const RUNTIME: &str = "runtime";
/// The directory of an attempt that is [`Layout::bundle`].
pub(super) const BUNDLE: &str = "bundle";
/// The file of the runtime directory that holds [`Invocation::stdin`], unless that is empty.
pub(super) const STDIN: &str = ".stdin";

/// [`SandboxSpec::scratch`] with the runtime directory and the bundle in it. It is removed in the
/// background when its last clone is dropped.
#[derive(Clone)]
pub(crate) struct Files(Arc<Scratch>);

struct Scratch {
    path: PathBuf,
    background: Background,
}

impl Files {
    /// Makes the runtime directory, an empty home in it, and the bundle.
    pub async fn create(spec: &SandboxSpec, background: &Background) -> Result<Self, NodeFailure> {
        let files = Self(Arc::new(Scratch {
            path: spec.scratch.clone(),
            background: background.clone(),
        }));
        let bundle = spec.bundle.clone();
        let create = move |files: &Self| {
            fs::create_dir_all(files.runtime().join(Layout::HOME))?;
            if let Some(bundle) = bundle {
                let written = bundle.materialize(files.bundle());
                written.map_err(|error| match error {
                    crate::actor::BundleError::Io(_, error) => error,
                    error => io::Error::other(error),
                })?;
            }
            Ok(())
        };
        files.work("creating the runtime directory", create).await?;
        Ok(files)
    }

    /// The runtime directory on the host.
    pub fn runtime(&self) -> PathBuf {
        self.0.path.join(RUNTIME)
    }

    /// The bundle on the host, if the sandbox has one.
    pub fn bundle(&self) -> PathBuf {
        self.0.path.join(BUNDLE)
    }

    /// Writes an invocation's files and its standard input over whatever an earlier turn left.
    pub async fn stage(&self, invocation: &Invocation) -> Result<(), NodeFailure> {
        let files: Vec<_> = staged(invocation).collect();
        if files.is_empty() {
            return Ok(());
        }
        self.work("writing the runtime files", move |this| {
            let scratch = this.open()?;
            files.iter().try_for_each(|(path, content)| {
                write(&scratch, &Path::new(RUNTIME).join(path), content)
            })
        })
        .await
    }

    /// Writes files that will be mounted at absolute paths, and returns where each is on the host.
    pub async fn copies(
        &self,
        files: Vec<(&'static str, Vec<u8>)>,
    ) -> Result<Vec<(&'static str, PathBuf)>, NodeFailure> {
        self.work("writing the container's network files", move |this| {
            let scratch = this.open()?;
            let copy = |(path, bytes): (&'static str, Vec<u8>)| {
                let name = path.replace('/', "-");
                write(&scratch, name.as_ref(), &bytes.into())?;
                Ok((path, this.0.path.join(name)))
            };
            files.into_iter().map(copy).collect()
        })
        .await
    }

    /// See [`Sandbox::export`](super::Sandbox::export).
    pub async fn export(
        &self,
        paths: Option<&[RelativePath]>,
        destination: &Path,
        mask: &Mask,
    ) -> Result<(), NodeFailure> {
        if paths.is_some_and(<[_]>::is_empty) {
            return Ok(());
        }
        let mut export = Export::new(paths, destination, mask);
        self.work("keeping the runtime files", move |this| {
            if let Some(runtime) = tree::enter(&this.open()?, RUNTIME.as_ref())? {
                export.directory(&runtime, Path::new(""))?;
            }
            export.finish()
        })
        .await
    }

    fn open(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.0.path, ambient_authority())
    }

    async fn work<T: Send + 'static>(
        &self,
        doing: &str,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, NodeFailure> {
        let this = self.clone();
        let done = self.0.background.block(move || work(&this)).await;
        done.map_err(|error| NodeFailure::infrastructure(doing, &error))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let (path, background) = (std::mem::take(&mut self.path), self.background.clone());
        let remove = move || crate::workspace::discard(&path);
        self.background
            .spawn(async move { background.block(remove).await });
    }
}

/// Every file that must be in the runtime directory before `invocation` starts.
pub(crate) fn staged(invocation: &Invocation) -> impl Iterator<Item = (String, FileContent)> {
    let stdin = Some(invocation.stdin.as_str()).filter(|stdin| !stdin.is_empty());
    let files = invocation.files.iter();
    files
        .map(|(path, content)| (path.to_string(), content.clone()))
        .chain(stdin.map(|stdin| (STDIN.into(), stdin.into())))
}

fn write(root: &Dir, path: &Path, content: &FileContent) -> io::Result<()> {
    let mut parts = path.iter();
    let name = parts.next_back().ok_or(io::ErrorKind::InvalidInput)?;
    let mut directory = root.try_clone()?;
    for part in parts {
        directory = match tree::enter(&directory, part)? {
            Some(inner) => inner,
            None => {
                tree::vacate(&directory, part)?;
                directory.create_dir(part)?;
                directory.open_dir(part)?
            }
        };
    }
    tree::vacate(&directory, name)?;
    let mode = if content.executable { 0o755 } else { 0o644 };
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(mode);
    directory
        .open_with(name, &options)?
        .write_all(&content.bytes)
}

/// Fails if the disk that holds `path` is full. Programs report that in a thousand ways, so the
/// runners ask the disk whenever one fails.
pub(super) fn require_room(path: &Path) -> Result<(), NodeFailure> {
    let Ok(disk) = rustix::fs::statvfs(path) else {
        return Ok(());
    };
    let is_root = rustix::process::geteuid().is_root();
    let blocks = if is_root { disk.f_bfree } else { disk.f_bavail };
    // A filesystem with no fixed size reports totals of zero.
    if (disk.f_blocks > 0 && blocks == 0) || (disk.f_files > 0 && disk.f_ffree == 0) {
        let message = format_args!("no space is left on the disk that holds {}", path.display());
        return Err(NodeFailure::new(FailureClass::DiskFull, message));
    }
    Ok(())
}

impl SharedDirectory {
    /// Makes the directory on the host, and an empty one where it will appear.
    pub(super) fn make_room(&self, workspace: &Dir) -> io::Result<()> {
        fs::create_dir_all(&self.host)?;
        workspace.create_dir_all(self.path.as_str())
    }

    pub(super) fn failure(&self, error: &io::Error) -> NodeFailure {
        let doing = format_args!("placing the cache {:?} in the workspace", self.path);
        NodeFailure::infrastructure(doing, error).transient(false)
    }
}
