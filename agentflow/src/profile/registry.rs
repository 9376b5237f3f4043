//! Capabilities by backend name, for the built-in backends and registered ones.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{LazyLock, PoisonError, RwLock},
};

use super::{Capability, capability::BUILT_IN};
use crate::{BackendName, Problem, problem::did_you_mean};

/// What each backend can do: the four built-in ones, and those that this process has added with
/// [`register_backend_capabilities`].
///
/// ```
/// use agentflow::profile::{BACKEND_CAPABILITIES, Capability};
///
/// let pi = BACKEND_CAPABILITIES.get("pi").unwrap();
/// assert!(pi.contains(&Capability::Extensions) && !pi.contains(&Capability::Mcp));
/// ```
pub static BACKEND_CAPABILITIES: BackendCapabilities = BackendCapabilities(LazyLock::new(|| {
    let column = |name: &&str| {
        let all = Capability::ALL.iter().copied();
        let has = all.filter(|capability| capability.built_in().contains(name));
        (name.to_string(), has.collect())
    };
    RwLock::new(BUILT_IN.iter().map(column).collect())
}));

/// The type of [`BACKEND_CAPABILITIES`].
#[derive(Debug)]
pub struct BackendCapabilities(LazyLock<RwLock<BTreeMap<String, BTreeSet<Capability>>>>);

impl BackendCapabilities {
    /// The capabilities of the backend with this name.
    pub fn get(&self, backend: impl AsRef<str>) -> Option<BTreeSet<Capability>> {
        let table = self.0.read().unwrap_or_else(PoisonError::into_inner);
        table.get(backend.as_ref()).cloned()
    }

    /// The name of every backend, in alphabetical order.
    pub fn backends(&self) -> Vec<String> {
        let table = self.0.read().unwrap_or_else(PoisonError::into_inner);
        table.keys().cloned().collect()
    }

    pub(super) fn require(&self, backend: &BackendName) -> Result<BTreeSet<Capability>, Problem> {
        self.get(backend).ok_or_else(|| {
            let known = self.backends();
            let next_step = did_you_mean(backend.as_str(), &known).unwrap_or_else(|| {
                let known = known.join(", ");
                format!("use one of {known}, or call `register_backend_capabilities` first")
            });
            let reason = format!("no backend is named `{backend}`; {next_step}");
            Problem::new("agent", reason)
        })
    }
}

/// Declares what a custom backend can do, under a name that is not taken.
///
/// Its adapter goes in an [`AdapterRegistry`](crate::backend::AdapterRegistry) under the same name.
///
/// ```
/// use agentflow::profile::{AgentProfile, Capability, register_backend_capabilities};
///
/// register_backend_capabilities("in-house", [Capability::ReadWrite])?;
/// assert!(AgentProfile::builder_for("default", "in-house").build().is_ok());
/// assert!(AgentProfile::builder_for("default", "in-house").max_turns(3).build().is_err());
/// # Ok::<(), agentflow::Problem>(())
/// ```
pub fn register_backend_capabilities(
    name: &str,
    capabilities: impl IntoIterator<Item = Capability>,
) -> Result<(), Problem> {
    BackendName::new(name).map_err(|error| Problem::new("agent", error))?;
    let capabilities = capabilities.into_iter().collect();
    let table = &BACKEND_CAPABILITIES.0;
    let mut table = table.write().unwrap_or_else(PoisonError::into_inner);
    if table.contains_key(name) {
        let reason = format!("a backend named `{name}` is already registered; choose another name");
        return Err(Problem::new("agent", reason));
    }
    table.insert(name.into(), capabilities);
    Ok(())
}
