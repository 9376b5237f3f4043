//! Rust functions that take the place of processes, for tests.

use std::{collections::HashMap, path::Path, sync::Arc};

use serde_json::Value as Json;

use crate::{BoxError, graph::WorkSpec};

/// Takes an actor's input or a command, and the attempt's workspace. Returns the node's output.
pub(crate) type Substitute = Arc<dyn Fn(Json, &Path) -> Result<Json, BoxError> + Send + Sync>;

/// With these in place no agent runs: an actor that has none is refused in preflight.
#[derive(Clone, Default)]
pub(crate) struct Substitutes {
    /// By the actor's id.
    pub(crate) actors: HashMap<&'static str, Substitute>,
    pub(crate) commands: Option<Substitute>,
}

impl Substitutes {
    pub(super) fn covers(&self, work: &WorkSpec) -> bool {
        match work {
            WorkSpec::Actor { actor, .. } => self.actors.contains_key(actor.id.as_str()),
            WorkSpec::Command { .. } => self.commands.is_some(),
            _ => false,
        }
    }
}
