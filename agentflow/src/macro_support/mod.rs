//! What the expansions of `#[actor]` and `graph!` call. None of it is public API.
//!
//! The macros see no types. What depends on one is decided here, by traits whose error messages
//! speak of the user's code, and each function then hands over to the public builder.

mod bind;
mod capture;
mod control;
mod place;
mod probe;

pub use agentflow_macros::discard;
pub use bind::{bind, bind_with};
pub use capture::{CaptureList, capture, cloned};
pub use control::{branch, build, for_each, holds, items, task};
pub use place::{Missing, Own, target};
pub use probe::Probe;
pub use {schemars, serde};

use crate::{ArtifactContract, NameError};

/// What the function in `artifacts = some_fn` may return.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of artifact contracts",
    label = "return `Result<Vec<ArtifactContract>, NameError>` from this function"
)]
pub trait Contracts {
    fn into_contracts(self) -> Result<Vec<ArtifactContract>, NameError>;
}

#[diagnostic::do_not_recommend]
impl Contracts for Vec<ArtifactContract> {
    fn into_contracts(self) -> Result<Self, NameError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl Contracts for Result<Vec<ArtifactContract>, NameError> {
    fn into_contracts(self) -> Self {
        self
    }
}
