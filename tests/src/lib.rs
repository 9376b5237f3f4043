//! What the integration tests share.

mod browser;
pub mod conformance;
mod own_engine;
pub mod roles;

mod diary;
mod shell_agent;
pub mod subject;

pub use browser::{Browser, serve_viewer};
pub use diary::{Diary, eventually};
pub use own_engine::OwnEngine;
pub use shell_agent::Shell;
mod terminal;
pub use terminal::{Printed, Project};
