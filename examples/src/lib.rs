//! Example programs for agentflow.
