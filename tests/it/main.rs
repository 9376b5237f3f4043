//! Tests that need no engine.

mod compile_errors;
mod language;
mod local;
mod profiles;
