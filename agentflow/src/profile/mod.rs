//! Which agent runs an actor, on which model, with which tools.
//!
//! A built profile carries its backend in its type, so a setting that the backend can't honour
//! doesn't compile. A loaded one gets the same verdicts, from the same table, as [`Problems`].
//!
//! ```
//! use agentflow::profile::{AgentProfile, Codex, McpServer, SecretRef};
//!
//! let codex = AgentProfile::builder("review", Codex)
//!     .model("example-model")
//!     .read_only()
//!     .secret_env("OPENAI_API_KEY", SecretRef::new("/run/secrets/provider"))
//!     .mcp(McpServer::stdio("files", "mcp-files").arg("/workspace"))
//!     .build()?;
//! # Ok::<(), agentflow::Problems>(())
//! ```

mod builder;
mod capability;
mod check;
mod credentials;
mod endpoint;
mod extension;
mod file;
mod imports;
mod options;
mod registry;
mod skill;
mod spec;
mod table;
mod tree;

use std::{
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
    sync::Arc,
};

pub use builder::ProfileBuilder;
pub use capability::{
    AnyBackend, Backend, Capability, Claude, Codex, Pi, Requirements, Satisfies, Terminus, cap,
    supports,
};
pub use endpoint::{Http, McpBuilder, ProviderBuilder, Stdio};
pub use file::ProfileFile;
pub use options::NodeOptions;
pub use registry::{BACKEND_CAPABILITIES, BackendCapabilities, register_backend_capabilities};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use spec::*;

use crate::{Digest, Problem, Problems};

/// A checked set of backend settings. `B` is the backend, or [`AnyBackend`] if it is known only
/// at run time.
///
/// Cloning is cheap. Two profiles are equal if their [digests](Self::digest) are.
pub struct AgentProfile<B = AnyBackend> {
    spec: Arc<ProfileSpec>,
    digest: Digest,
    backend: PhantomData<fn() -> B>,
}

impl<B> AgentProfile<B> {
    /// The only way to make a profile, so none escapes the checks.
    fn checked(spec: ProfileSpec, mut problems: Vec<Problem>) -> Result<Self, Problems> {
        problems.extend(check::settings(&spec));
        Problems::check(problems)?;
        let digest = Digest::of_json(&spec.without_host_paths())
            .map_err(|error| Problem::new("profile", error))?;
        Ok(Self {
            spec: Arc::new(spec),
            digest,
            backend: PhantomData,
        })
    }

    /// The settings.
    pub fn spec(&self) -> &ProfileSpec {
        &self.spec
    }

    /// The identity of the settings. It covers the contents of skills and extensions, and not
    /// where they were read from.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Forgets the backend's type. Preflight then makes the checks that the compiler would have.
    pub fn erase(&self) -> AgentProfile {
        self.retyped()
    }

    fn retyped<T>(&self) -> AgentProfile<T> {
        AgentProfile {
            spec: self.spec.clone(),
            digest: self.digest,
            backend: PhantomData,
        }
    }
}

impl<B> Clone for AgentProfile<B> {
    fn clone(&self) -> Self {
        self.retyped()
    }
}

impl<B> fmt::Debug for AgentProfile<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentProfile")
            .field("name", &self.spec.name)
            .field("agent", &self.spec.agent)
            .field("digest", &self.digest)
            .finish_non_exhaustive()
    }
}

impl<A, B> PartialEq<AgentProfile<A>> for AgentProfile<B> {
    fn eq(&self, other: &AgentProfile<A>) -> bool {
        self.digest == other.digest
    }
}

impl<B> Eq for AgentProfile<B> {}

impl<B> Hash for AgentProfile<B> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl<B> Serialize for AgentProfile<B> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spec.serialize(serializer)
    }
}

/// The settings are checked again. The backend need not be registered, so that any program can
/// read a record that names a custom one; [`AgentProfile::node_options`] refuses to run it.
impl<'de> Deserialize<'de> for AgentProfile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spec = ProfileSpec::deserialize(deserializer)?;
        let problems = match BACKEND_CAPABILITIES.get(&spec.agent) {
            Some(_) => options::unsupported(&spec, []),
            None => Vec::new(),
        };
        Self::checked(spec, problems).map_err(serde::de::Error::custom)
    }
}
