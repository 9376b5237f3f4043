//! The Kubernetes target. Its settings are plain data; only the runner needs the feature.

mod check;
#[cfg(feature = "kubernetes")]
mod runner;
mod settings;

#[cfg(feature = "kubernetes")]
pub(super) use runner::KubernetesRunner;
pub use settings::{Kubernetes, TaintEffect, Toleration};
