//! The Docker target.

mod check;
mod settings;

pub use settings::{Docker, Mount, Network};
