//! Graphs, and the nodes that are written with a keyword.

use super::CaptureList;
use crate::{
    BoxError, Graph, GraphError, NodeBuilder,
    graph::{Body, Computed, Data, FanOut, GraphBuilder, Inputs, MAX_FAN_OUT, Owned, Yield},
};

/// Adds the top-level nodes to `graph` and finishes it.
pub fn build<In, Y: Yield>(
    mut graph: GraphBuilder<In>,
    body: impl FnOnce(&mut Body) -> Result<Y, GraphError>,
) -> Result<Graph<Y::Value, In>, GraphError> {
    let output = body(&mut graph)?;
    graph.finish(output)
}

/// An `async` node. Each attempt runs a clone of `run`, so the future may take what that holds.
pub fn task<T, I, F, Fut>(id: &str, inputs: I, (list, run): (CaptureList, F)) -> NodeBuilder<T>
where
    T: Data,
    I: Inputs,
    F: FnOnce(I::Shared) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Result<T, BoxError>> + Send + 'static,
{
    NodeBuilder::task(id, inputs, move |inputs| run.clone()(inputs))
        .captures(list.of_closure::<F>())
}

/// A `for`.
pub fn for_each<Item, I, F, Y>(
    id: &str,
    inputs: I,
    (list, items): (CaptureList, F),
    body: impl FnOnce(&mut Body, Owned<Item>) -> Result<Y, GraphError>,
) -> Result<NodeBuilder<Vec<Y::Value>, FanOut>, GraphError>
where
    Item: Data,
    I: Inputs,
    F: Fn(I::Borrowed<'_>) -> Vec<Item> + Send + Sync + 'static,
    Y: Yield,
{
    Ok(NodeBuilder::for_each(id, inputs, items, body)?.captures(list.of_closure::<F>()))
}

/// The items of a `for`. It stops one past the limit, so an endless iterator is refused too.
pub fn items<I: Iterator, Item>(iterator: I, own: impl FnMut(I::Item) -> Item) -> Vec<Item> {
    iterator.take(MAX_FAN_OUT + 1).map(own).collect()
}

/// An `if` with an `else`.
pub fn branch<I: Inputs, A: Yield, B: Yield<Value: SameAs<A::Value>>>(
    id: &str,
    inputs: I,
    condition: impl Fn(I::Borrowed<'_>) -> bool + Send + Sync + 'static,
    then: impl FnOnce(&mut Body) -> Result<A, GraphError>,
    otherwise: impl FnOnce(&mut Body) -> Result<B, GraphError>,
) -> Result<NodeBuilder<A::Value>, GraphError> {
    NodeBuilder::branch(id, inputs, condition, then, |body| {
        Ok(SameAs::same(otherwise(body)?.into_computed()))
    })
}

#[diagnostic::on_unimplemented(
    message = "`if` and `else` yield different types",
    label = "the `if` yields `{T}`, and the `else` yields `{Self}`",
    note = "name the nodes with `let`, and end both bodies with a value of the same type"
)]
pub trait SameAs<T>: Sized {
    fn same(value: Computed<Self>) -> Computed<T>;
}

#[diagnostic::do_not_recommend]
impl<T> SameAs<T> for T {
    fn same(value: Computed<T>) -> Computed<T> {
        value
    }
}

/// The value of a condition. The name of a node that yields a `bool` is a `&bool`.
pub fn holds(condition: impl Condition) -> bool {
    condition.holds()
}

#[diagnostic::on_unimplemented(
    message = "a condition is a `bool`, but this is `{Self}`",
    label = "expected `bool`"
)]
pub trait Condition {
    fn holds(self) -> bool;
}

#[diagnostic::do_not_recommend]
impl Condition for bool {
    fn holds(self) -> bool {
        self
    }
}

#[diagnostic::do_not_recommend]
impl Condition for &bool {
    fn holds(self) -> bool {
        *self
    }
}
