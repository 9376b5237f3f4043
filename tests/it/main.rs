//! Tests that need no engine.

mod budgets;
mod builder;
mod bundle;
mod cli;
mod compile_errors;
mod control;
mod faults;
mod hooks;
mod language;
mod local;
mod profiles;
mod random_graphs;
mod resume;
mod resume_edges;
mod stores;
mod survival;
mod viewer;
mod workspaces;
