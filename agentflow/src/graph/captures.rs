//! What a closure captures, as far as a resumed run can tell.

use serde::Serialize;

use super::identity::identity;
use crate::Digest;

/// The values that the closure of a task or a fan-out captures. `graph!` fills this in.
///
/// ```
/// use agentflow::{NodeBuilder, graph::Captures};
///
/// let limit = 3;
/// let node = NodeBuilder::task("double", (), move |()| async move { Ok(limit * 2) })
///     .captures(Captures::new().value("limit", &limit));
/// ```
#[derive(Debug, Clone)]
pub struct Captures(pub(crate) Result<Digest, &'static str>);

impl Captures {
    /// Nothing is captured.
    pub fn new() -> Self {
        Self(Ok(Digest::of("")))
    }

    /// Adds a value. The node runs again when it changes.
    #[must_use]
    pub fn value(self, name: &'static str, value: &(impl Serialize + ?Sized)) -> Self {
        Self(
            self.0
                .and_then(|rest| identity(&(rest, name, value)).map_err(|_| name)),
        )
    }

    /// Adds a value that can't be compared. Without a `version`, the node then always runs again.
    #[must_use]
    pub fn opaque(self, name: &'static str) -> Self {
        Self(self.0.and(Err(name)))
    }

    /// All that the type of a closure tells: whether it captures anything.
    pub(super) fn of_closure<F>() -> Self {
        if size_of::<F>() == 0 {
            Self::new()
        } else {
            Self::new().opaque("undeclared values")
        }
    }
}

impl Default for Captures {
    fn default() -> Self {
        Self::new()
    }
}
