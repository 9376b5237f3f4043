//! Typed roles: what an agent is asked, and what it must return.

mod artifact;
mod bundle;

pub use artifact::{Artifact, ArtifactContract, ArtifactFile};
pub use bundle::{BundleError, InstructionBundle};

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
