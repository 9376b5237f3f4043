//! Drives a runner as the orchestrator does.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use agentflow::{
    InstructionBundle, NodeFailure, NodeId,
    target::{Exit, Invocation, Output, RunContext, Runner, Sandbox, SandboxSpec, Target},
    trace::Mask,
};
use tempfile::TempDir;

use super::Harness;

/// A runner, and the directories of its run.
pub struct Rig<H> {
    /// The kind of target.
    pub harness: H,
    /// The runner.
    pub runner: Arc<dyn Runner>,
    /// What the runner was told about its run.
    pub context: RunContext,
    root: TempDir,
}

impl<H: Harness> Rig<H> {
    /// A run with an owner of its own.
    pub fn new(harness: H) -> Self {
        let root = tempfile::tempdir().unwrap();
        let context = RunContext {
            owner: format!("{:016x}", fastrand::u64(..)),
            scratch: root.path().join("scratch"),
            concurrency: 8,
        };
        fs::create_dir(&context.scratch).unwrap();
        Self {
            runner: harness.runner(&context),
            harness,
            context,
            root,
        }
    }

    /// A new, empty directory.
    pub fn directory(&self) -> PathBuf {
        let directory = tempfile::tempdir_in(&self.root).unwrap().keep();
        directory.canonicalize().unwrap()
    }

    /// Provisions `target`, and describes a command's sandbox on it with an empty workspace.
    pub async fn spec_on(&self, target: impl Into<Target>) -> SandboxSpec {
        let target = Arc::new(target.into());
        self.runner.provision(&target, &|_| ()).await.unwrap();
        SandboxSpec {
            node: NodeId::new("group/0/node").unwrap(),
            target,
            scratch: self.context.scratch.join(fastrand::u64(..).to_string()),
            workspace: self.directory(),
            read_only: false,
            caches: Vec::new(),
            bundle: None,
            secrets: Vec::new(),
            timeout: Duration::from_secs(600),
        }
    }

    /// A command's sandbox on the default target.
    pub async fn spec(&self) -> SandboxSpec {
        self.spec_on(self.harness.target()).await
    }

    /// An agent's sandbox on the default target.
    pub async fn agent_spec(&self) -> SandboxSpec {
        let bundle = InstructionBundle::new("Write.").resource("notes/style.md", "Be brief.");
        SandboxSpec {
            bundle: Some(Arc::new(bundle)),
            ..self.spec().await
        }
    }

    /// Opens a sandbox.
    pub async fn open(&self, spec: &SandboxSpec) -> Box<dyn Sandbox> {
        self.runner.open(spec.clone()).await.unwrap()
    }

    /// Runs one process in a sandbox of its own, and collects the workspace.
    pub async fn try_once(
        &self,
        spec: &SandboxSpec,
        invocation: &Invocation,
    ) -> Result<Ran, NodeFailure> {
        let mut spec = spec.clone();
        spec.scratch.set_file_name(fastrand::u64(..).to_string());
        let mut sandbox = self.runner.open(spec).await?;
        let mask = sandbox.launch(invocation).await?;
        let ran = finish(&mut *sandbox, mask).await?;
        sandbox.collect(&ran.mask).await?;
        Ok(ran)
    }

    /// What a script prints when it succeeds in a sandbox of its own.
    pub async fn stdout(&self, spec: &SandboxSpec, script: &str) -> String {
        self.try_once(spec, &sh(script)).await.unwrap().success()
    }

    /// A script with the owner in its command line, so that [`Harness::running`] finds it.
    pub fn marked(&self, script: &str) -> Invocation {
        let mut invocation = sh(script);
        invocation.args.push(self.context.owner.clone());
        invocation
    }

    /// Shuts the runner down, and checks that it left nothing.
    pub async fn close(self) {
        self.runner.shutdown().await.unwrap();
        assert_eq!(self.harness.leftovers(&self.context.owner).await, 0);
        let left = Vec::from_iter(fs::read_dir(&self.context.scratch).unwrap());
        assert!(left.is_empty(), "{left:?}");
    }
}

/// All that a process did.
#[derive(Debug)]
pub struct Ran {
    /// Its standard output.
    pub stdout: Vec<u8>,
    /// Its standard error.
    pub stderr: Vec<u8>,
    /// How it ended.
    pub exit: Exit,
    /// The mask for its secrets.
    pub mask: Mask,
}

impl Ran {
    /// The standard output of a process that must have succeeded.
    #[track_caller]
    pub fn success(&self) -> String {
        let stderr = String::from_utf8_lossy(&self.stderr);
        assert_eq!(self.exit.code, 0, "{stderr}");
        String::from_utf8_lossy(&self.stdout).into()
    }
}

/// Runs `script` in a shell.
pub fn sh(script: &str) -> Invocation {
    let mut invocation = Invocation::new("sh");
    invocation.args = vec!["-c".into(), script.into()];
    invocation
}

/// Launches a process and reads it to its end.
pub async fn run(sandbox: &mut dyn Sandbox, invocation: &Invocation) -> Ran {
    let mask = sandbox.launch(invocation).await.unwrap();
    finish(sandbox, mask).await.unwrap()
}

/// Reads a process to its end.
pub async fn finish(sandbox: &mut dyn Sandbox, mask: Mask) -> Result<Ran, NodeFailure> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    loop {
        match sandbox.next().await? {
            Output::Stdout(bytes) => stdout.extend_from_slice(&bytes),
            Output::Stderr(bytes) => stderr.extend_from_slice(&bytes),
            Output::Exited(exit) => {
                return Ok(Ran {
                    stdout,
                    stderr,
                    exit,
                    mask,
                });
            }
        }
    }
}

/// Launches a process and waits for its first output, which must be on standard output.
pub async fn until_printed(sandbox: &mut dyn Sandbox, invocation: &Invocation) -> String {
    sandbox.launch(invocation).await.unwrap();
    match sandbox.next().await.unwrap() {
        Output::Stdout(bytes) => String::from_utf8_lossy(&bytes).into(),
        other => panic!("expected standard output, got {other:?}"),
    }
}

/// Waits until `holds` does. The limit only keeps a broken test from hanging.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..2400 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it never happened that {what}");
}

/// Everything under `directory` but the directories, sorted.
pub(super) fn names(directory: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.file_type().unwrap().is_dir() {
            let inner = names(&entry.path());
            found.extend(inner.iter().map(|inner| format!("{name}/{inner}")));
        } else {
            found.push(name);
        }
    }
    found.sort();
    found
}
