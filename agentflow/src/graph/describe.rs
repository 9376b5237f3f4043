//! Makes the description of a graph.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    BodySpec, Graph, GraphSpec, NodeSpec, WorkSpec,
    template::{BodyId, Expr, Node, Shape, Slot, Template, Work},
};
use crate::{AgentProfile, Digest, NodeId, Problem, trace::NodeFailure};

impl<T, In> Graph<T, In> {
    /// The graph's description: what it serializes as, and what diagrams are drawn from.
    pub fn spec(&self) -> GraphSpec {
        self.describe().0
    }

    /// The description, and what is wrong with the inputs that are already known.
    pub(crate) fn describe(&self) -> (GraphSpec, Vec<Problem>) {
        let mut describer = Describer::default();
        let BodySpec { nodes } = describer.body(&self.template, None, true);
        let options = (*self.options).clone();
        (
            GraphSpec {
                name: self.name.to_string(),
                options,
                profiles: describer.profiles,
                nodes,
            },
            describer.problems,
        )
    }
}

#[derive(Default)]
struct Describer {
    /// The ids of the nodes of each body that encloses the current node.
    scopes: Vec<(BodyId, Vec<NodeId>)>,
    profiles: BTreeMap<Digest, AgentProfile>,
    problems: Vec<Problem>,
}

impl Describer {
    /// `certain` says that the body is sure to run. Only then are its input expressions evaluated
    /// early: one under an `if` may rely on the condition.
    fn body(&mut self, template: &Template, prefix: Option<&NodeId>, certain: bool) -> BodySpec {
        let id_of = |node: &Node| {
            prefix.map_or_else(|| node.name.clone(), |prefix| prefix.child(&node.name))
        };
        let ids = Vec::from_iter(template.nodes.iter().map(id_of));
        self.scopes.push((template.id, ids.clone()));
        let nodes = template.nodes.iter().zip(ids).map(|(node, id)| NodeSpec {
            needs: self.ids(&node.needs),
            workspace: node.workspace.as_deref().map(|slots| self.ids(slots)),
            fallible: node.catch.is_some(),
            settings: node.settings.clone(),
            work: self.work(&node.work, &id, certain),
            id,
        });
        let nodes = nodes.collect();
        self.scopes.pop();
        BodySpec { nodes }
    }

    fn ids(&self, slots: &[Slot]) -> Vec<NodeId> {
        let id = |slot: &Slot| {
            let (_, ids) = self.scopes.iter().rfind(|(body, _)| *body == slot.body)?;
            Some(ids[slot.node?].clone())
        };
        slots.iter().filter_map(id).collect()
    }

    fn work(&mut self, work: &Work, id: &NodeId, certain: bool) -> WorkSpec {
        match work {
            Work::Actor(work) => {
                let profile = work.profile.digest();
                self.profiles
                    .entry(profile)
                    .or_insert_with(|| work.profile.clone());
                let binding = self.known(&work.binding, id, certain);
                WorkSpec::Actor {
                    actor: work.actor.clone(),
                    profile,
                    target: work.target.clone(),
                    binding,
                }
            }
            Work::Command { target, command } => WorkSpec::Command {
                target: target.clone(),
                command: self.known(command, id, certain),
            },
            Work::Task(_) => WorkSpec::Task,
            Work::Step(_) => WorkSpec::Step,
            Work::Expansion(expansion) => {
                let shape = &expansion.shape;
                let describe = |(index, body): (usize, &Arc<Template>)| {
                    self.body(
                        body,
                        Some(&shape.body_id(id, index)),
                        certain && shape.is_static(),
                    )
                };
                let mut bodies = Vec::from_iter(expansion.bodies.iter().enumerate().map(describe));
                match shape {
                    Shape::For => WorkSpec::For(bodies.remove(0)),
                    Shape::Unrolled => WorkSpec::Unrolled(bodies),
                    Shape::If => WorkSpec::If(bodies),
                    &Shape::Loop { max_rounds } => WorkSpec::Loop {
                        max_rounds,
                        body: bodies.remove(0),
                    },
                    Shape::Graph { options } => WorkSpec::Graph {
                        options: options.clone(),
                        body: bodies.remove(0),
                    },
                }
            }
        }
    }

    fn known<T: 'static>(&mut self, expr: &Expr<T>, id: &NodeId, certain: bool) -> Option<T> {
        if !certain || !expr.slots.is_empty() {
            return None;
        }
        // A panic is left for the run, which stores it as the node's exception.
        let report = |failure: &NodeFailure| {
            if !failure.is_panic() {
                self.problems
                    .push(Problem::new(format_args!("node `{id}`"), &failure.message));
            }
        };
        expr.evaluate(&[]).inspect_err(report).ok()
    }
}
