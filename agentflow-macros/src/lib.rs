//! The macros of agentflow.
