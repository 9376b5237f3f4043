//! The Docker target.

mod check;
mod config;
mod container;
mod engine;
mod namespace;
mod provision;
mod runner;
mod sandbox;
mod settings;

pub(crate) use engine::Engine;
pub use runner::DockerRunner;
pub use settings::{Docker, Mount, Network};
