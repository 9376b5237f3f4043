//! Tests that need no engine.

mod compile_errors;
mod language;
mod local;
mod profiles;
//! Tests that need no container engine.

mod builder;
mod bundle;
mod control;
mod faults;
mod hooks;
mod local;
mod profiles;
mod random_graphs;
mod resume;
mod survival;
