//! Nodes with bodies: fan-outs, conditions and loops.

use std::{
    marker::PhantomData,
    ops::{ControlFlow, Deref, DerefMut},
    sync::Arc,
};

use super::{
    Body, Captures, Data, Fallible, FanOut, GraphError, Handle, Inputs, NodeBuilder, Owned, Yield,
    node::{Draft, catch},
    template::{Expansion, Expr, Instance, Shape, Template, Work},
    value::Value,
};
use crate::trace::{FailureClass, NodeFailure};

/// The most items that one fan-out takes.
pub const MAX_FAN_OUT: usize = 1_000_000;

impl<T: Data> NodeBuilder<Vec<T>, FanOut> {
    /// Runs `body` for each of the items that are known once `inputs` are. Results keep their order.
    ///
    /// ```
    /// use agentflow::{Graph, NodeBuilder, graph::UNNAMED};
    ///
    /// let mut graph = Graph::builder("squares");
    /// let count = NodeBuilder::task("count", (), |()| async { Ok(3u32) }).add_to(&mut graph)?;
    /// let squares = NodeBuilder::for_each("squares", count, |&count| 0..count, |body, n| {
    ///     NodeBuilder::task(UNNAMED, n, |n| async move { Ok(n * n) }).add_to(body)
    /// })?
    /// .add_to(&mut graph)?;
    /// let graph: Graph<Vec<u32>> = graph.finish(squares)?;
    /// # Ok::<(), agentflow::GraphError>(())
    /// ```
    pub fn for_each<I, F, Items, Y>(
        id: impl Into<String>,
        inputs: I,
        items: F,
        body: impl FnOnce(&mut Body, Owned<Items::Item>) -> Result<Y, GraphError>,
    ) -> Result<Self, GraphError>
    where
        I: Inputs,
        F: Fn(I::Borrowed<'_>) -> Items + Send + Sync + 'static,
        Items: IntoIterator<Item: Data>,
        Y: Yield<Value = T>,
    {
        let instances = Expr::borrowed(inputs, move |inputs| {
            let items = Vec::from_iter(items(inputs).into_iter().take(MAX_FAN_OUT + 1));
            if items.len() > MAX_FAN_OUT {
                let message = format!(
                    "a fan-out takes at most {MAX_FAN_OUT} items; put several in each member"
                );
                return Err(NodeFailure::new(FailureClass::Limit, message));
            }
            items
                .iter()
                .map(|item| {
                    Ok(Instance {
                        body: 0,
                        argument: Some(Value::of(item)?),
                    })
                })
                .collect()
        });
        let bodies = vec![template(|inner| body(inner, inner.argument()))?];
        let expansion = Expansion {
            shape: Shape::For,
            bodies,
            instances,
            gather: list::<T>,
        };
        Ok(Self::new(id, Work::Expansion(expansion)).captures(Captures::of_closure::<F>()))
    }

    /// Builds `body` for each item now, so that an item can choose a profile or a target.
    pub fn unrolled<Item, Y: Yield<Value = T>>(
        id: impl Into<String>,
        items: impl IntoIterator<Item = Item>,
        mut body: impl FnMut(&mut Body, Item) -> Result<Y, GraphError>,
    ) -> Result<Self, GraphError> {
        let items = Vec::from_iter(items.into_iter().take(MAX_FAN_OUT + 1));
        if items.len() > MAX_FAN_OUT {
            return Err(GraphError::TooManyItems(id.into()));
        }
        let bodies = items
            .into_iter()
            .map(|item| template(|inner| body(inner, item)))
            .collect::<Result<_, _>>()?;
        Ok(Self::new(
            id,
            Work::Expansion(Expansion::each_once(Shape::Unrolled, bodies, list::<T>)),
        ))
    }

    /// Yields each member's failure as a value, so that one failure keeps the other results.
    pub fn fallible(mut self) -> NodeBuilder<Vec<Result<T, NodeFailure>>, Fallible> {
        if let Work::Expansion(expansion) = self.work_mut() {
            expansion.gather = list::<Result<T, NodeFailure>>;
        }
        self.catching(catch::<T>)
    }
}

impl<T: Data> NodeBuilder<Option<T>> {
    /// Runs `then` if `condition` holds, and yields `None` if it does not.
    pub fn when<I: Inputs, Y: Yield<Value = T>>(
        id: impl Into<String>,
        inputs: I,
        condition: impl Fn(I::Borrowed<'_>) -> bool + Send + Sync + 'static,
        then: impl FnOnce(&mut Body) -> Result<Y, GraphError>,
    ) -> Result<Self, GraphError> {
        let instances = Expr::borrowed(inputs, move |inputs| {
            Ok(Vec::from_iter(condition(inputs).then_some(Instance {
                body: 0,
                argument: None,
            })))
        });
        let gather = |values| {
            Value::derived(values, None, |values| {
                values.first().map(Value::owned::<T>).transpose()
            })
        };
        let bodies = vec![template(then)?];
        Ok(Self::new(
            id,
            Work::Expansion(Expansion {
                shape: Shape::If,
                bodies,
                instances,
                gather,
            }),
        ))
    }
}

impl<T: Data> NodeBuilder<T> {
    /// Runs `then` if `condition` holds, and `otherwise` if it does not.
    pub fn branch<I: Inputs, A: Yield<Value = T>, B: Yield<Value = T>>(
        id: impl Into<String>,
        inputs: I,
        condition: impl Fn(I::Borrowed<'_>) -> bool + Send + Sync + 'static,
        then: impl FnOnce(&mut Body) -> Result<A, GraphError>,
        otherwise: impl FnOnce(&mut Body) -> Result<B, GraphError>,
    ) -> Result<Self, GraphError> {
        let instances = Expr::borrowed(inputs, move |inputs| {
            Ok(vec![Instance {
                body: usize::from(!condition(inputs)),
                argument: None,
            }])
        });
        let bodies = vec![template(then)?, template(otherwise)?];
        Ok(Self::new(
            id,
            Work::Expansion(Expansion {
                shape: Shape::If,
                bodies,
                instances,
                gather: only,
            }),
        ))
    }

    /// Runs `round` again and again, until one of its [steps](Round::step) breaks. The node fails
    /// if none has after `max_rounds`. `first` makes the value that is carried into round 1.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use agentflow::{Graph, NodeBuilder};
    ///
    /// let mut graph = Graph::builder("doubling");
    /// let large = NodeBuilder::repeat("large", 10, (), |()| 1u32, |round, n| {
    ///     let twice = NodeBuilder::task("twice", n, |n| async move { Ok(n * 2) }).add_to(round)?;
    ///     round.step(twice, |twice| if twice > 100 { Break(twice) } else { Continue(twice) })?;
    ///     Ok(())
    /// })?
    /// .add_to(&mut graph)?;
    /// let graph: Graph<u32> = graph.finish(large)?;
    /// # Ok::<(), agentflow::GraphError>(())
    /// ```
    pub fn repeat<I: Inputs, C: Data>(
        id: impl Into<String>,
        max_rounds: u32,
        inputs: I,
        first: impl Fn(I::Borrowed<'_>) -> C + Send + Sync + 'static,
        round: impl FnOnce(&mut Round<T, C>, Owned<C>) -> Result<(), GraphError>,
    ) -> Result<Self, GraphError> {
        let body = Body::new();
        let carried = body.argument();
        let mut inner = Round {
            body,
            carried,
            steps: 0,
            value: PhantomData,
        };
        round(&mut inner, carried)?;
        if inner.steps == 0 || max_rounds == 0 {
            return Err(GraphError::Endless(id.into()));
        }
        let instances = Expr::borrowed(inputs, move |inputs| {
            Ok(vec![Instance {
                body: 0,
                argument: Some(Value::of(&first(inputs))?),
            }])
        });
        let bodies = vec![inner.body.finish(inner.carried.into_computed().expr)];
        let shape = Shape::Loop { max_rounds };
        Ok(Self::new(
            id,
            Work::Expansion(Expansion {
                shape,
                bodies,
                instances,
                gather: only,
            }),
        ))
    }
}

/// The body of a loop that yields a `T` and carries a `C` from round to round.
pub struct Round<T, C> {
    body: Body,
    carried: Owned<C>,
    steps: usize,
    value: PhantomData<fn() -> T>,
}

impl<T: Data, C: Data> Round<T, C> {
    /// Once every node added so far is finished, ends the loop or updates the carried value.
    ///
    /// Nodes that are added later run only if it continues, and read the new value through the
    /// returned handle. The next round gets the value of the last step. `decide` must be pure.
    pub fn step<I: Inputs>(
        &mut self,
        inputs: I,
        decide: impl Fn(I::Owned) -> ControlFlow<T, C> + Send + Sync + 'static,
    ) -> Result<Owned<C>, GraphError> {
        let decide = Arc::new(Expr::owned(inputs, move |inputs| Ok(decide(inputs))));
        let step = Expr::new(decide.slots.clone(), move |values| {
            match decide.evaluate(values)? {
                ControlFlow::Continue(carried) => Value::of(&carried).map(ControlFlow::Continue),
                ControlFlow::Break(output) => {
                    let decide = Arc::clone(&decide);
                    let impure = || {
                        NodeFailure::new(
                            FailureClass::Exception,
                            "a loop's step decided otherwise on the same values",
                        )
                    };
                    let again = move |values: &[Value]| {
                        decide.evaluate(values)?.break_value().ok_or_else(impure)
                    };
                    Ok(ControlFlow::Break(Value::derived(
                        values.to_vec(),
                        Some(output),
                        again,
                    )))
                }
            }
        });
        self.steps += 1;
        let mut draft = Draft::new(
            format!("step-{}", self.steps),
            Work::Step(step),
            Captures::new(),
        );
        draft.workspace = Some(self.body.sinks()).filter(|sinks| !sinks.is_empty());
        self.carried = Handle::new(draft.add_to(&mut self.body)?).owned();
        Ok(self.carried)
    }
}

impl<T, C> Deref for Round<T, C> {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl<T, C> DerefMut for Round<T, C> {
    fn deref_mut(&mut self) -> &mut Body {
        &mut self.body
    }
}

impl Expansion {
    /// An expansion that instantiates each of its bodies once, with no argument.
    pub(super) fn each_once(
        shape: Shape,
        bodies: Vec<Arc<Template>>,
        gather: fn(Vec<Value>) -> Value,
    ) -> Self {
        let count = bodies.len();
        let instances = Expr::new(Vec::new(), move |_| {
            Ok((0..count)
                .map(|body| Instance {
                    body,
                    argument: None,
                })
                .collect())
        });
        Self {
            shape,
            bodies,
            instances,
            gather,
        }
    }
}

fn template<Y: Yield>(
    build: impl FnOnce(&mut Body) -> Result<Y, GraphError>,
) -> Result<Arc<Template>, GraphError> {
    let mut body = Body::new();
    let result = build(&mut body)?;
    Ok(body.finish(result.into_computed().expr))
}

pub(super) fn list<T: Data>(values: Vec<Value>) -> Value {
    Value::derived(values, None, |values| {
        values
            .iter()
            .map(Value::owned::<T>)
            .collect::<Result<Vec<T>, _>>()
    })
}

pub(super) fn only(mut values: Vec<Value>) -> Value {
    values.pop().expect("this kind of node has one result")
}
