//! What a bound actor records.

use std::{any::TypeId, collections::HashSet};

use schemars::{Schema, schema_for};
use serde::{Deserialize, Serialize};

use super::{ActorNode, Answer, ArtifactContract, InstructionBundle};
use crate::{
    Digest,
    profile::Capability,
    trace::{FailureClass, NodeFailure, Stage},
};

/// What is true of an actor whatever its input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ActorSpec {
    /// See [`ActorNode::ID`].
    pub id: String,
    /// See [`ActorNode::VERSION`].
    pub version: String,
    /// The JSON Schema of its input.
    pub input_schema: Schema,
    /// The JSON Schema of its output.
    pub output_schema: Schema,
    /// Whether the output is the agent's final text, so that no schema is sent.
    pub plain_text: bool,
    /// What it requires of a backend.
    pub capabilities: Vec<Capability>,
}

impl ActorSpec {
    pub(super) fn of<A: ActorNode>() -> Self {
        Self {
            id: A::ID.into(),
            version: A::VERSION.into(),
            input_schema: schema_for!(A::Input),
            output_schema: A::Output::schema(),
            plain_text: TypeId::of::<A::Output>() == TypeId::of::<String>(),
            capabilities: A::requirements(),
        }
    }

    /// The schema that goes to the agent.
    pub(crate) fn answer_schema(&self) -> Option<&Schema> {
        (!self.plain_text).then_some(&self.output_schema)
    }
}

/// What an actor's input determines.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Binding {
    /// The input.
    pub input: serde_json::Value,
    /// The instructions.
    pub bundle: InstructionBundle,
    /// Their identity.
    pub bundle_digest: Digest,
    /// The files that the actor is expected to write.
    pub artifacts: Vec<ArtifactContract>,
}

impl Binding {
    pub(super) fn of(actor: &impl ActorNode) -> Result<Self, NodeFailure> {
        let input = serde_json::to_value(actor.input()).map_err(unprepared)?;
        Self::new(
            input,
            actor.instructions(),
            actor.output_artifacts().map_err(unprepared)?,
        )
    }

    fn new(
        input: serde_json::Value,
        bundle: InstructionBundle,
        artifacts: Vec<ArtifactContract>,
    ) -> Result<Self, NodeFailure> {
        let refuse = |reason: String| {
            Err(NodeFailure::new(FailureClass::Exception, reason).at(Stage::Preparation))
        };
        bundle.validate().map_err(unprepared)?;
        if bundle.text().trim().is_empty() {
            return refuse("the instructions are empty, so the agent would do nothing".into());
        }
        let mut names = HashSet::new();
        if let Some(contract) = artifacts
            .iter()
            .find(|contract| !names.insert(&contract.name))
        {
            return refuse(format!(
                "two artifacts are named `{}`; rename one",
                contract.name
            ));
        }
        Ok(Self {
            input,
            bundle_digest: bundle.digest(),
            bundle,
            artifacts,
        })
    }
}

fn unprepared(error: impl std::error::Error + 'static) -> NodeFailure {
    NodeFailure::exception(Stage::Preparation, &error)
}
