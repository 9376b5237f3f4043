//! Tests that run under `scripts/testbed`.

mod docker;
mod survival;
mod repair;
