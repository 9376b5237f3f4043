//! Example programs for agentflow.

pub mod chat;
#[cfg(doctest)]
mod manual;
pub mod setup;
