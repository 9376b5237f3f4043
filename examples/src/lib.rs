//! Example programs for agentflow.
pub mod setup;
