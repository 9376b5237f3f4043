//! Tools for testing a graph without a provider.

mod model;

pub use model::{ModelRequest, Script, ScriptedModel, Step};
