//! Tests that run under `scripts/testbed`.

mod docker;
mod repair;
mod survival;
