//! The Kubernetes target.

/// The Kubernetes target.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Kubernetes {}
