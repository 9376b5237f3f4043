//! Tools for testing a graph without a provider.

mod model;
mod stand_ins;

pub use model::{ModelRequest, Script, ScriptedModel, Step};
pub use stand_ins::StandIns;
