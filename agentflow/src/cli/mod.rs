//! The standard front for your own program, and the `agentflow` command.
//!
//! [`run`] gives a binary `--plan`, `--run NAME`, `--json`, live progress and exit codes:
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! use agentflow::prelude::*;
//!
//! #[tokio::main]
//! async fn main() -> Result<ExitCode, BoxError> {
//!     let graph = graph!("answer", {
//!         let answer = async { 42 };
//!         answer
//!     })?;
//!     Ok(agentflow::cli::run(&graph).await)
//! }
//! ```

mod command;
mod explain;
mod front;
mod text;
mod ui;
mod words;

use std::{io, process::ExitCode};

#[doc(hidden)]
pub use command::main;
pub use front::{Options, run};
pub use ui::Viewer;

use self::text::{Style, Text};
use crate::BoxError;

type Result<T, E = BoxError> = std::result::Result<T, E>;

/// How a program ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Success = 0,
    /// A node, a check or a command failed.
    Failed = 1,
    /// Nothing was started, because of the arguments or of preflight.
    Refused = 2,
    /// An error or a panic on the host.
    Exception = crate::trace::EXCEPTION_EXIT_CODE as isize,
    /// What a shell reports after Ctrl-C.
    Cancelled = 130,
}

impl Exit {
    fn success_if(holds: bool) -> Self {
        if holds { Self::Success } else { Self::Failed }
    }
}

/// Reports an error, unless it only says that the reader of a pipe has seen enough.
fn conclude(result: Result<Exit>) -> ExitCode {
    let exit = result.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return Exit::Success;
        }
        report(&error);
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

fn is_closed_pipe(error: &BoxError) -> bool {
    error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe)
}

fn report(error: &dyn std::fmt::Display) {
    let error = error.to_string();
    let (first, rest) = error.split_once('\n').unwrap_or((&error, ""));
    let mut text = Text::new();
    text.put(Style::Bad, "error: ")
        .line(Style::Plain, first)
        .block(0, Style::Plain, rest);
    text.eprint();
}
