//! What the integration tests share.

mod own_engine;

pub use own_engine::OwnEngine;
