//! The Local target.

mod environment;
mod group;
mod process;
mod runner;
mod strays;

use std::{collections::BTreeSet, path::Path};

pub(super) use runner::LocalRunner;
use serde::{Deserialize, Serialize};

use crate::{EnvName, Problem, profile::SecretRef};

/// Runs processes on this host, with no container.
///
/// A process sees only the variables that locate toolchains and set the locale, so the keys in
/// the host's environment don't reach it. An agent also gets a home of its own. Nothing stops a
/// process from reading the files that the invoking user can read.
///
/// ```
/// let local = agentflow::target::Local::new().pass_env("HTTPS_PROXY");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Local {
    inherit_credentials: bool,
    pass_env: BTreeSet<String>,
}

impl Local {
    /// The host, without its agent logins.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets agents use the login that is kept in the invoking user's home.
    pub fn inherit_credentials(mut self) -> Self {
        self.inherit_credentials = true;
        self
    }

    /// Passes one more of the host's variables on, if it is set. Its value is not masked.
    pub fn pass_env(mut self, name: impl Into<String>) -> Self {
        self.pass_env.insert(name.into());
        self
    }

    pub(super) fn check(&self, secrets: &[&SecretRef]) -> Vec<Problem> {
        let names = self.pass_env.iter();
        let bad_names = names.filter_map(|name| EnvName::new(name).err());
        let paths = secrets.iter().map(|secret| secret.path());
        let relative = paths.filter(|path| Path::new(path).is_relative());
        bad_names
            .map(|error| Problem::new("pass_env", error))
            .chain(relative.map(|path| {
                Problem::new("secret", format_args!("{path:?} must be an absolute path"))
            }))
            .collect()
    }
}
