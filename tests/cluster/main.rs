//! Tests on a real Kubernetes cluster. `scripts/test kubernetes` runs them.
//!
//! The runner has only the role of `deploy/rbac.yaml`, in a namespace that enforces the
//! "restricted" Pod Security level.

mod cluster;
mod faults;
mod files;
mod graphs;
mod pods;

mod conformance {
    use agentflow_tests::{container_conformance, runner_conformance};

    use crate::cluster::Cluster;

    runner_conformance!(Cluster::shared().await);
    container_conformance!(Cluster::shared().await);
}
