//! A process to start, as plain data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    EnvName, RelativePath,
    profile::{FileContent, SecretRef},
    trace::{FailureClass, NodeFailure},
};

/// A process to start. It names secret files and never holds a secret.
///
/// The process starts in the workspace. An agent's `HOME` is [`Layout::home`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Invocation {
    /// The program, found on the target's `PATH`.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables that are not secret.
    pub env: BTreeMap<EnvName, String>,
    /// The secret files to read just before it starts. Each is masked in all that it prints.
    pub secrets: Vec<SecretUse>,
    /// Its standard input, which is redirected from a file.
    pub stdin: String,
    /// Files to write first, relative to [`Layout::runtime`].
    pub files: BTreeMap<RelativePath, FileContent>,
    /// Files and directories of the runtime directory to keep, masked, after a success. After a
    /// failure all of it is kept.
    pub keep: Vec<RelativePath>,
}

impl Invocation {
    /// Starts `program` with no arguments and an empty standard input.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            ..Self::default()
        }
    }

    /// Refuses what no process can be started with.
    pub(super) fn check(&self) -> Result<(), NodeFailure> {
        /// Linux's `MAX_ARG_STRLEN`.
        const LONGEST: usize = 128 * 1024;

        let refuse = |what: std::fmt::Arguments<'_>, length: usize, text: &str| {
            let reason = if text.contains('\0') {
                "holds a NUL byte"
            } else if length >= LONGEST {
                "is longer than the limit of 128 KiB"
            } else {
                return Ok(());
            };
            let message = format_args!("{what} {reason}; pass it on standard input or in a file");
            Err(NodeFailure::new(FailureClass::Limit, message))
        };
        for (index, text) in std::iter::once(&self.program).chain(&self.args).enumerate() {
            refuse(format_args!("argument {index}"), text.len(), text)?;
        }
        self.env.iter().try_for_each(|(name, text)| {
            let length = name.as_str().len() + "=".len() + text.len();
            refuse(format_args!("the variable {name}"), length, text)
        })
    }

    /// The failure for a program that is not installed at `place`.
    pub(super) fn not_found(&self, place: &str) -> NodeFailure {
        let program = &self.program;
        let message = format_args!("there is no program {program:?} {place}; install it there");
        NodeFailure::new(FailureClass::Infrastructure, message).transient(false)
    }
}

/// A secret file that a process needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SecretUse {
    /// The file.
    pub file: SecretRef,
    /// The variable to export it as, or `None` if the process reads the file itself.
    pub env: Option<EnvName>,
}

/// Where things are, as the process sees them. All paths are absolute.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The working directory.
    pub workspace: String,
    /// A writable directory that lasts for one attempt and holds [`Invocation::files`].
    pub runtime: String,
    /// The read-only instruction bundle.
    pub bundle: String,
    /// Whether the process runs in a container.
    pub in_container: bool,
    /// The user's own home, only if the target lets the agent use the login that is kept there.
    pub login_home: Option<String>,
}

impl Layout {
    /// The directory of the runtime that is the agent's home.
    pub const HOME: &str = "home";

    /// The layout of every container.
    pub fn container() -> Self {
        Self {
            workspace: "/workspace".into(),
            runtime: "/agentflow/runtime".into(),
            bundle: "/agentflow/bundle".into(),
            in_container: true,
            login_home: None,
        }
    }

    /// The agent's home.
    pub fn home(&self) -> String {
        self.runtime_path(Self::HOME)
    }

    /// The absolute path of something in the runtime directory.
    pub fn runtime_path(&self, path: impl AsRef<str>) -> String {
        format!("{}/{}", self.runtime, path.as_ref())
    }
}
