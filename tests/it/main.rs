//! Tests that need no engine.

mod local;
mod profiles;
