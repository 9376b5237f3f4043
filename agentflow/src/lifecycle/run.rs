//! What running a graph returns.

use std::{fmt, marker::PhantomData, ops::Deref};

use crate::{
    NameError, Problems,
    graph::{Data, template::guarded, value::Value},
    store::{RunFailure, StoreError, StoredRun},
    trace::Stage,
};

/// A run that has ended, whether or not it succeeded. It derefs to its [`StoredRun`], which has
/// each node's record, logs, artifacts and changes.
pub struct Run<T> {
    stored: StoredRun,
    output: Result<Value, RunFailure>,
    value: PhantomData<fn() -> T>,
}

impl<T: Data> Run<T> {
    pub(super) fn new(stored: StoredRun, output: Result<Value, RunFailure>) -> Self {
        Self {
            stored,
            output,
            value: PhantomData,
        }
    }

    /// The graph's output, or why there is none.
    pub fn output(&self) -> Result<T, RunFailure> {
        let value = self.output.clone()?;
        Ok(guarded(Stage::Scheduler, || value.owned())?)
    }
}

impl<T> Deref for Run<T> {
    type Target = StoredRun;

    fn deref(&self) -> &StoredRun {
        &self.stored
    }
}

impl<T> fmt::Debug for Run<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Run").field(self.record()).finish()
    }
}

/// Why a run did not start, or could not be stored. A node's failure is not one of these: the
/// [`Run`] reports that.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The run's name is malformed.
    #[error(transparent)]
    Name(#[from] NameError),
    /// The graph, a profile or a target has problems. No node was started.
    #[error("preflight failed: {0}")]
    Preflight(Problems),
    /// The run was cancelled while its targets were being made ready. No node was started.
    #[error("the run was cancelled before it started")]
    Cancelled,
    /// The store refused the run, or could not record it.
    #[error(transparent)]
    Store(#[from] StoreError),
}

// `fn main() -> Result<…>` prints its error with `Debug`.
impl fmt::Debug for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
