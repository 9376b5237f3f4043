//! Tests that run under `scripts/testbed`.

mod agents;
mod cli;
mod docker;
mod repair;
mod survival;
mod viewer;
mod workspaces;
