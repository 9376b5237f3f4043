//! What the integration tests share.

pub mod conformance;
mod own_engine;

pub use own_engine::OwnEngine;
