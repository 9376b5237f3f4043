//! Copies an attempt's files into its Pod and out again.

use std::{
    io::{self, BufWriter, Read, Seek},
    path::PathBuf,
    sync::Arc,
};

use tar::{Archive, Builder};
use tokio_util::io::SyncIoBridge;

use super::{
    mirror::{Mirror, check_size},
    pack,
    pod::Pod,
    session::{Session, SessionError},
    tree::Tree,
};
use crate::{
    RelativePath,
    target::{
        Background, Invocation, Layout, SandboxSpec, SharedDirectory,
        files::{self, Export, Files},
    },
    trace::{FailureClass, Mask, NodeFailure},
    workspace::{WorkspaceError, discard},
};

pub struct Transfer {
    pod: Arc<Pod>,
    session: Session,
    workspace: PathBuf,
    caches: Vec<SharedDirectory>,
    background: Background,
}

impl Transfer {
    /// Connects to the Pod, and copies the workspace, the bundle and an empty home into it.
    pub async fn open(
        pod: Arc<Pod>,
        spec: &SandboxSpec,
        background: &Background,
    ) -> Result<Self, NodeFailure> {
        let session = match Session::open(&pod).await {
            Ok(session) => session,
            Err(failure) => return Err(pod.explain(failure).await),
        };
        let mut transfer = Self {
            pod,
            session,
            workspace: spec.workspace.clone(),
            caches: spec.caches.clone(),
            background: background.clone(),
        };
        let (files, spec) = (Files::create(spec, background).await?, spec.clone());
        let spooled = background.block(move || spool(&spec, &files)).await;
        let (archive, length) = spooled
            .map_err(|error| NodeFailure::infrastructure("packing the workspace", &error))?;
        let put = (transfer.session).put(tokio::fs::File::from_std(archive), length, &[]);
        watched(&transfer.pod, put).await?;
        Ok(transfer)
    }

    /// Writes an invocation's files over whatever an earlier turn left.
    pub async fn stage(&mut self, invocation: &Invocation) -> Result<(), NodeFailure> {
        let packed = pack::files(files::staged(invocation), &Layout::container().runtime);
        let (archive, paths) = packed
            .map_err(|error| NodeFailure::infrastructure("packing the runtime files", &error))?;
        if paths.is_empty() {
            return Ok(());
        }
        let put = self.session.put(&*archive, archive.len() as u64, &paths);
        watched(&self.pod, put).await
    }

    /// See [`Sandbox::collect`](crate::target::Sandbox::collect).
    pub async fn collect(&mut self, mask: &Mask) -> Result<(), NodeFailure> {
        let doing = "copying the workspace out of the Pod";
        let (workspace, caches) = (self.workspace.clone(), self.caches.clone());
        let own_mask = mask.clone();
        let read = move |archive: &mut dyn Read| {
            let mut mirror = Mirror::new(Tree::open(&workspace, &caches)?, own_mask);
            mirror.read(archive).map(|()| mirror)
        };
        let directory = Layout::container().workspace;
        let copied = async {
            let mirror = self.download(&directory, &[], read).await?;
            let leaks = self.background.block(move || mirror?.finish()).await;
            leaks.map_err(|error| match error.kind() {
                io::ErrorKind::FileTooLarge => NodeFailure::new(FailureClass::Limit, error),
                _ => NodeFailure::infrastructure(doing, &error),
            })
        };
        match copied.await {
            Ok(leaks) if leaks.is_empty() => Ok(()),
            Ok(leaks) => Err(WorkspaceError::Secret(leaks).masked(mask)),
            Err(failure) => {
                // A build would trust a cache that is half old and half new.
                let caches = self.caches.clone();
                self.background
                    .block(move || caches.iter().for_each(empty))
                    .await;
                Err(failure)
            }
        }
    }

    /// Feeds `export` with the regular files under `paths`, or with all of the runtime directory.
    pub async fn export(
        &mut self,
        paths: &[RelativePath],
        mut export: Export,
    ) -> Result<(), NodeFailure> {
        let read = move |archive: &mut dyn Read| {
            for entry in Archive::new(archive).entries()? {
                let entry = entry?;
                if entry.header().entry_type().is_file() {
                    let path = entry.path()?.into_owned();
                    check_size(entry.size())?;
                    export.file(&path, entry.size(), entry)?;
                }
            }
            export.finish()
        };
        let paths = Vec::from_iter(paths.iter().map(RelativePath::as_str));
        let directory = Layout::container().runtime;
        let exported = self.download(&directory, &paths, read).await?;
        exported.map_err(|error| NodeFailure::infrastructure("keeping the runtime files", &error))
    }

    /// Streams an archive through `read`. It may hold secrets, so it never touches the disk.
    async fn download<T: Send + 'static>(
        &mut self,
        directory: &str,
        paths: &[&str],
        read: impl FnOnce(&mut dyn Read) -> T + Send + 'static,
    ) -> Result<T, NodeFailure> {
        let (writer, reader) = tokio::io::duplex(1 << 18);
        let reader = SyncIoBridge::new(reader);
        let read = move || read(&mut io::BufReader::with_capacity(1 << 16, reader));
        let get = watched(&self.pod, self.session.get(directory, paths, writer));
        let (got, result) = tokio::join!(get, self.background.block(read));
        got.map(|()| result)
    }
}

fn empty(cache: &SharedDirectory) {
    discard(&cache.host);
    _ = std::fs::create_dir(&cache.host);
}

/// Awaits a request, but not beyond the end of the Pod, whose node may have stopped answering.
async fn watched(
    pod: &Pod,
    request: impl Future<Output = Result<(), SessionError>>,
) -> Result<(), NodeFailure> {
    let ended = async {
        match pod.failed().await {
            // That took only the agent's container.
            failure if failure.class == FailureClass::OutOfMemory => std::future::pending().await,
            failure => failure,
        }
    };
    let result = tokio::select! {
        result = request => result,
        failure = ended => return Err(failure),
    };
    match result {
        Ok(()) | Err(SessionError::Unread) => Ok(()),
        Err(SessionError::Failed(failure)) => Err(failure),
        Err(SessionError::Lost) => {
            let message = "the connection to the Pod was lost while files were being copied";
            let symptom = NodeFailure::new(FailureClass::Infrastructure, message);
            Err(pod.explain(symptom).await)
        }
    }
}

/// Packs into a nameless file, since the session must be told an archive's length first.
fn spool(spec: &SandboxSpec, files: &Files) -> io::Result<(std::fs::File, u64)> {
    let layout = Layout::container();
    let mut archive = Builder::new(BufWriter::new(tempfile::tempfile_in(&spec.scratch)?));
    let mut locked = Vec::new();
    let workspace = Tree::open(&spec.workspace, &spec.caches)?;
    pack::tree(&mut archive, &workspace, &layout.workspace, &mut locked)?;
    let runtime = Tree::open(&files.runtime(), &[])?;
    pack::tree(&mut archive, &runtime, &layout.runtime, &mut locked)?;
    if spec.bundle.is_some() {
        pack::directory(&mut archive, &layout.bundle, 0o755)?;
        let bundle = Tree::open(&files.bundle(), &[])?;
        pack::tree(&mut archive, &bundle, &layout.bundle, &mut locked)?;
    }
    pack::locks(&mut archive, &locked)?;
    let mut file = archive.into_inner()?.into_inner()?;
    let length = file.stream_position()?;
    file.rewind()?;
    Ok((file, length))
}
