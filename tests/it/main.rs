//! Tests that need no engine.

mod local;
//! Integration tests that need no engine.

mod profiles;
mod profiles;
