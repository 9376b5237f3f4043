//! Example programs for agentflow.

pub mod chat;
pub mod setup;
