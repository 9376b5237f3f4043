//! Runs processes on this host. A plain command costs one `posix_spawn` and touches no file.

use std::{
    env, fs, io,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, LazyLock},
};

use async_trait::async_trait;
use cap_std::{ambient_authority, fs::Dir};
use rustix::io::Errno;
use tokio::process::Command;

use super::{
    environment::{self, Environment},
    group::Groups,
    process::Process,
};
use crate::{
    RelativePath,
    target::{
        Background, Invocation, Layout, Output, Provisioned, Runner, Sandbox, SandboxSpec,
        SharedDirectory, Target,
        files::{self, Files},
        misuse, secret,
    },
    trace::{FailureClass, Mask, NodeFailure},
};

#[derive(Clone)]
pub(in crate::target) struct LocalRunner {
    environment: Arc<LazyLock<Environment>>,
    groups: Groups,
    background: Background,
}

impl Default for LocalRunner {
    fn default() -> Self {
        Self {
            environment: Arc::new(LazyLock::new(environment::base)),
            groups: Groups::default(),
            background: Background::default(),
        }
    }
}

#[async_trait]
impl Runner for LocalRunner {
    async fn provision(
        &self,
        _target: &Target,
        _progress: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<Provisioned, NodeFailure> {
        Ok(Provisioned::default())
    }

    fn layout(&self, spec: &SandboxSpec) -> Layout {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let inherits = matches!(&*spec.target, Target::Local(local) if local.inherit_credentials);
        Layout {
            workspace: text(&spec.workspace),
            runtime: text(&spec.scratch.join(files::RUNTIME)),
            bundle: text(&spec.scratch.join(files::BUNDLE)),
            in_container: false,
            login_home: inherits.then(env::home_dir).flatten().as_deref().map(text),
        }
    }

    async fn open(&self, spec: SandboxSpec) -> Result<Box<dyn Sandbox>, NodeFailure> {
        // An agent enforces this with its own sandbox, or its adapter refuses the profile.
        if spec.read_only && spec.bundle.is_none() {
            let message = "nothing on the Local target can keep a command from changing its \
                           workspace; run it in a container";
            return Err(NodeFailure::new(FailureClass::Infrastructure, message).transient(false));
        }
        Ok(Box::new(LocalSandbox {
            process: None,
            files: None,
            has_links: false,
            secrets: Vec::new(),
            runner: self.clone(),
            spec,
        }))
    }

    fn has_vacated(&self, workspace: &Path) -> bool {
        super::strays::is_vacant(workspace)
    }

    /// The dead owner's watchdog has ended its processes.
    async fn sweep(&self, _target: &Target, _owner: &str) -> Result<(), NodeFailure> {
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), NodeFailure> {
        self.groups.close();
        self.background.idle().await;
        Ok(())
    }
}

struct LocalSandbox {
    process: Option<Process>,
    /// Made when an invocation first needs it.
    files: Option<Files>,
    /// Whether the workspace holds symlinks to the caches that this sandbox must take away.
    has_links: bool,
    /// The secret files of the current process, with the values that they were last seen to have.
    secrets: Vec<(PathBuf, Vec<u8>)>,
    runner: LocalRunner,
    spec: SandboxSpec,
}

impl LocalSandbox {
    /// The invocation's variables, secrets included, and the mask for those.
    fn environment(&mut self, invocation: &Invocation) -> Result<(Environment, Mask), NodeFailure> {
        let mut variables = Environment::clone(&self.runner.environment);
        if let Target::Local(local) = &*self.spec.target {
            let names = local.pass_env.iter().map(String::as_str);
            variables.extend(environment::of_host(names));
        }
        if self.spec.bundle.is_some() {
            environment::move_home(&mut variables, self.runner.layout(&self.spec).home());
        }
        for (name, value) in &invocation.env {
            variables.insert(name.as_str().into(), value.into());
        }
        self.secrets.clear();
        for secret in &invocation.secrets {
            let path = secret.file.path();
            let value = secret::read(path.as_ref()).map_err(|fault| fault.of(path))?;
            if let Some(name) = &secret.env {
                variables.insert(name.as_str().into(), OsStringExt::from_vec(value.clone()));
            }
            self.secrets.push((path.into(), value));
        }
        Ok((variables, self.mask()))
    }

    fn mask(&self) -> Mask {
        Mask::new(self.secrets.iter().map(|(_, value)| value))
    }

    fn spawn(&self, invocation: &Invocation, command: &mut Command) -> io::Result<Process> {
        let stdin = match &self.files {
            Some(files) if !invocation.stdin.is_empty() => {
                fs::File::open(files.runtime().join(files::STDIN))?.into()
            }
            _ => Stdio::null(),
        };
        Process::spawn(command.stdin(stdin), self.runner.groups.take()?)
    }

