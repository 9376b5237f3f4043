//! Why a node failed.

use std::{any::Any, error::Error, fmt, io};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The exit code recorded for an error or a panic on the host: `EX_SOFTWARE` in `sysexits.h`.
pub const EXCEPTION_EXIT_CODE: i32 = 70;

const PANICKED: &str = "panicked: ";

/// Why a node failed. A `fallible` node hands this to its dependents as a value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{class}: {message}")]
#[non_exhaustive]
pub struct NodeFailure {
    /// The kind of failure.
    pub class: FailureClass,
    /// What went wrong, with secrets masked.
    pub message: String,
    /// Whether another attempt could end otherwise. Only these failures are retried.
    pub transient: bool,
    /// The process's exit code, or [`EXCEPTION_EXIT_CODE`] when `stage` is set.
    pub exit_code: Option<i32>,
    /// Where on the host an error or a panic happened, if one did.
    pub stage: Option<Stage>,
}

/// The kinds of failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureClass {
    /// The provider refused the credentials.
    Authentication,
    /// The provider asked for fewer requests.
    RateLimit,
    /// The provider failed, refused the request or could not be reached.
    Provider,
    /// The attempt ran, or was silent, for too long.
    Timeout,
    /// The process was killed for exceeding its memory limit.
    OutOfMemory,
    /// The agent's answer was missing, did not parse, or was rejected, even after repair.
    BadOutput,
    /// The engine, the cluster, an MCP server or the host failed.
    Infrastructure,
    /// A disk has no room left.
    DiskFull,
    /// The agent ended without finishing, for a reason of its own.
    Agent,
    /// A command exited with a code other than zero.
    Exit,
    /// A secret file was missing or empty, or the node's changes hold a secret.
    Secret,
    /// The changes of several parents could not be merged.
    Conflict,
    /// A token or cost budget ran out.
    Budget,
    /// A stated limit was reached: rounds, turns, items or bytes.
    Limit,
    /// A hook refused the invocation.
    Vetoed,
    /// The run was cancelled.
    Cancelled,
    /// Code on the host returned an error or panicked.
    Exception,
}

/// The part of the host in which an error or a panic happened.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Rendering instructions and building the invocation.
    Preparation,
    /// Running the container, the process or the `async` block.
    Runner,
    /// Evaluating the graph: inputs, conditions, items and results.
    Scheduler,
}

impl NodeFailure {
    /// A failure that is transient if its class usually is.
    pub fn new(class: FailureClass, message: impl fmt::Display) -> Self {
        use FailureClass::*;
        Self {
            class,
            message: message.to_string(),
            transient: matches!(
                class,
                RateLimit | Provider | Timeout | Infrastructure | Exit
            ),
            exit_code: None,
            stage: None,
        }
    }

    /// An error of the machinery, with its causes. A full disk gets its own class.
    pub fn infrastructure(doing: impl fmt::Display, error: &(dyn Error + 'static)) -> Self {
        let is_full = |cause: &(dyn Error + 'static)| {
            use io::ErrorKind::{QuotaExceeded, StorageFull};
            matches!(
                cause.downcast_ref().map(io::Error::kind),
                Some(StorageFull | QuotaExceeded)
            )
        };
        let class = if causes(error).any(is_full) {
            FailureClass::DiskFull
        } else {
            FailureClass::Infrastructure
        };
        Self::new(class, format_args!("{doing}: {}", describe(error)))
    }

    /// Overrides whether the failure is worth another attempt.
    #[must_use]
    pub fn transient(mut self, transient: bool) -> Self {
        self.transient = transient;
        self
    }

    /// Marks the failure as an exception on the host, unless it already is one.
    pub(crate) fn at(mut self, stage: Stage) -> Self {
        self.stage.get_or_insert(stage);
        self.exit_code = Some(EXCEPTION_EXIT_CODE);
        self
    }

    /// Like [`at`](Self::at), unless the failure is about the node's own work.
    pub(crate) fn if_host_fault(self, stage: Stage) -> Self {
        use FailureClass::{DiskFull, Exception, Infrastructure};
        if matches!(self.class, Infrastructure | DiskFull | Exception) {
            self.at(stage)
        } else {
            self
        }
    }

    /// An error from users' own code.
    pub(crate) fn exception(stage: Stage, error: &(dyn Error + 'static)) -> Self {
        Self::new(FailureClass::Exception, describe(error)).at(stage)
    }

    /// A caught panic.
    pub(crate) fn panic(stage: Stage, payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text
            .or(payload.downcast_ref::<&str>().copied())
            .unwrap_or("no message");
        Self::new(FailureClass::Exception, format_args!("{PANICKED}{text}")).at(stage)
    }

    pub(crate) fn is_panic(&self) -> bool {
        self.class == FailureClass::Exception && self.message.starts_with(PANICKED)
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// An error and its causes on one line. Some errors quote their cause, which is then not repeated.
fn describe(error: &(dyn Error + 'static)) -> String {
    causes(error)
        .skip(1)
        .map(ToString::to_string)
        .fold(error.to_string(), |text, cause| {
            if text.contains(&cause) {
                text
            } else {
                format!("{text}: {cause}")
            }
        })
}

impl fmt::Display for FailureClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Authentication => "authentication",
            Self::RateLimit => "rate limit",
            Self::Provider => "provider",
            Self::Timeout => "timeout",
            Self::OutOfMemory => "out of memory",
            Self::BadOutput => "bad output",
            Self::Infrastructure => "infrastructure",
            Self::DiskFull => "disk full",
            Self::Agent => "agent",
            Self::Exit => "exit",
            Self::Secret => "secret",
            Self::Conflict => "conflict",
            Self::Budget => "budget",
            Self::Limit => "limit",
            Self::Vetoed => "vetoed",
            Self::Cancelled => "cancelled",
            Self::Exception => "exception",
        })
    }
}
