//! One node and its options, before it joins a body.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Body, Captures, Data, GraphError, Handle, Inputs, NodeKind,
    handle::{Values, slots_of},
    template::{Catch, Expr, Node, Slot, TaskWork, Work},
    value::Value,
};
use crate::{
    BoxError, NameError, NodeId,
    name::check_word,
    trace::{NodeFailure, Stage},
};

/// A node that yields a `T`, with its options. It has no profile fields: a backend setting changes
/// only with a new [`AgentProfile`](crate::AgentProfile).
///
/// On a node with a body, each option of [`NodeSettings`] but `concurrency` is the default for the
/// nodes inside.
#[must_use = "a node does nothing until `add_to` puts it in a graph"]
pub struct NodeBuilder<T, K = Single> {
    draft: Draft,
    value: PhantomData<fn() -> (T, K)>,
}

/// Marks a [`NodeBuilder`] that succeeds or fails as a whole.
#[derive(Debug)]
pub enum Single {}

/// Marks a [`NodeBuilder`] whose members succeed or fail one by one.
#[derive(Debug)]
pub enum FanOut {}

/// Marks a [`NodeBuilder`] that already yields its failures as values.
#[derive(Debug)]
pub enum Fallible {}

/// The part of a builder that has no type parameters, so that its code is compiled once.
pub(super) struct Draft {
    name: String,
    pub(super) work: Work,
    pub(super) settings: NodeSettings,
    captures: Captures,
    pub(super) after: Vec<Slot>,
    pub(super) workspace: Option<Vec<Slot>>,
    pub(super) catch: Option<Catch>,
}

/// The options of a node that are plain data. [`NodeBuilder`] describes each.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct NodeSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repairs: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concurrency: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub post_result_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<Arc<str>>,
}

impl NodeSettings {
    /// These settings, with the gaps filled from those of the enclosing node.
    pub(crate) fn or(&self, outer: &Self) -> Self {
        Self {
            retries: self.retries.or(outer.retries),
            repairs: self.repairs.or(outer.repairs),
            concurrency: self.concurrency,
            idle_timeout: self.idle_timeout.or(outer.idle_timeout),
            post_result_timeout: self.post_result_timeout.or(outer.post_result_timeout),
            max_tokens: self.max_tokens.or(outer.max_tokens),
            max_cost_usd: self.max_cost_usd.or(outer.max_cost_usd),
            version: match (&outer.version, &self.version) {
                (Some(outer), Some(own)) => Some(format!("{outer}/{own}").into()),
                (outer, own) => own.clone().or_else(|| outer.clone()),
            },
        }
    }

    /// An option that would have no effect on this kind of node, and what it is for.
    fn misplaced(&self, kind: NodeKind) -> Option<(&'static str, &'static str)> {
        use NodeKind::{Command, For, Task, Unrolled};
        let no_agent = matches!(kind, Command | Task);
        [
            (
                self.concurrency.is_some() && !matches!(kind, For | Unrolled),
                "concurrency",
                "fan-outs",
            ),
            (self.repairs.is_some() && no_agent, "repairs", "actors"),
            (
                self.post_result_timeout.is_some() && no_agent,
                "post_result_timeout",
                "actors",
            ),
            (
                self.max_tokens.is_some() && no_agent,
                "max_tokens",
                "actors",
            ),
            (
                self.max_cost_usd.is_some() && no_agent,
                "max_cost_usd",
                "actors",
            ),
            (
                self.idle_timeout.is_some() && kind == Task,
                "idle_timeout",
                "actors and commands",
            ),
        ]
        .into_iter()
        .find_map(|(misplaced, option, purpose)| misplaced.then_some((option, purpose)))
    }
}

impl Draft {
    pub(super) fn new(name: impl Into<String>, work: Work, captures: Captures) -> Self {
        Self {
            name: name.into(),
            work,
            settings: NodeSettings::default(),
            captures,
            after: Vec::new(),
            workspace: None,
            catch: None,
        }
    }

    pub(super) fn add_to(self, body: &mut Body) -> Result<Slot, GraphError> {
        let Self {
            name,
            work,
            settings,
            captures,
            after,
            workspace,
            catch,
        } = self;
        check_word(&name).map_err(|reason| NameError::new("node name", &name, reason))?;
        let name = NodeId::new(name)?;
        if let Some((option, purpose)) = settings.misplaced(work.kind()) {
            return Err(GraphError::Misplaced {
                node: name,
                option,
                purpose,
            });
        }
        let (parents, children) = (Vec::new(), Vec::new());
        body.push(Node {
            name,
            work,
            settings,
            captures,
            needs: after,
            workspace,
            catch,
            parents,
            children,
        })
    }
}

