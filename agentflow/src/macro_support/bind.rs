//! Binds the value of a `let`, which may be an actor, a command or a graph.

use crate::{
    ActorNode, AgentProfile, Command, CommandOutput, Graph, NodeBuilder,
    graph::{Data, Inputs},
    profile::Satisfies,
    target::Target,
};

/// In force where no `profile` option is.
#[derive(Clone, Copy)]
pub struct NoProfile;

/// In force where no `target` option is.
pub struct NoTarget;

/// A profile or a target that is an option of the node itself, so that it must take effect.
pub struct Own<T>(pub T);

/// The value of a `target` option.
pub fn target(target: &impl IntoTarget) -> Target {
    target.to_target()
}

/// Makes a node of a value that is known while the graph is built.
pub fn bind<N, K, O, P, T>(id: &str, profile: P, target: T, node: N) -> NodeBuilder<O>
where
    N: Node<Kind = K, Output = O>,
    K: Bind<N, O, P, T>,
{
    K::bind(id, profile, target, node)
}

/// Makes a node of a value that is made from the outputs of other nodes.
pub fn bind_with<N, K, O, P, T, I: Inputs>(
    id: &str,
    profile: P,
    target: T,
    inputs: I,
    node: impl Fn(I::Borrowed<'_>) -> N + Send + Sync + 'static,
) -> NodeBuilder<O>
where
    N: Node<Kind = K, Output = O>,
    K: BindWith<N, O, P, T>,
{
    K::bind_with(id, profile, target, inputs, node)
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a node",
    label = "each `let` in a graph is an actor, a `Command`, a graph, or an `async`, `for`, `if` or `loop`",
    note = "to compute a value, write `async {{ … }}`; to make a struct an actor, put `#[actor(…)]` on it"
)]
pub trait Node {
    /// Chooses the impl of [`Bind`], apart from the bounds that have messages of their own.
    type Kind;
    type Output;
}

pub enum ActorKind {}
pub enum CommandKind {}
pub enum GraphKind {}

#[diagnostic::do_not_recommend]
impl<A: ActorNode> Node for A {
    type Kind = ActorKind;
    type Output = A::Output;
}

#[diagnostic::do_not_recommend]
impl Node for Command {
    type Kind = CommandKind;
    type Output = CommandOutput;
}

#[diagnostic::do_not_recommend]
impl<T, In> Node for Graph<T, In> {
    type Kind = GraphKind;
    type Output = T;
}

#[diagnostic::do_not_recommend]
impl<T, In> Node for &Graph<T, In> {
    type Kind = GraphKind;
    type Output = T;
}

pub trait Bind<N, O, P, T> {
    fn bind(id: &str, profile: P, target: T, node: N) -> NodeBuilder<O>;
}

#[diagnostic::on_unimplemented(
    message = "a graph cannot be built from the output of a node",
    label = "its nodes must be known before the run starts",
    note = "give it a parameter, as in `graph!(\"name\", |path: String| {{ … }})`, and write `name.call(value)`"
)]
pub trait BindWith<N, O, P, T> {
    fn bind_with<I: Inputs>(
        id: &str,
        profile: P,
        target: T,
        inputs: I,
        node: impl Fn(I::Borrowed<'_>) -> N + Send + Sync + 'static,
    ) -> NodeBuilder<O>;
}

impl<A: ActorNode, P: ProfileFor<A::Requires>, T: HasTarget> Bind<A, A::Output, P, T>
    for ActorKind
{
    fn bind(id: &str, profile: P, target: T, actor: A) -> NodeBuilder<A::Output> {
        actor.bind(id, profile.profile(), target.target())
    }
}

impl<A: ActorNode, P: ProfileFor<A::Requires>, T: HasTarget> BindWith<A, A::Output, P, T>
    for ActorKind
{
    fn bind_with<I: Inputs>(
        id: &str,
        profile: P,
        target: T,
        inputs: I,
        actor: impl Fn(I::Borrowed<'_>) -> A + Send + Sync + 'static,
    ) -> NodeBuilder<A::Output> {
        A::bind_with(id, profile.profile(), target.target(), inputs, actor)
    }
}

impl<P: Inherited, T: HasTarget> Bind<Command, CommandOutput, P, T> for CommandKind {
    fn bind(id: &str, _: P, target: T, command: Command) -> NodeBuilder<CommandOutput> {
        command.bind(id, target.target())
    }
}

impl<P: Inherited, T: HasTarget> BindWith<Command, CommandOutput, P, T> for CommandKind {
    fn bind_with<I: Inputs>(
        id: &str,
        _: P,
        target: T,
        inputs: I,
        command: impl Fn(I::Borrowed<'_>) -> Command + Send + Sync + 'static,
    ) -> NodeBuilder<CommandOutput> {
        Command::bind_with(id, target.target(), inputs, command)
    }
}

impl<G: WholeGraph<O>, O: Data, P: Inherited, T: Inherited> Bind<G, O, P, T> for GraphKind {
    fn bind(id: &str, _: P, _: T, graph: G) -> NodeBuilder<O> {
        graph.graph().bind(id)
    }
}

#[diagnostic::on_unimplemented(
    message = "this graph takes a parameter",
    label = "pass it with `.call(value)`"
)]
pub trait WholeGraph<T> {
    fn graph(&self) -> &Graph<T>;
}

#[diagnostic::do_not_recommend]
impl<T> WholeGraph<T> for Graph<T> {
    fn graph(&self) -> &Self {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T> WholeGraph<T> for &Graph<T> {
    fn graph(&self) -> &Graph<T> {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "this actor has no profile",
    label = "add `profile = &…` to the graph's options, or to `#[node(…)]`"
)]
pub trait ProfileFor<R> {
    type Backend: Satisfies<R>;

    fn profile(&self) -> &AgentProfile<Self::Backend>;
}

impl<R, B: Satisfies<R>> ProfileFor<R> for &AgentProfile<B> {
    type Backend = B;

    fn profile(&self) -> &AgentProfile<B> {
        self
    }
}

impl<R, B: Satisfies<R>> ProfileFor<R> for Own<&AgentProfile<B>> {
    type Backend = B;

    fn profile(&self) -> &AgentProfile<B> {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "this node has no target",
    label = "add `target = &…` to the graph's options, or to `#[node(…)]`",
    note = "a target says where a process runs: `Docker::image(…)`, `Kubernetes::image(…)` or `Local::new()`"
)]
pub trait HasTarget {
    fn target(&self) -> &Target;
}

#[diagnostic::do_not_recommend]
impl HasTarget for &Target {
    fn target(&self) -> &Target {
        self
    }
}

#[diagnostic::do_not_recommend]
impl HasTarget for Own<&Target> {
    fn target(&self) -> &Target {
        self.0
    }
}

#[diagnostic::on_unimplemented(
    message = "this option has no effect on this node",
    label = "remove it",
    note = "a `Command` runs no agent, and a graph brings its own profile and target"
)]
pub trait Inherited {}

#[diagnostic::do_not_recommend]
impl Inherited for NoProfile {}

#[diagnostic::do_not_recommend]
impl<T> Inherited for &T {}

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
