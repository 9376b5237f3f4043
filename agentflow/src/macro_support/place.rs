//! Which profiles and targets suit each kind of node.

use super::bind::{Agent, Nested, Program};
use crate::{AgentProfile, profile::Satisfies, target::Target};

/// In force where no `profile` or no `target` option is.
#[derive(Clone, Copy)]
pub struct Missing;

/// A profile or a target that is an option of the node itself, so that it must take effect.
pub struct Own<T>(pub T);

/// The profile and the target that are in force.
pub struct Place {
    profile: Option<AgentProfile>,
    target: Option<Target>,
}

impl Place {
    pub(super) fn new<K>(profile: impl ProfileFor<K>, target: impl TargetFor<K>) -> Self {
        Self {
            profile: profile.erased(),
            target: target.cloned(),
        }
    }

    pub(super) fn profile(&self) -> &AgentProfile {
        self.profile
            .as_ref()
            .expect("`ProfileFor` admits no actor without a profile")
    }

    pub(super) fn target(&self) -> &Target {
        self.target
            .as_ref()
            .expect("`TargetFor` admits no process without a target")
    }
}

pub trait ProfileFor<K> {
    fn erased(self) -> Option<AgentProfile>;
}

impl<K: NeedsNoProfile> ProfileFor<K> for Missing {
    fn erased(self) -> Option<AgentProfile> {
        None
    }
}

impl<K: Accepts<B>, B> ProfileFor<K> for &AgentProfile<B> {
    fn erased(self) -> Option<AgentProfile> {
        Some(self.erase())
    }
}

impl<K: Accepts<B> + UsesProfile, B> ProfileFor<K> for Own<&AgentProfile<B>> {
    fn erased(self) -> Option<AgentProfile> {
        Some(self.0.erase())
    }
}

pub trait TargetFor<K> {
    fn cloned(self) -> Option<Target>;
}

impl<K: NeedsNoTarget> TargetFor<K> for Missing {
    fn cloned(self) -> Option<Target> {
        None
    }
}

impl<K> TargetFor<K> for &Target {
    fn cloned(self) -> Option<Target> {
        Some(self.clone())
    }
}

impl<K: UsesTarget> TargetFor<K> for Own<&Target> {
    fn cloned(self) -> Option<Target> {
        Some(self.0.clone())
    }
}

/// A kind of node that asks nothing that the backend `B` lacks.
pub trait Accepts<B> {}

impl<R, B: Satisfies<R>> Accepts<B> for Agent<R> {}
impl<B> Accepts<B> for Program {}
impl<B> Accepts<B> for Nested {}

/// Declares a trait, what rustc says where it is missing, and the kinds that have it.
macro_rules! rule {
    ($name:ident for $($kind:ident $(<$parameter:ident>)?),+ else $message:literal, $label:literal) => {
        #[diagnostic::on_unimplemented(message = $message, label = $label)]
        pub trait $name {}
        $(
            #[diagnostic::do_not_recommend]
            impl $(<$parameter>)? $name for $kind $(<$parameter>)? {}
        )+
    };
}

rule!(NeedsNoProfile for Program, Nested
    else "this actor has no profile", "add `profile = &…` to the graph's options, or to `#[node(…)]`");
rule!(NeedsNoTarget for Nested
    else "this node has no target", "add `target = &…` to the graph's options, or to `#[node(…)]`");
rule!(UsesProfile for Agent<R>
    else "`profile` has no effect on a command or a graph", "remove it, or move it to an actor");
rule!(UsesTarget for Agent<R>, Program
    else "`target` has no effect on a graph, which brings its own", "move it to that graph's options");

/// The value of a `target` option.
pub fn target(target: &impl IntoTarget) -> Target {
    target.to_target()
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a target",
    label = "expected a `Docker`, a `Kubernetes` or a `Local`"
)]
pub trait IntoTarget {
    fn to_target(&self) -> Target;
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Into<Target>> IntoTarget for T {
    fn to_target(&self) -> Target {
        self.into()
    }
}