impl<T: Data> NodeBuilder<T> {
    /// Plain Rust on the host, recorded like any other node. An error fails the node.
    ///
    /// A resumed run reuses its output only if it can tell that the code is unchanged; see
    /// [`captures`](Self::captures) and [`version`](Self::version).
    ///
    /// ```
    /// use agentflow::{Graph, NodeBuilder};
    ///
    /// let mut graph = Graph::builder("sum");
    /// let numbers = NodeBuilder::task("numbers", (), |()| async { Ok(vec![1, 2]) }).add_to(&mut graph)?;
    /// let sum = NodeBuilder::task("sum", numbers, |numbers| async move { Ok(numbers.iter().sum::<u32>()) })
    ///     .add_to(&mut graph)?;
    /// assert_eq!(graph.finish(sum)?.spec().nodes[1].needs, ["numbers"]);
    /// # Ok::<(), agentflow::GraphError>(())
    /// ```
    pub fn task<I, F, Fut>(id: impl Into<String>, inputs: I, run: F) -> Self
    where
        I: Inputs,
        F: Fn(I::Shared) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<T, BoxError>> + Send + 'static,
    {
        let start = Expr::new(slots_of(&inputs), move |values| {
            let running = run(inputs.read_shared(&mut Values::new(values))?);
            Ok(Box::pin(async move {
                match running.await {
                    Ok(output) => Value::of(&output),
                    Err(error) => {
                        Err(NodeFailure::exception(Stage::Runner, &*error).transient(true))
                    }
                }
            }) as _)
        });
        let work = Work::Task(Arc::new(TaskWork {
            start,
            parse: Value::parse::<T>,
        }));
        Self::new(id, work).captures(Captures::of_closure::<F>())
    }

    /// Yields the node's failure as a value instead of skipping its dependents.
    pub fn fallible(self) -> NodeBuilder<Result<T, NodeFailure>, Fallible> {
        self.catching(catch::<T>)
    }
}

pub(super) fn catch<T: Data>(outcome: Result<Value, NodeFailure>) -> Value {
    match outcome {
        Ok(value) => Value::derived(vec![value], None, |parts| {
            parts[0].owned::<T>().map(Ok::<T, NodeFailure>)
        }),
        Err(failure) => Value::derived(Vec::new(), None, move |_| Ok(Err::<T, _>(failure.clone()))),
    }
}

impl<T, K> NodeBuilder<T, K> {
    pub(crate) fn new(id: impl Into<String>, work: Work) -> Self {
        Self {
            draft: Draft::new(id, work, Captures::new()),
            value: PhantomData,
        }
    }

    pub(super) fn catching<U>(mut self, catch: Catch) -> NodeBuilder<U, Fallible> {
        self.draft.catch = Some(catch);
        NodeBuilder {
            draft: self.draft,
            value: PhantomData,
        }
    }

    pub(super) fn work_mut(&mut self) -> &mut Work {
        &mut self.draft.work
    }

    /// How many more attempts follow a transient failure, with back-off. The default is none.
    pub fn retries(mut self, retries: u32) -> Self {
        self.draft.settings.retries = Some(retries);
        self
    }

    /// How many times an agent is asked to repair a bad answer. The default is once.
    pub fn repairs(mut self, repairs: u32) -> Self {
        self.draft.settings.repairs = Some(repairs);
        self
    }

    /// How many members of a fan-out are under way at once.
    pub fn concurrency(mut self, members: usize) -> Self {
        self.draft.settings.concurrency = Some(members);
        self
    }

    /// How long the process may print nothing. The default is 15 minutes for an agent, and no
    /// limit for a command.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.draft.settings.idle_timeout = Some(timeout);
        self
    }

    /// How long an agent may linger after its result before it is stopped. The result is kept.
    /// The default is 10 seconds.
    pub fn post_result_timeout(mut self, timeout: Duration) -> Self {
        self.draft.settings.post_result_timeout = Some(timeout);
        self
    }

    /// Fails the node once its attempts have reported more tokens than this.
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.draft.settings.max_tokens = Some(tokens);
        self
    }

    /// Fails the node once its attempts have cost more than this.
    pub fn max_cost_usd(mut self, dollars: f64) -> Self {
        self.draft.settings.max_cost_usd = Some(dollars);
        self
    }

    /// Vouches for the node's code and captured values: a resumed run reuses its output while the
    /// version and the inputs are the same. A new version runs it again, and every node inside it.
    pub fn version(mut self, version: impl AsRef<str>) -> Self {
        self.draft.settings.version = Some(version.as_ref().into());
        self
    }

    /// Declares all that the closure of a task or a fan-out captures, so that a resumed run can
    /// tell whether it has changed.
    pub fn captures(mut self, captures: Captures) -> Self {
        self.draft.captures = captures;
        self
    }

    /// Waits for these nodes, and starts from their workspace, without reading their outputs.
    pub fn after(mut self, nodes: impl Inputs) -> Self {
        nodes.push_slots(&mut self.draft.after);
        self
    }

    /// Starts from the workspace of these nodes only, instead of merging that of every parent.
    /// `()` is the graph's starting directory.
    pub fn workspace(mut self, nodes: impl Inputs) -> Self {
        self.draft.workspace = Some(slots_of(&nodes));
        self
    }

    /// Adds the node to a graph or a body, and returns the handle of its output.
    pub fn add_to(self, body: &mut Body) -> Result<Handle<T>, GraphError> {
        self.draft.add_to(body).map(Handle::new)
    }
}