    /// Acts only once, since the directory may then pass to another attempt.
    fn unlink_caches(&mut self) -> Result<(), NodeFailure> {
        if std::mem::take(&mut self.has_links) {
            self.for_each_cache(unlink_cache)?;
        }
        Ok(())
    }

    fn for_each_cache(
        &self,
        action: fn(&Dir, &SharedDirectory) -> io::Result<()>,
    ) -> Result<(), NodeFailure> {
        self.spec.caches.iter().try_for_each(|cache| {
            Dir::open_ambient_dir(&self.spec.workspace, ambient_authority())
                .and_then(|workspace| action(&workspace, cache))
                .map_err(|error| cache.failure(&error))
        })
    }
}

#[async_trait]
impl Sandbox for LocalSandbox {
    async fn launch(&mut self, invocation: &Invocation) -> Result<Mask, NodeFailure> {
        self.stop().await?;
        invocation.check()?;
        let needs_files = self.spec.bundle.is_some() || files::staged(invocation).next().is_some();
        if needs_files && self.files.is_none() {
            self.files = Some(Files::create(&self.spec, &self.runner.background).await?);
        }
        if let Some(files) = &self.files {
            files.stage(invocation).await?;
        }
        self.has_links = true;
        self.for_each_cache(link_cache)?;

        let (variables, mask) = self.environment(invocation)?;
        let program = environment::find(&invocation.program, &variables, &self.spec.workspace)
            .ok_or_else(|| invocation.not_found("on this host"))?;
        let mut command = Command::new(program);
        command.arg0(&invocation.program).args(&invocation.args);
        command.current_dir(&self.spec.workspace);
        command.env_clear().envs(variables);
        self.process = Some(self.spawn(invocation, &mut command).map_err(|error| {
            let doing = format_args!("starting {:?}", invocation.program);
            let is_refused = matches!(
                Errno::from_io_error(&error),
                Some(Errno::ACCESS | Errno::NOEXEC | Errno::NOENT | Errno::TOOBIG)
            );
            let failure = NodeFailure::infrastructure(doing, &error);
            let transient = failure.transient && !is_refused;
            failure.transient(transient)
        })?);
        Ok(mask)
    }

    async fn next(&mut self) -> Result<Output, NodeFailure> {
        let process = self.process.as_mut();
        let process = process.ok_or_else(|| misuse("no process was launched"))?;
        let output = process.next().await;
        let output =
            output.map_err(|error| NodeFailure::infrastructure("reading output", &error))?;
        if matches!(output, Output::Exited(exit) if exit.code != 0) {
            files::require_room(&self.spec.workspace)?;
        }
        Ok(output)
    }

    fn new_secrets(&mut self) -> Option<Mask> {
        let mut has_changed = false;
        for (path, value) in &mut self.secrets {
            if let Ok(now) = secret::read(path) {
                has_changed |= now != *value;
                *value = now;
            }
        }
        has_changed.then(|| self.mask())
    }

    async fn stop(&mut self) -> Result<(), NodeFailure> {
        let Some(process) = &mut self.process else {
            return Ok(());
        };
        let stopped = process.stop().await;
        stopped.map_err(|error| NodeFailure::infrastructure("stopping the process", &error))
    }

    async fn collect(&mut self, _mask: &Mask) -> Result<(), NodeFailure> {
        self.unlink_caches()
    }

    async fn export(
        &mut self,
        paths: Option<&[RelativePath]>,
        destination: &Path,
        mask: &Mask,
    ) -> Result<(), NodeFailure> {
        match &self.files {
            Some(files) => files.export(paths, destination, mask).await,
            None => Ok(()),
        }
    }
}

impl Drop for LocalSandbox {
    fn drop(&mut self) {
        // The workspace may be the user's own directory.
        _ = self.unlink_caches();
    }
}

fn is_linked(workspace: &Dir, cache: &SharedDirectory) -> bool {
    let target = workspace.read_link_contents(cache.path.as_str());
    target.is_ok_and(|target| target == cache.host)
}

/// With no mounts to be had, a cache is a symlink for as long as a process runs.
fn link_cache(workspace: &Dir, cache: &SharedDirectory) -> io::Result<()> {
    if is_linked(workspace, cache) {
        return Ok(());
    }
    cache.make_room(workspace)?;
    workspace.remove_dir(cache.path.as_str())?;
    workspace.symlink_contents(&cache.host, cache.path.as_str())
}

fn unlink_cache(workspace: &Dir, cache: &SharedDirectory) -> io::Result<()> {
    if is_linked(workspace, cache) {
        workspace.remove_file(cache.path.as_str())?;
    }
    Ok(())
}
