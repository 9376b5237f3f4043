//! Typed workflows of coding agents.
