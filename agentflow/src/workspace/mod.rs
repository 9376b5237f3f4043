//! The files that nodes work on.
//!
//! A workspace is a value that flows along a graph's edges. A run starts from a snapshot of the
//! [`Workspace`]'s directory. Each attempt works in a private copy, and what it changed becomes a
//! new snapshot, from which its dependents start. The user's directory is written only by `apply`.

mod apply;
mod cache;
mod checkout;
mod copies;
mod copy;
mod description;
mod diff;
mod dir;
mod error;
mod git;
mod ledger;
mod lock;
mod merge;
mod objects;
mod rules;
mod scan;
mod snapshots;
mod spares;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use checkout::Checkout;
pub(crate) use copies::Copies;
pub use description::Workspace;
pub use diff::{ChangeKind, ChangedFile, Diff};
pub(crate) use dir::{discard, resolve};
pub use error::WorkspaceError;
#[cfg(feature = "kubernetes")]
pub(crate) use scan::LARGEST_FILE;
pub use snapshots::SnapshotId;
pub(crate) use snapshots::Snapshots;

use crate::locked;

type Result<T, E = WorkspaceError> = std::result::Result<T, E>;
