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
mod manual;
mod ownership;
mod profiles;
mod random_graphs;
mod resume;
mod resume_edges;
mod secrets;
mod stores;
mod survival;
mod viewer;
mod workspaces;
