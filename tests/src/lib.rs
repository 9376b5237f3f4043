//! What the integration tests share.

mod browser;
pub mod conformance;
mod diary;
mod own_engine;
pub mod roles;
pub mod sample;
mod shell_agent;
pub mod subject;
mod terminal;

pub use browser::{Browser, serve_viewer};
pub use diary::{Diary, eventually};
pub use own_engine::OwnEngine;
pub use shell_agent::Shell;
pub use terminal::{Printed, Project};
