//! Typed roles: what an agent is asked, and what it must return.

mod artifact;
mod binding;
mod bundle;

use std::sync::{Arc, OnceLock};

pub use artifact::{Artifact, ArtifactContract, ArtifactFile};
pub use binding::{ActorSpec, Binding};
pub use bundle::{BundleError, InstructionBundle};
use schemars::{JsonSchema, Schema, schema_for};
use serde::Serialize;

use crate::{
    AgentProfile, NameError, NodeBuilder,
    graph::{
        Data, Inputs,
        template::{ActorWork, Expr, Work, guarded},
        value::Value,
    },
    profile::{Capability, Requirements, Satisfies},
    target::Target,
    trace::{NodeFailure, Stage},
};

/// Renders an actor's instructions from its input.
///
/// Keep this pure: a resumed run compares the bundle's identity to decide what to reuse.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no instructions",
    label = "this actor does not say what the agent should do",
    note = "add `instructions = \"…\"` to `#[actor(…)]`, or write `impl Instructions for {Self}`"
)]
pub trait Instructions {
    /// The prompt and the resources that go with it.
    fn instructions(&self) -> InstructionBundle;
}

/// What an agent can be asked for: any type that derives `Serialize`, `Deserialize` and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be an actor's output",
    label = "the agent is sent this type's schema, and its answer is parsed and stored",
    note = "put `#[derive(Serialize, Deserialize, JsonSchema)]` on `{Self}`"
)]
pub trait Answer {
    /// The JSON Schema that the answer must satisfy.
    fn schema() -> Schema;
}

#[diagnostic::do_not_recommend]
impl<T: Data + JsonSchema> Answer for T {
    fn schema() -> Schema {
        schema_for!(T)
    }
}

/// A role for an agent. The value is the input; `#[actor]` implements this trait.
pub trait ActorNode: Instructions + Sized + 'static {
    /// A stable name for the role, such as `example.writer`.
    const ID: &'static str;
    /// Changing it makes a resumed run do this actor's work again.
    const VERSION: &'static str;

    /// What the actor is given.
    type Input: Serialize + JsonSchema;
    /// What the agent must answer. `String` is its final text.
    type Output: Data + Answer;
    /// What it requires of a backend, as a list such as `(cap::Mcp, (cap::ReadWrite, ()))`.
    type Requires: Requirements;

    /// The input.
    fn input(&self) -> &Self::Input;

    /// [`Requires`](Self::Requires) as values.
    fn requirements() -> Vec<Capability> {
        Self::Requires::capabilities()
    }

    /// The files that the agent is expected to write.
    fn output_artifacts(&self) -> Result<Vec<ArtifactContract>, NameError> {
        Ok(Vec::new())
    }

    /// Makes this actor a node that runs on `profile` in `target`.
    fn bind<B: Satisfies<Self::Requires>>(
        self,
        id: impl Into<String>,
        profile: &AgentProfile<B>,
        target: impl Into<Target>,
    ) -> NodeBuilder<Self::Output> {
        let binding = binding_of(&self);
        node::<Self>(
            id.into(),
            profile.erase(),
            target.into(),
            Expr::new(Vec::new(), move |_| binding.clone()),
        )
    }

    /// Makes a node whose actor is made from the outputs of other nodes. `actor` must be pure.
    fn bind_with<B: Satisfies<Self::Requires>, I: Inputs>(
        id: impl Into<String>,
        profile: &AgentProfile<B>,
        target: impl Into<Target>,
        inputs: I,
        actor: impl Fn(I::Borrowed<'_>) -> Self + Send + Sync + 'static,
    ) -> NodeBuilder<Self::Output> {
        let binding = Expr::borrowed(inputs, move |inputs| binding_of(&actor(inputs))).memoized();
        node::<Self>(id.into(), profile.erase(), target.into(), binding)
    }
}

fn binding_of(actor: &impl ActorNode) -> Result<Arc<Binding>, NodeFailure> {
    guarded(Stage::Preparation, || Binding::of(actor)).map(Arc::new)
}

fn node<A: ActorNode>(
    id: String,
    profile: AgentProfile,
    target: Target,
    binding: Expr<Arc<Binding>>,
) -> NodeBuilder<A::Output> {
    let work = ActorWork {
        actor: Arc::new(ActorSpec::of::<A>()),
        profile,
        target: Arc::new(target),
        binding,
        parse: Value::parse::<A::Output>,
        validator: OnceLock::new(),
    };
    NodeBuilder::new(id, Work::Actor(Arc::new(work)))
}
