//! The application's say in each attempt.

use std::{fs::File, io, path::Path};

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use crate::{
    ArtifactContract, BoxError, NodeFailure, NodeId, RunName,
    profile::ProfileSpec,
    store::Json,
    target::{Invocation, Target},
    workspace::Checkout,
};

/// Code that runs around each attempt of an actor or a command.
///
/// ```
/// use agentflow::{BoxError, lifecycle::{AttemptInfo, Candidate, Hooks}, target::Invocation};
///
/// struct Policy;
///
/// #[agentflow::async_trait]
/// impl Hooks for Policy {
///     async fn before_launch(&self, _: &AttemptInfo<'_>, invocation: &Invocation) -> Result<(), BoxError> {
///         if invocation.program == "rm" { Err("not on my watch".into()) } else { Ok(()) }
///     }
///
///     async fn check_output(&self, _: &AttemptInfo<'_>, candidate: &Candidate<'_>) -> Result<(), BoxError> {
///         candidate.artifact("article")?.ok_or("write article.md before you answer")?;
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
pub trait Hooks: Send + Sync + 'static {
    /// Runs before anything is started or mounted, so it can put a secret file in place. An error
    /// vetoes the attempt, which is not retried.
    async fn before_launch(
        &self,
        _attempt: &AttemptInfo<'_>,
        _invocation: &Invocation,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Judges an answer that has parsed. An error rejects it, and the agent gets the error's text
    /// as a repair turn.
    async fn check_output(
        &self,
        _attempt: &AttemptInfo<'_>,
        _candidate: &Candidate<'_>,
    ) -> Result<(), BoxError> {
        Ok(())
    }

    /// Runs once the attempt's process is dead, if [`before_launch`](Self::before_launch) was
    /// called: after a veto, a panic, a timeout and a cancellation too.
    async fn after_attempt(&self, _attempt: &AttemptInfo<'_>, _failure: Option<&NodeFailure>) {}
}

/// The attempt that a hook is called for.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct AttemptInfo<'a> {
    /// The run.
    pub run: &'a RunName,
    /// The node.
    pub node: &'a NodeId,
    /// The attempt's number, from 1.
    pub number: u32,
    /// The actor's id. A command has none.
    pub actor: Option<&'a str>,
    /// The actor's profile. A command has none.
    pub profile: Option<&'a ProfileSpec>,
    /// Where it runs.
    pub target: &'a Target,
}

/// An agent's answer, and the files that it left.
pub struct Candidate<'a> {
    pub(super) output: &'a Json,
    pub(super) checkout: &'a Checkout,
    pub(super) contracts: &'a [ArtifactContract],
}

impl Candidate<'_> {
    /// The answer as a `T`.
    pub fn output<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        self.output.parse()
    }

    /// Opens a declared artifact, if a regular file is there. It follows no symlink.
    pub fn artifact(&self, name: &str) -> io::Result<Option<File>> {
        let contract = self.contracts.iter().find(|contract| contract.name == name);
        contract.map_or(Ok(None), |contract| {
            self.checkout.open_artifact(&contract.path)
        })
    }

    /// The attempt's copy of the workspace. The agent wrote it, so it may hold symlinks that lead
    /// anywhere on the host.
    pub fn workspace(&self) -> &Path {
        self.checkout.path()
    }
}
