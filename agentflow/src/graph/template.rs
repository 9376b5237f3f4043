//! A graph as the scheduler sees it: nodes, edges and closures, with types erased.

use std::{
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use futures_util::future::BoxFuture;

use super::{
    Captures, Command, GraphOptions, NodeKind, NodeSettings,
    handle::{Inputs, Values, slots_of},
    value::{Data, Parse, Value},
};
use crate::{
    AgentProfile, NodeId,
    actor::{ActorSpec, Binding},
    target::Target,
    trace::{NodeFailure, Stage},
};

/// Tells one body from every other in the process, so that a handle needs no lifetime.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct BodyId(u64);

impl BodyId {
    pub(super) fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// The place of a value in a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub(crate) body: BodyId,
    /// The index of a node, or `None` for the body's argument.
    pub(crate) node: Option<usize>,
}

type Evaluate<T> = dyn Fn(&[Value]) -> Result<T, NodeFailure> + Send + Sync;

/// A user's closure and the slots that it reads.
pub(crate) struct Expr<T> {
    pub(crate) slots: Vec<Slot>,
    evaluate: Arc<Evaluate<T>>,
}

impl<T: 'static> Expr<T> {
    pub(crate) fn new(
        slots: Vec<Slot>,
        evaluate: impl Fn(&[Value]) -> Result<T, NodeFailure> + Send + Sync + 'static,
    ) -> Self {
        Self {
            slots,
            evaluate: Arc::new(evaluate),
        }
    }

    pub(crate) fn borrowed<I: Inputs>(
        inputs: I,
        evaluate: impl Fn(I::Borrowed<'_>) -> Result<T, NodeFailure> + Send + Sync + 'static,
    ) -> Self {
        Self::new(slots_of(&inputs), move |values| {
            evaluate(inputs.read_borrowed(&mut Values::new(values))?)
        })
    }

    pub(super) fn owned<I: Inputs>(
        inputs: I,
        evaluate: impl Fn(I::Owned) -> Result<T, NodeFailure> + Send + Sync + 'static,
    ) -> Self {
        Self::new(slots_of(&inputs), move |values| {
            evaluate(inputs.read_owned(&mut Values::new(values))?)
        })
    }

    /// Evaluates the closure. A panic in it is a failure of the scheduler stage.
    pub(crate) fn evaluate(&self, values: &[Value]) -> Result<T, NodeFailure> {
        guarded(Stage::Scheduler, || (self.evaluate)(values))
    }

    /// Evaluates a closure that reads nothing only once, so that preflight and the run agree.
    pub(crate) fn memoized(self) -> Self
    where
        T: Clone + Send + Sync,
    {
        if !self.slots.is_empty() {
            return self;
        }
        let memo = OnceLock::new();
        Self::new(Vec::new(), move |_| {
            memo.get_or_init(|| self.evaluate(&[])).clone()
        })
    }

    /// The same closure, with its result as a [`Value`].
    pub(super) fn derive(self) -> Expr<Value>
    where
        T: Data,
    {
        Expr::new(self.slots, move |values| {
            let again = Arc::clone(&self.evaluate);
            Ok(Value::derived(
                values.to_vec(),
                Some(again(values)?),
                move |values| again(values),
            ))
        })
    }
}

/// Calls code that may be the user's, turning a panic into a failure.
pub(crate) fn guarded<T>(
    stage: Stage,
    call: impl FnOnce() -> Result<T, NodeFailure>,
) -> Result<T, NodeFailure> {
    catch_unwind(AssertUnwindSafe(call))
        .unwrap_or_else(|payload| Err(NodeFailure::panic(stage, &*payload)))
}

/// A body: built once, and instantiated for each item, round or use.
pub(crate) struct Template {
    pub(crate) id: BodyId,
    pub(crate) nodes: Vec<Node>,
    pub(crate) result: Expr<Value>,
    /// The slots of enclosing bodies that this one reads.
    pub(super) outer: Vec<Slot>,
}

pub(crate) struct Node {
    pub(crate) name: NodeId,
    pub(crate) work: Work,
    pub(crate) settings: NodeSettings,
    pub(crate) captures: Captures,
    /// Everything that must be finished first, what its bodies read from outside included.
    pub(super) needs: Vec<Slot>,
    /// The nodes whose workspace it starts from, if not those that it needs.
    pub(crate) workspace: Option<Vec<Slot>>,
    /// Turns the node's failure, or each member's, into a value.
    pub(crate) catch: Option<Catch>,
    /// The part of `needs` that is in its own body.
    pub(crate) parents: Vec<usize>,
    pub(crate) children: Vec<usize>,
}

pub(crate) type Catch = fn(Result<Value, NodeFailure>) -> Value;

pub(crate) enum Work {
    Actor(Arc<ActorWork>),
    Command {
        target: Arc<Target>,
        command: Expr<Arc<Command>>,
    },
    Task(Arc<TaskWork>),
    /// Ends a loop with a value, or gives the rest of the round the carried values.
    Step(Expr<ControlFlow<Value, Value>>),
    Expansion(Expansion),
}

pub(crate) struct ActorWork {
    pub(crate) actor: Arc<ActorSpec>,
    pub(crate) profile: AgentProfile,
    pub(crate) target: Arc<Target>,
    pub(crate) binding: Expr<Arc<Binding>>,
    pub(crate) parse: Parse,
    pub(crate) validator: OnceLock<Result<jsonschema::Validator, String>>,
}

pub(crate) struct TaskWork {
    pub(crate) start: Expr<BoxFuture<'static, Result<Value, NodeFailure>>>,
    pub(crate) parse: Parse,
}

/// The one dynamic primitive: a node that adds nodes once its inputs are known.
pub(crate) struct Expansion {
    pub(crate) shape: Shape,
    pub(crate) bodies: Vec<Arc<Template>>,
    pub(crate) instances: Expr<Vec<Instance>>,
    /// Makes the node's value from the results of its instances.
    pub(crate) gather: fn(Vec<Value>) -> Value,
}

pub(crate) enum Shape {
    For,
    Unrolled,
    If,
    Loop { max_rounds: u32 },
    Graph { options: Arc<GraphOptions> },
}

/// One use of one of an expansion's bodies.
pub(crate) struct Instance {
    pub(crate) body: usize,
    pub(crate) argument: Option<Value>,
}

impl Work {
    pub(crate) fn kind(&self) -> NodeKind {
        match self {
            Self::Actor(_) => NodeKind::Actor,
            Self::Command { .. } => NodeKind::Command,
            Self::Task(_) => NodeKind::Task,
            Self::Step(_) => NodeKind::Step,
            Self::Expansion(expansion) => match expansion.shape {
                Shape::For => NodeKind::For,
                Shape::Unrolled => NodeKind::Unrolled,
                Shape::If => NodeKind::If,
                Shape::Loop { .. } => NodeKind::Loop,
                Shape::Graph { .. } => NodeKind::Graph,
            },
        }
    }

    /// The slots that its own closure reads.
    pub(crate) fn inputs(&self) -> &[Slot] {
        match self {
            Self::Actor(actor) => &actor.binding.slots,
            Self::Command { command, .. } => &command.slots,
            Self::Task(task) => &task.start.slots,
            Self::Step(step) => &step.slots,
            Self::Expansion(expansion) => &expansion.instances.slots,
        }
    }

    pub(crate) fn bodies(&self) -> &[Arc<Template>] {
        match self {
            Self::Expansion(expansion) => &expansion.bodies,
            _ => &[],
        }
    }
}

impl Shape {
    pub(crate) fn is_fan_out(&self) -> bool {
        matches!(self, Self::For | Self::Unrolled)
    }

    /// Whether every body is sure to run exactly once.
    pub(crate) fn is_static(&self) -> bool {
        matches!(self, Self::Unrolled | Self::Graph { .. })
    }

    /// What the ids of a body's nodes start with in a [`GraphSpec`](super::GraphSpec).
    pub(crate) fn body_id(&self, node: &NodeId, body: usize) -> NodeId {
        match self {
            Self::Unrolled => node.child(body),
            Self::If => node.child(["then", "else"][body]),
            Self::For | Self::Loop { .. } | Self::Graph { .. } => node.clone(),
        }
    }

    /// What the ids of an instance's nodes start with in a run. Items count from 0, rounds from 1.
    pub(crate) fn instance_id(&self, node: &NodeId, body: usize, position: usize) -> NodeId {
        match self {
            Self::For => node.child(position),
            Self::Loop { .. } => node.child(position + 1),
            Self::Unrolled | Self::If | Self::Graph { .. } => self.body_id(node, body),
        }
    }
}
