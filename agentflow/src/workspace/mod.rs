//! Snapshots, copies and merges of the files that nodes work on.

/// The directory that a graph's nodes start from.
#[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Workspace {}
