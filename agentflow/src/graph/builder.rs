//! A whole graph and its options.

use std::{
    collections::BTreeMap,
    marker::PhantomData,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Body, Data, GraphError, Inputs, NodeBuilder, Owned, UNNAMED, Yield,
    control::only,
    template::{Expansion, Expr, Instance, Shape, Template, Work},
    value::Value,
};
use crate::{NameError, workspace::Workspace};

/// A workflow that yields a `T`. It is cheap to clone and can run any number of times.
///
/// One that takes a parameter `In` runs as a node of another graph.
pub struct Graph<T = (), In = ()> {
    pub(crate) name: Arc<str>,
    pub(crate) options: Arc<GraphOptions>,
    pub(crate) template: Arc<Template>,
    types: PhantomData<fn(In) -> T>,
}

/// A graph that is being built. It is the [`Body`] that top-level nodes are added to.
pub struct GraphBuilder<In = ()> {
    name: String,
    pub(super) options: GraphOptions,
    body: Body,
    parameter: PhantomData<fn(In)>,
}

/// The options of a graph. [`GraphBuilder`] describes each.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct GraphOptions {
    pub workspace: Workspace,
    pub concurrency: Option<usize>,
    pub profile_concurrency: BTreeMap<String, usize>,
    pub fail_fast: bool,
    pub max_tokens: Option<u64>,
    pub max_cost_usd: Option<f64>,
}

impl GraphOptions {
    /// How many nodes run at once unless the graph says otherwise.
    pub const DEFAULT_CONCURRENCY: usize = 8;
}

impl Graph {
    /// Starts a graph with no nodes.
    pub fn builder(name: impl Into<String>) -> GraphBuilder {
        Self::builder_with(name).0
    }

    /// Starts a graph that takes a parameter, and returns the parameter's handle with it.
    pub fn builder_with<In: Data>(name: impl Into<String>) -> (GraphBuilder<In>, Owned<In>) {
        let body = Body::new();
        let parameter = body.argument();
        (
            GraphBuilder {
                name: name.into(),
                options: GraphOptions::default(),
                body,
                parameter: PhantomData,
            },
            parameter,
        )
    }
}

impl<In> GraphBuilder<In> {
    /// The directory that nodes start from. By default they start empty.
    #[must_use]
    pub fn workspace(mut self, workspace: impl Into<Workspace>) -> Self {
        self.options.workspace = workspace.into();
        self
    }

    /// How many actors, commands and tasks run at once. The default is 8.
    #[must_use]
    pub fn concurrency(mut self, nodes: usize) -> Self {
        self.options.concurrency = Some(nodes);
        self
    }

    /// How many actors run at once on the profiles with this name.
    #[must_use]
    pub fn profile_concurrency(mut self, profile: impl Into<String>, nodes: usize) -> Self {
        self.options
            .profile_concurrency
            .insert(profile.into(), nodes);
        self
    }

    /// Whether the first failure that no `fallible` node catches cancels the rest of the run.
    #[must_use]
    pub fn fail_fast(mut self, fail_fast: bool) -> Self {
        self.options.fail_fast = fail_fast;
        self
    }

    /// Stops the run once its agents have reported more tokens than this, over all its starts.
    #[must_use]
    pub fn max_tokens(mut self, tokens: u64) -> Self {
        self.options.max_tokens = Some(tokens);
        self
    }

    /// Stops the run once its agents have cost more than this, over all its starts.
    #[must_use]
    pub fn max_cost_usd(mut self, dollars: f64) -> Self {
        self.options.max_cost_usd = Some(dollars);
        self
    }

    /// Ends the graph with its output: a handle, a tuple of them, or a computed value.
    pub fn finish<Y: Yield>(self, output: Y) -> Result<Graph<Y::Value, In>, GraphError> {
        self.finish_with(output.into_computed().expr)
    }

    pub(super) fn finish_with<T>(self, result: Expr<Value>) -> Result<Graph<T, In>, GraphError> {
        if self.name.trim().is_empty() || self.name.contains(char::is_control) {
            return Err(
                NameError::new("graph name", &self.name, "it must be one line of text").into(),
            );
        }
        let template = self.body.finish(result);
        if template.nodes.iter().any(|node| node.name == UNNAMED) {
            return Err(GraphError::Unnamed);
        }
        if !template.outer.is_empty() {
            return Err(GraphError::ForeignHandle(self.name));
        }
        Ok(Graph {
            name: self.name.into(),
            options: Arc::new(self.options),
            template,
            types: PhantomData,
        })
    }
}

impl<In> Deref for GraphBuilder<In> {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl<In> DerefMut for GraphBuilder<In> {
    fn deref_mut(&mut self) -> &mut Body {
        &mut self.body
    }
}

impl<T, In> Graph<T, In> {
    /// The graph's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl<T: Data, In: Data> Graph<T, In> {
    /// Makes this graph a node of another, with a parameter made from the outputs of other nodes.
    pub fn bind_with<I: Inputs>(
        &self,
        id: impl Into<String>,
        inputs: I,
        parameter: impl Fn(I::Borrowed<'_>) -> In + Send + Sync + 'static,
    ) -> NodeBuilder<T> {
        let instances = Expr::borrowed(inputs, move |inputs| {
            Ok(vec![Instance {
                body: 0,
                argument: Some(Value::of(&parameter(inputs))?),
            }])
        });
        let shape = Shape::Graph {
            options: Arc::clone(&self.options),
        };
        let bodies = vec![Arc::clone(&self.template)];
        NodeBuilder::new(
            id,
            Work::Expansion(Expansion {
                shape,
                bodies,
                instances,
                gather: only,
            }),
        )
    }
}

impl<T: Data> Graph<T> {
    /// Makes this graph a node of another.
    pub fn bind(&self, id: impl Into<String>) -> NodeBuilder<T> {
        self.bind_with(id, (), |()| ())
    }
}

impl<T, In> Clone for Graph<T, In> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            options: self.options.clone(),
            template: self.template.clone(),
            types: PhantomData,
        }
    }
}

impl<T, In> std::fmt::Debug for Graph<T, In> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let nodes = Vec::from_iter(self.template.nodes.iter().map(|node| &node.name));
        f.debug_struct("Graph")
            .field("name", &self.name)
            .field("nodes", &nodes)
            .finish_non_exhaustive()
    }
}
