//! Tests that need no engine.

mod local;
