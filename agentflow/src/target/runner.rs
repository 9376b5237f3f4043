//! What every kind of target does: files in, a process, files out.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use bytes::Bytes;

use super::{Invocation, Layout, Target};
use crate::{
    InstructionBundle, NodeId, RelativePath,
    profile::SecretRef,
    trace::{Mask, NodeFailure},
};

/// Runs processes on one kind of target, for one run. It knows no backend.
#[async_trait]
pub trait Runner: Send + Sync + 'static {
    /// Makes a target ready, before any node starts: reaches the engine and finds or pulls the
    /// image, reporting each step of a pull to `progress`.
    async fn provision(
        &self,
        target: &Target,
        progress: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<Provisioned, NodeFailure>;

    /// Where the process of this sandbox will see its files.
    fn layout(&self, _spec: &SandboxSpec) -> Layout {
        Layout::container()
    }

    /// Makes a fresh sandbox for one attempt. Dropping the future leaves nothing behind that
    /// [`shutdown`](Self::shutdown) does not remove. The attempt's timeout starts afterwards, so
    /// the runner bounds its own waits.
    async fn open(&self, spec: SandboxSpec) -> Result<Box<dyn Sandbox>, NodeFailure>;

    /// Whether no process is left that could write to an attempt's workspace, so that the copy can
    /// be handed to another attempt. It may block.
    fn has_vacated(&self, _workspace: &Path) -> bool {
        true
    }

    /// Removes what a run left behind, whose owner is known to be dead.
    async fn sweep(&self, target: &Target, owner: &str) -> Result<(), NodeFailure>;

    /// Waits until everything that this runner made is gone. After an error, a later start of any
    /// run calls [`sweep`](Self::sweep).
    async fn shutdown(&self) -> Result<(), NodeFailure>;
}

/// What a runner is told about its run.
#[derive(Debug, Clone)]
pub struct RunContext {
    /// Hex digits that are unique to this process's ownership of the run. A runner labels
    /// everything that it makes with them.
    pub owner: String,
    /// A private directory outside the store, removed when the run ends.
    pub scratch: PathBuf,
    /// The most sandboxes that are open at once.
    pub concurrency: usize,
}

/// A target that is ready.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Provisioned {
    /// The identity of the image that every sandbox of this target will run, if it has one.
    pub image_id: Option<String>,
}

/// Everything that goes into one attempt's sandbox.
#[derive(Debug, Clone)]
pub struct SandboxSpec {
    /// The node, for labels and messages.
    pub node: NodeId,
    /// Where it runs. The target has been provisioned.
    pub target: Arc<Target>,
    /// A path inside [`RunContext::scratch`] that the runner may create for this attempt, and
    /// then removes.
    pub scratch: PathBuf,
    /// The host directory that holds the attempt's copy of the workspace.
    pub workspace: PathBuf,
    /// Whether the process must be unable to change the workspace.
    pub read_only: bool,
    /// Host directories that outlive the attempt and appear inside the workspace.
    pub caches: Vec<SharedDirectory>,
    /// An agent's instructions, delivered read-only. A command has none.
    pub bundle: Option<Arc<InstructionBundle>>,
    /// The secret files that the node's profile names. No other reaches the sandbox.
    pub secrets: Vec<SecretRef>,
    /// How long the attempt may take. The orchestrator enforces it; a runner may add a backstop.
    pub timeout: std::time::Duration,
}

/// A host directory that appears at a path inside the workspace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SharedDirectory {
    /// The directory on the host.
    pub host: PathBuf,
    /// Where it appears.
    pub path: RelativePath,
}

/// The files of one attempt, and the processes that run on them, one after another.
///
/// Dropping a sandbox ends its process.
#[async_trait]
pub trait Sandbox: Send {
    /// Writes the invocation's files, reads its secrets and starts it. Returns the mask for them.
    async fn launch(&mut self, invocation: &Invocation) -> Result<Mask, NodeFailure>;

    /// The next thing that the process did, unmasked. Cancel-safe.
    ///
    /// [`Output::Exited`] comes last, once the process and all its children are dead, even if a
    /// child held its pipes. A lost connection is an error, never an exit.
    async fn next(&mut self) -> Result<Output, NodeFailure>;

    /// The mask for the secret files as they are now, if one has changed since it was last read.
    /// An agent rewrites its login when it refreshes a token.
    fn new_secrets(&mut self) -> Option<Mask> {
        None
    }

    /// Ends the process and all its children, and returns once they are dead. Output that
    /// was not yet read may be lost. Does nothing if no process is running.
    async fn stop(&mut self) -> Result<(), NodeFailure>;

    /// Makes [`SandboxSpec::workspace`] hold what the process left there.
    async fn collect(&mut self, mask: &Mask) -> Result<(), NodeFailure>;

    /// Copies regular files of the runtime directory into `destination`, masked: those under
    /// `paths`, or all of them. Paths that don't exist are passed over. Past 256 MiB or 10,000
    /// files, the rest is named in `left-out.txt`.
    async fn export(
        &mut self,
        paths: Option<&[RelativePath]>,
        destination: &Path,
        mask: &Mask,
    ) -> Result<(), NodeFailure>;
}

/// Something that a process did.
#[derive(Debug)]
pub enum Output {
    /// It wrote to standard output.
    Stdout(Bytes),
    /// It wrote to standard error.
    Stderr(Bytes),
    /// It ended.
    Exited(Exit),
}

/// How a process ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exit {
    /// Its exit code, or 128 plus the signal that ended it.
    pub code: i32,
    /// Whether the memory limit killed it.
    pub out_of_memory: bool,
}

impl Exit {
    /// A process that [`Sandbox::stop`] killed.
    pub(super) const KILLED: Self = Self::with_code(128 + 9);

    pub(super) const fn with_code(code: i32) -> Self {
        Self {
            code,
            out_of_memory: false,
        }
    }
}
