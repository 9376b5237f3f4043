//! Makes a graph from its description.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, OnceLock},
};

use serde_json::{Value as Json, json};

use super::{
    Body, BodySpec, Captures, Graph, GraphError, GraphSpec, NodeSpec, UNNAMED, WorkSpec,
    control::{list, only},
    node::Draft,
    template::{ActorWork, Expansion, Expr, Shape, Slot, Template, Work},
    value::Value,
};
use crate::{NodeFailure, NodeId};

impl Graph {
    /// A graph that runs a description whose inputs are all known.
    ///
    /// Its output, and that of each body with named nodes, is an object with each node's output
    /// under its name. Agents' answers are checked against the recorded schemas.
    ///
    /// ```
    /// use agentflow::{Command, Graph, GraphSpec, target::Local};
    ///
    /// let mut graph = Graph::builder("listing");
    /// let files = Command::new("ls").bind("files", Local::new()).add_to(&mut graph)?;
    /// let json = serde_json::to_string(&graph.finish(files)?.spec())?;
    ///
    /// let spec: GraphSpec = serde_json::from_str(&json)?;
    /// assert_eq!(Graph::from_spec(&spec)?.spec(), spec);
    /// # Ok::<(), agentflow::BoxError>(())
    /// ```
    pub fn from_spec(spec: &GraphSpec) -> Result<Graph<Json>, GraphError> {
        let mut graph = Graph::builder(&spec.name);
        graph.options = spec.options.clone();
        let result = Restorer {
            spec,
            slots: HashMap::new(),
        }
        .fill(&mut graph, &spec.nodes)?;
        graph.finish_with(result)
    }
}

struct Restorer<'a> {
    spec: &'a GraphSpec,
    slots: HashMap<&'a NodeId, Slot>,
}

impl<'a> Restorer<'a> {
    /// Adds the nodes, and returns the expression that collects their outputs.
    fn fill(&mut self, body: &mut Body, nodes: &'a [NodeSpec]) -> Result<Expr<Value>, GraphError> {
        let (mut names, mut slots) = (Vec::new(), Vec::new());
        for node in nodes {
            let name = node.id.name();
            let mut draft = Draft::new(name, self.work(node)?, Captures::new());
            draft.settings = node.settings.clone();
            draft.after = self.slots_of(node, &node.needs)?;
            draft.workspace = node
                .workspace
                .as_ref()
                .map(|ids| self.slots_of(node, ids))
                .transpose()?;
            draft.catch = node.fallible.then_some(catch);
            let slot = draft.add_to(body)?;
            self.slots.insert(&node.id, slot);
            names.push(name.to_owned());
            slots.push(slot);
        }
        let collect = move |values: &[Value]| {
            let outputs = names
                .iter()
                .zip(values)
                .map(|(name, value)| Ok((name.as_str(), untyped(value)?)));
            let mut outputs = outputs.collect::<Result<BTreeMap<_, _>, NodeFailure>>()?;
            Ok(outputs.remove(UNNAMED).unwrap_or_else(|| json!(outputs)))
        };
        Ok(Expr::new(slots, collect).derive())
    }

    fn slots_of(&self, node: &NodeSpec, ids: &[NodeId]) -> Result<Vec<Slot>, GraphError> {
        let slot = |id| {
            self.slots
                .get(id)
                .copied()
                .ok_or_else(|| refuse(node, format!("no earlier node is `{id}`")))
        };
        ids.iter().map(slot).collect()
    }

    fn template(&mut self, spec: &'a BodySpec) -> Result<Arc<Template>, GraphError> {
        let mut body = Body::new();
        let result = self.fill(&mut body, &spec.nodes)?;
        Ok(body.finish(result))
    }

    fn work(&mut self, node: &'a NodeSpec) -> Result<Work, GraphError> {
        Ok(match &node.work {
            WorkSpec::Actor {
                actor,
                profile,
                target,
                binding: Some(binding),
            } => {
                let profile = self
                    .spec
                    .profiles
                    .get(profile)
                    .filter(|found| found.digest() == *profile);
                let profile = profile
                    .ok_or_else(|| refuse(node, "no profile has the digest that it records"))?;
                if binding.bundle.digest() != binding.bundle_digest {
                    return Err(refuse(
                        node,
                        "its instructions do not have the digest that it records",
                    ));
                }
                binding
                    .bundle
                    .validate()
                    .map_err(|error| refuse(node, error.to_string()))?;
                let binding = Arc::clone(binding);
                Work::Actor(Arc::new(ActorWork {
                    actor: Arc::clone(actor),
                    profile: profile.clone(),
                    target: Arc::clone(target),
                    binding: Expr::new(Vec::new(), move |_| Ok(Arc::clone(&binding))),
                    parse: Value::parse::<Json>,
                    validator: OnceLock::new(),
                }))
            }
            WorkSpec::Command {
                target,
                command: Some(command),
            } => (**command).clone().into_work((**target).clone()),
            WorkSpec::Unrolled(bodies) => {
                let bodies = bodies
                    .iter()
                    .map(|body| self.template(body))
                    .collect::<Result<_, _>>()?;
                Work::Expansion(Expansion::each_once(Shape::Unrolled, bodies, list::<Json>))
            }
            WorkSpec::Graph { options, body } => {
                let shape = Shape::Graph {
                    options: Arc::clone(options),
                };
                Work::Expansion(Expansion::each_once(
                    shape,
                    vec![self.template(body)?],
                    only,
                ))
            }
            _ => {
                return Err(refuse(
                    node,
                    "it runs Rust code or reads another node's output; build the graph in code",
                ));
            }
        })
    }
}

fn refuse(node: &NodeSpec, reason: impl Into<String>) -> GraphError {
    GraphError::NotRunnable {
        node: node.id.clone(),
        reason: reason.into(),
    }
}

fn untyped(value: &Value) -> Result<Json, NodeFailure> {
    Value::stored(value.json()?).owned()
}

fn catch(outcome: Result<Value, NodeFailure>) -> Value {
    Value::derived(Vec::new(), None, move |_| {
        Ok(match &outcome {
            Ok(value) => json!({ "Ok": untyped(value)? }),
            Err(failure) => json!({ "Err": failure }),
        })
    })
}
