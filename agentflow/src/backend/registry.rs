//! Adapters by name.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::{Adapter, claude::Claude, codex::Codex, pi::Pi, terminus::Terminus};
use crate::{
    BackendName, Problem,
    profile::{self, Backend},
};

/// The adapters that an orchestrator can run. The default holds the four built-in ones.
#[derive(Clone)]
pub struct AdapterRegistry {
    adapters: BTreeMap<BackendName, Arc<dyn Adapter>>,
}

impl Default for AdapterRegistry {
    fn default() -> Self {
        let built_in: [(&str, Arc<dyn Adapter>); 4] = [
            (profile::Codex::NAME, Arc::new(Codex)),
            (profile::Claude::NAME, Arc::new(Claude)),
            (profile::Pi::NAME, Arc::new(Pi)),
            (profile::Terminus::NAME, Arc::new(Terminus)),
        ];
        let named = |(name, adapter)| (BackendName::new(name).expect("a plain word"), adapter);
        Self {
            adapters: built_in.map(named).into(),
        }
    }
}

impl fmt::Debug for AdapterRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.adapters.keys()).finish()
    }
}

impl AdapterRegistry {
    /// Adds an adapter under a name that is not taken.
    pub fn register(&mut self, name: &str, adapter: impl Adapter) -> Result<(), Problem> {
        let name = BackendName::new(name).map_err(|error| Problem::new("agent", error))?;
        if self.adapters.contains_key(&name) {
            return Err(Problem::new(
                "agent",
                format_args!("an adapter named `{name}` is already registered"),
            ));
        }
        self.adapters.insert(name, Arc::new(adapter));
        Ok(())
    }

    /// The adapter with this name.
    pub fn get(&self, name: &BackendName) -> Result<&Arc<dyn Adapter>, Problem> {
        self.adapters.get(name).ok_or_else(|| {
            Problem::new(
                "agent",
                format_args!(
                    "no adapter is named `{name}`; add it with `AdapterRegistry::register`"
                ),
            )
        })
    }
}
