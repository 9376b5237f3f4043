//! What the integration tests share.

pub mod conformance;
mod own_engine;
pub mod roles;

pub use own_engine::OwnEngine;
mod diary;
mod shell_agent;
pub use diary::{Diary, eventually};
pub use shell_agent::Shell;
