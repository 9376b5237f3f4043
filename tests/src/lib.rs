//! What the integration tests share.

pub mod conformance;
mod own_engine;
pub mod roles;

pub use own_engine::OwnEngine;
