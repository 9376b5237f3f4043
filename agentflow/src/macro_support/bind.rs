//! Binds the value of a `let`, which may be an actor, a command or a graph.
//!
//! The value's type has a kind, and the kind says which profiles and targets suit it.

use std::marker::PhantomData;

use super::place::{Place, ProfileFor, TargetFor};
use crate::{
    ActorNode, Command, CommandOutput, Graph, NodeBuilder,
    graph::{Data, Inputs},
    profile::{AnyBackend, Satisfies},
};

/// Makes a node of a value that is known while the graph is built.
pub fn bind<N: Node<Kind = K, Output = O>, K, O>(
    id: &str,
    profile: impl ProfileFor<K>,
    target: impl TargetFor<K>,
    node: N,
) -> NodeBuilder<O> {
    node.bind(id, Place::new(profile, target))
}

/// Makes a node of a value that is made from the outputs of other nodes.
pub fn bind_with<N: Node<Kind = K, Output = O>, K: TakesInputs, O, I: Inputs>(
    id: &str,
    profile: impl ProfileFor<K>,
    target: impl TargetFor<K>,
    inputs: I,
    node: impl Fn(I::Borrowed<'_>) -> N + Send + Sync + 'static,
) -> NodeBuilder<O> {
    N::bind_with(id, Place::new(profile, target), inputs, node)
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a node",
    label = "expected an actor, a `Command`, a graph, or an `async`, `for`, `if` or `loop`",
    note = "to compute a value, write `async {{ … }}`",
    note = "a struct needs `#[actor(…)]` to be an actor, and a graph with a parameter needs `.call(value)`"
)]
pub trait Node: Sized {
    type Kind;
    type Output;

    fn bind(self, id: &str, place: Place) -> NodeBuilder<Self::Output>;

    fn bind_with<I: Inputs>(
        _id: &str,
        _place: Place,
        _inputs: I,
        _node: impl Fn(I::Borrowed<'_>) -> Self + Send + Sync + 'static,
    ) -> NodeBuilder<Self::Output> {
        unreachable!("each kind that `TakesInputs` has a `bind_with` of its own")
    }
}

/// The kind of an actor that requires `R`.
pub struct Agent<R>(PhantomData<R>);

/// Stays unresolved for a type that is no actor, so that it is not also said to lack a profile.
pub trait Requiring {
    type Agent;
}

impl<R> Requiring for R {
    type Agent = Agent<R>;
}

/// The kind of a command.
pub enum Program {}
/// The kind of a graph.
pub enum Nested {}

#[diagnostic::do_not_recommend]
impl<A: ActorNode> Node for A
where
    AnyBackend: Satisfies<A::Requires>,
{
    type Kind = <A::Requires as Requiring>::Agent;
    type Output = A::Output;

    fn bind(self, id: &str, place: Place) -> NodeBuilder<A::Output> {
        ActorNode::bind(self, id, place.profile(), place.target())
    }

    fn bind_with<I: Inputs>(
        id: &str,
        place: Place,
        inputs: I,
        actor: impl Fn(I::Borrowed<'_>) -> Self + Send + Sync + 'static,
    ) -> NodeBuilder<A::Output> {
        <A as ActorNode>::bind_with(id, place.profile(), place.target(), inputs, actor)
    }
}

#[diagnostic::do_not_recommend]
impl Node for Command {
    type Kind = Program;
    type Output = CommandOutput;

    fn bind(self, id: &str, place: Place) -> NodeBuilder<CommandOutput> {
        Command::bind(self, id, place.target())
    }

    fn bind_with<I: Inputs>(
        id: &str,
        place: Place,
        inputs: I,
        command: impl Fn(I::Borrowed<'_>) -> Self + Send + Sync + 'static,
    ) -> NodeBuilder<CommandOutput> {
        Command::bind_with(id, place.target(), inputs, command)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Data> Node for Graph<T> {
    type Kind = Nested;
    type Output = T;

    fn bind(self, id: &str, _: Place) -> NodeBuilder<T> {
        Graph::bind(&self, id)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Data> Node for &Graph<T> {
    type Kind = Nested;
    type Output = T;

    fn bind(self, id: &str, _: Place) -> NodeBuilder<T> {
        Graph::bind(self, id)
    }
}

#[diagnostic::on_unimplemented(
    message = "a graph cannot be built from the output of a node",
    label = "its nodes must be known before the run starts",
    note = "give it a parameter, as in `graph!(\"name\", |path: String| {{ … }})`, and write `name.call(value)`"
)]
pub trait TakesInputs {}

#[diagnostic::do_not_recommend]
impl<R> TakesInputs for Agent<R> {}
#[diagnostic::do_not_recommend]
impl TakesInputs for Program {}
