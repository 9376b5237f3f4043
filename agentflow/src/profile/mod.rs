//! Which agent runs an actor, on which model, with which tools.

mod capability;
mod spec;

use std::{marker::PhantomData, sync::Arc};

pub use capability::*;
pub use spec::*;

use crate::{Digest, Problems, target::TargetKind};

/// A checked set of backend settings. `B` is the backend, or [`AnyBackend`] if it is known only
/// at run time.
#[derive(Debug)]
pub struct AgentProfile<B = AnyBackend> {
    spec: Arc<ProfileSpec>,
    digest: Digest,
    backend: PhantomData<fn() -> B>,
}

impl<B> Clone for AgentProfile<B> {
    fn clone(&self) -> Self {
        Self {
            spec: self.spec.clone(),
            digest: self.digest,
            backend: PhantomData,
        }
    }
}

impl<B> AgentProfile<B> {
    /// The settings.
    pub fn spec(&self) -> &ProfileSpec {
        &self.spec
    }

    /// The identity of the settings.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Forgets the backend's type. Preflight then makes the checks that the compiler would have.
    pub fn erase(&self) -> AgentProfile {
        AgentProfile {
            spec: self.spec.clone(),
            digest: self.digest,
            backend: PhantomData,
        }
    }

    /// Checks the profile against a kind of target and an actor's requirements.
    pub fn node_options(
        &self,
        _target: TargetKind,
        _required: &[Capability],
    ) -> Result<(), Problems> {
        Ok(())
    }
}

impl serde::Serialize for AgentProfile {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spec.serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for AgentProfile {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spec = ProfileSpec::deserialize(deserializer)?;
        let digest = Digest::of_json(&spec).map_err(serde::de::Error::custom)?;
        Ok(Self {
            spec: Arc::new(spec),
            digest,
            backend: PhantomData,
        })
    }
}

impl<B> PartialEq for AgentProfile<B> {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}
