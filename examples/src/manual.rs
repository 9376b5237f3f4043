//! Compiles and runs the Rust in the manual, with no more dependencies than a user would have.

#[doc = include_str!("../../docs/actors.md")]
mod actors {}

#[doc = include_str!("../../docs/language.md")]
mod language {}
