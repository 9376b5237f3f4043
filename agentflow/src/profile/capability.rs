//! The one table of what each backend can do.

use serde::{Deserialize, Serialize};

/// Something that a backend may be able to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    /// Tools that write.
    ReadWrite,
}

/// The backend of a profile that was loaded or erased.
#[derive(Debug, Clone, Copy)]
pub struct AnyBackend;

/// A list of capabilities as a type: `()` or `(marker, rest)`.
pub trait Requirements {
    /// The same list as values.
    fn capabilities() -> Vec<Capability>;
}

impl Requirements for () {
    fn capabilities() -> Vec<Capability> {
        Vec::new()
    }
}

/// A backend that has every capability in the list `R`.
pub trait Satisfies<R> {}

impl<B> Satisfies<()> for B {}
