//! One attempt at an actor or a command: files in, hooks, the process, files out.

use std::{
    fs::{self, File},
    io,
    sync::Arc,
    time::Duration,
};

use super::{
    AttemptInfo, agent, blocking, command, guarded,
    job::{Job, Process, Progress},
    lineage::Lineage,
    pump::Session,
    services::Services,
    substitute::Substitute,
};
use crate::{
    ArtifactContract, CommandOutput, Digest, NodeFailure,
    actor::{Artifact, ArtifactFile},
    graph::value::Value,
    profile::ToolAccess,
    store::{AttemptFiles, WorkspaceChange},
    target::{Invocation, Layout, SandboxSpec, Target},
    trace::{FailureClass, Mask, Stage},
    workspace::{Checkout, SnapshotId},
};

pub(super) struct Attempt<'a> {
    pub(super) job: &'a Job,
    pub(super) services: &'a Arc<Services>,
    pub(super) progress: &'a mut Progress,
    pub(super) info: AttemptInfo<'a>,
    pub(super) files: AttemptFiles,
    pub(super) checkout: Checkout,
    /// The secrets of the attempt's processes, once one has been launched.
    pub(super) mask: Mask,
}

impl Process {
    fn target(&self) -> &Arc<Target> {
        match self {
            Self::Actor(work, _) => &work.target,
            Self::Command(target, _) => target,
        }
    }

    fn contracts(&self) -> &[ArtifactContract] {
        match self {
            Self::Actor(_, binding) => &binding.artifacts,
            Self::Command(..) => &[],
        }
    }
}

impl<'a> Attempt<'a> {
    pub(super) async fn run(
        job: &'a Job,
        process: &'a Process,
        substitute: Option<&Substitute>,
        services: &'a Arc<Services>,
        progress: &'a mut Progress,
    ) -> Result<Value, NodeFailure> {
        let work = match process {
            Process::Actor(work, _) => Some(work),
            Process::Command(..) => None,
        };
        let (number, profile) = (progress.record.number, work.map(|work| work.profile.spec()));
        if let Some(profile) = profile {
            services.spend(None);
            let paused = async {
                services.await_pause(&profile.name).await;
                Ok(())
            };
            services.stop.or(paused).await?;
        }
        let target = process.target();
        let read_only = profile.is_some_and(|profile| profile.tools == ToolAccess::ReadOnly);
        // A copy can be shared only where a mount keeps the process from writing to it.
        let is_shared = read_only && target.kind().is_container() && substitute.is_none();
        let (before, checkout) = check_out(services, &job.workspace, is_shared).await?;

        let actor = work.map(|work| work.actor.id.as_str());
        let info = AttemptInfo {
            run: &services.audience.run,
            node: &job.id,
            number,
            actor,
            profile,
            target,
        };
        let files = services.files.attempt(&job.id, number);
        let mut attempt = Self {
            job,
            services,
            progress,
            info,
            files,
            checkout,
            mask: Mask::default(),
        };
        let outcome = match substitute {
            Some(substitute) => attempt.substitute(process, substitute),
            None => attempt.hooked(process, read_only).await,
        };
        attempt
            .keep_files(process.contracts(), before, outcome, read_only)
            .await
    }

    fn substitute(&self, process: &Process, substitute: &Substitute) -> Result<Value, NodeFailure> {
        let call = |input| {
            let output = substitute(input, self.checkout.path());
            output.map_err(|error| {
                error.downcast().map_or_else(
                    |error| NodeFailure::exception(Stage::Runner, &*error),
                    |failure| *failure,
                )
            })
        };
        let bad = |reason: String| NodeFailure::new(FailureClass::BadOutput, reason);
        match process {
            Process::Actor(work, binding) => {
                agent::parse_answer(work, &call(binding.input.clone())?, &self.mask).map_err(bad)
            }
            Process::Command(_, command) => {
                let output =
                    serde_json::from_value::<CommandOutput>(call(serde_json::json!(command))?);
                command::judge(command, &output.map_err(|error| bad(error.to_string()))?)
            }
        }
    }

    /// Prepares the invocation, and runs it between the application's hooks.
    async fn hooked(&mut self, process: &Process, read_only: bool) -> Result<Value, NodeFailure> {
        let (spec, runner) = (
            self.sandbox_spec(process, read_only),
            &self.services.runners[&process.target().kind()],
        );
        let layout = runner.layout(&spec);
        let invocation = match process {
            Process::Actor(work, binding) => {
                agent::first_invocation(self.services, work, binding, &layout)?
            }
            Process::Command(_, command) => command.invocation()?,
        };

        let (hooks, info) = (&self.services.hooks, self.info);
        let mut called = 0;
        let mut outcome = guarded(Stage::Preparation, async {
            for hooks in hooks {
                let allowed = async {
                    called += 1;
                    Ok(hooks.before_launch(&info, &invocation).await)
                };
                self.services
                    .stop
                    .or(allowed)
                    .await?
                    .map_err(|reason| NodeFailure::new(FailureClass::Vetoed, reason))?;
            }
            self.in_sandbox(process, spec, &layout, &invocation).await
        })
        .await
        .map_err(|failure| self.masked(failure));
        for hooks in hooks[..called].iter().rev() {
            let after = guarded(Stage::Runner, async {
                hooks.after_attempt(&info, outcome.as_ref().err()).await;
                Ok(())
            });
            if let Err(panic) = after.await {
                outcome = outcome.and(Err(self.masked(panic)));
            }
        }
        outcome
    }

    fn sandbox_spec(&self, process: &Process, read_only: bool) -> SandboxSpec {
        let (bundle, secrets, timeout) = match process {
            Process::Actor(work, binding) => {
                let profile = work.profile.spec();
                let secrets = profile.secret_files().into_iter().cloned().collect();
                (
                    Some(Arc::new(binding.bundle.clone())),
                    secrets,
                    Duration::from_secs(profile.timeout_seconds),
                )
            }
            Process::Command(_, command) => (None, Vec::new(), command.timeout),
        };
        SandboxSpec {
            node: self.job.id.clone(),
            target: Arc::clone(process.target()),
            scratch: self.services.sandbox_path(),
            workspace: self.checkout.path().into(),
            read_only,
            caches: self.checkout.caches(),
            bundle,
            secrets,
            timeout,
        }
    }

    /// Whatever happens, no process of the attempt is alive when this returns.
    async fn in_sandbox(
        &mut self,
        process: &Process,
        spec: SandboxSpec,
        layout: &Layout,
        invocation: &Invocation,
    ) -> Result<Value, NodeFailure> {
        let runner = &self.services.runners[&spec.target.kind()];
        let mut session =
            Session::open(&**runner, spec, &self.files, self.services.stop.clone()).await?;
        let outcome = guarded(Stage::Runner, async {
            match process {
                Process::Actor(work, binding) => {
                    agent::converse(self, &mut session, work, binding, layout, invocation).await
                }
                Process::Command(_, command) => {
                    command::run(self, &mut session, command, invocation).await
                }
            }
        })
        .await;
        let is_agent = matches!(process, Process::Actor(..));
        let keep = outcome.is_ok().then_some(invocation.keep.as_slice());
        let wound_up = guarded(
            Stage::Runner,
            session.wind_up(&mut self.mask, is_agent.then(|| self.files.runtime()), keep),
        )
        .await;
        outcome.and_then(|value| wound_up.map(|()| value))
    }

    fn masked(&self, mut failure: NodeFailure) -> NodeFailure {
        failure.message = self.mask.text(&failure.message).into_owned();
        failure
    }

    /// Stores the attempt's changes, even if it failed, and its artifacts if it did not.
    async fn keep_files(
        self,
        contracts: &[ArtifactContract],
        before: SnapshotId,
        outcome: Result<Value, NodeFailure>,
        read_only: bool,
    ) -> Result<Value, NodeFailure> {
        let Self {
            services,
            progress,
            info,
            files,
            mut checkout,
            mask,
            ..
        } = self;
        let (services, contracts, succeeded) =
            (Arc::clone(services), contracts.to_vec(), outcome.is_ok());
        let (start, is_empty) = (services.copies.start(), checkout.is_trivial());
        let runner = services.runners.get(&info.target.kind()).cloned();
        let is_quick = contracts.is_empty() && is_empty;
        let (after, artifacts) = blocking(is_quick, move || {
            let keep = Vec::from_iter(contracts.iter().map(|contract| contract.path.clone()));
            let copies = &services.copies;
            if !succeeded {
                return (
                    copies
                        .commit_without_secrets(&mut checkout, &keep, &mask)
                        .ok(),
                    Ok(Vec::new()),
                );
            }
            match copies.commit(&mut checkout, &keep, &mask) {
                Ok(after) => {
                    let artifacts = contracts
                        .into_iter()
                        .map(|contract| keep_artifact(contract, &checkout, &files))
                        .collect();
                    if !is_empty && runner.is_none_or(|runner| runner.has_vacated(checkout.path()))
                    {
                        checkout.recycle();
                    }
                    (Some(after), artifacts)
                }
                Err(failure) => (
                    copies
                        .commit_without_secrets(&mut checkout, &keep, &mask)
                        .ok(),
                    Err(failure),
                ),
            }
        })
        .await;
        progress.record.workspace = after.map(|after| WorkspaceChange {
            start,
            before,
            after,
        });
        let value = outcome?;
        progress.record.artifacts = artifacts?;
        let after = after.unwrap_or(before);
        if read_only && after != before {
            return Err(NodeFailure::new(
                FailureClass::Agent,
                "the agent changed its workspace, although its profile is read-only",
            ));
        }
        Ok(value)
    }
}

async fn check_out(
    services: &Arc<Services>,
    lineage: &Lineage,
    is_shared: bool,
) -> Result<(SnapshotId, Checkout), NodeFailure> {
    let is_quick = matches!(*lineage.heads(), [only] if services.copies.is_trivial(only));
    let (services, lineage) = (Arc::clone(services), lineage.clone());
    let check_out = move || {
        let snapshot = services.copies.merge(lineage.heads())?;
        Ok((snapshot, services.copies.checkout(snapshot, is_shared)?))
    };
    blocking(is_quick, check_out)
        .await
        .map_err(|failure: NodeFailure| failure.if_host_fault(Stage::Preparation))
}

fn keep_artifact(
    contract: ArtifactContract,
    checkout: &Checkout,
    files: &AttemptFiles,
) -> Result<Artifact, NodeFailure> {
    let ArtifactContract { name, path } = contract;
    let failed = |error: io::Error| {
        NodeFailure::infrastructure(format_args!("keeping the artifact `{path}`"), &error)
            .at(Stage::Runner)
    };
    let Some(source) = checkout.open_artifact(&path).map_err(failed)? else {
        return Ok(Artifact {
            name,
            path,
            file: None,
        });
    };
    let copy = || {
        let destination = files.artifact(&path);
        destination.parent().map_or(Ok(()), fs::create_dir_all)?;
        let destination = File::create(destination)?;
        let (digest, size) = Digest::of_copy(&source, &destination)?;
        destination
            .sync_all()
            .map(|()| ArtifactFile { size, digest })
    };
    let file = Some(copy().map_err(failed)?);
    Ok(Artifact { name, path, file })
}
