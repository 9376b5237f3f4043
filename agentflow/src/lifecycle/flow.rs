//! Which node is ready, and what each one's end sets off. It does no I/O and starts nothing.

use std::{collections::VecDeque, sync::Arc};

use slab::Slab;

use super::{gates::Route, lineage::Lineage};
use crate::{
    NodeFailure, NodeId,
    graph::{
        NodeSettings, UNNAMED,
        template::{Expansion, Instance, Node, Shape, Slot, Template, Work},
        value::Value,
    },
    store::RunFailure,
    trace::FailureClass,
};

/// A node of one instance of a body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    frame: usize,
    node: usize,
}

/// What a node or a body yields.
#[derive(Clone)]
pub(super) struct Done {
    pub(super) value: Value,
    pub(super) workspace: Lineage,
}

/// The error names the node at the root of the failure.
pub(super) type Outcome = Result<Done, RunFailure>;

/// What the nodes of a body inherit from those around it.
#[derive(Clone)]
pub(super) struct Context {
    pub(super) settings: NodeSettings,
    /// Whether a `fallible` node turns their failures into values.
    pub(super) is_caught: bool,
    pub(super) route: Route,
}

/// A node, and where it stands in the run.
pub(super) struct Place {
    pub(super) key: Key,
    pub(super) id: NodeId,
    pub(super) spec: NodeId,
    template: Arc<Template>,
}

impl Place {
    pub(super) fn node(&self) -> &Node {
        &self.template.nodes[self.key.node]
    }
}

pub(super) enum Signal {
    /// All that the node needs is done. Answer with `settle`, `end_loop` or `expand`.
    Ready(Key),
    /// The node will never run.
    Skipped(Place, RunFailure),
    /// Every instance of an expansion has ended. Answer with `settle`.
    Gathered(Key, Outcome),
    /// The graph itself has ended.
    Finished(Outcome),
}

/// One instance of a body.
struct Frame {
    template: Arc<Template>,
    parent: Option<Parent>,
    argument: Option<Value>,
    /// The workspace of its nodes that need none of the others.
    base: Lineage,
    context: Arc<Context>,
    cells: Vec<Cell>,
    unsettled: usize,
    failure: Option<RunFailure>,
}

struct Parent {
    key: Key,
    position: usize,
    id: NodeId,
    spec: NodeId,
}

enum Cell {
    /// For this many more parents.
    Waiting(usize),
    Expanding(Box<Expanding>),
    Done(Done),
    Failed,
}

struct Expanding {
    place: Place,
    context: Arc<Context>,
    base: Lineage,
    pending: VecDeque<Instance>,
    /// How many more instances may be open at once.
    room: usize,
    open: usize,
    is_in_line: bool,
    /// By position, for the instances that have been opened.
    values: Vec<Option<Value>>,
    workspaces: Vec<Lineage>,
    failure: Option<(usize, RunFailure)>,
}

fn expansion(node: &Node) -> &Expansion {
    match &node.work {
        Work::Expansion(expansion) => expansion,
        _ => unreachable!("only an expansion has instances"),
    }
}

pub(super) struct Flow {
    frames: Slab<Frame>,
    signals: VecDeque<Signal>,
    /// Fan-outs that have an item to open and room for it. They take turns.
    line: VecDeque<Key>,
    start: Lineage,
}

impl Flow {
    pub(super) fn new(template: Arc<Template>, context: Context, start: Lineage) -> Self {
        let mut flow = Self {
            frames: Slab::new(),
            signals: VecDeque::new(),
            line: VecDeque::new(),
            start: start.clone(),
        };
        flow.open(
            template,
            None,
            Some(Value::unit()),
            start,
            Arc::new(context),
        );
        flow
    }

    pub(super) fn next_signal(&mut self) -> Option<Signal> {
        self.signals.pop_front()
    }

    pub(super) fn place(&self, key: Key) -> Place {
        let frame = &self.frames[key.frame];
        let name = &frame.template.nodes[key.node].name;
        let (id, spec) = match &frame.parent {
            None => (name.clone(), name.clone()),
            Some(parent) if *name == UNNAMED => (parent.id.clone(), parent.spec.child(name)),
            Some(parent) => (parent.id.child(name), parent.spec.child(name)),
        };
        Place {
            key,
            id,
            spec,
            template: Arc::clone(&frame.template),
        }
    }

    /// What applies to the node itself, and to the nodes inside it.
    pub(super) fn context(&self, key: Key) -> Context {
        let frame = &self.frames[key.frame];
        let node = &frame.template.nodes[key.node];
        Context {
            settings: node.settings.or(&frame.context.settings),
            is_caught: frame.context.is_caught || node.catch.is_some(),
            route: Arc::clone(&frame.context.route),
        }
    }

    /// The values that a ready node's closure reads.
    pub(super) fn inputs(&self, key: Key) -> Vec<Value> {
        self.values(
            key.frame,
            self.frames[key.frame].template.nodes[key.node]
                .work
                .inputs(),
        )
    }

    /// The workspace that a ready node starts from.
    pub(super) fn workspace(&self, key: Key) -> Lineage {
        let frame = &self.frames[key.frame];
        let node = &frame.template.nodes[key.node];
        match &node.workspace {
            Some(slots) => Lineage::union(slots.iter().map(|&slot| self.read(key.frame, slot).1))
                .unwrap_or_else(|| self.start.clone()),
            None => frame.workspace_after(node.parents.iter().copied()),
        }
    }

    fn values(&self, frame: usize, slots: &[Slot]) -> Vec<Value> {
        slots
            .iter()
            .map(|&slot| self.read(frame, slot).0.clone())
            .collect()
    }

    fn read(&self, frame: usize, slot: Slot) -> (&Value, &Lineage) {
        let outwards = |frame: &&Frame| {
            frame
                .parent
                .as_ref()
                .map(|parent| &self.frames[parent.key.frame])
        };
        let frame = std::iter::successors(Some(&self.frames[frame]), outwards)
            .find(|frame| frame.template.id == slot.body);
        let frame = frame.expect("a finished graph reads only its own bodies");
        match slot.node.map(|node| frame.done(node)) {
            Some(done) => (&done.value, &done.workspace),
            None => (
                frame
                    .argument
                    .as_ref()
                    .expect("a body that reads its argument has one"),
                &frame.base,
            ),
        }
    }

    /// Ends a node, and readies or skips those that wait for it.
    pub(super) fn settle(&mut self, key: Key, outcome: Outcome) {
        let template = Arc::clone(&self.frames[key.frame].template);
        let node = &template.nodes[key.node];
        // A fan-out has caught its members' failures one by one.
        let is_fan_out =
            matches!(&node.work, Work::Expansion(expansion) if expansion.shape.is_fan_out());
        let outcome = match node.catch.filter(|_| !is_fan_out) {
            Some(catch) => Ok(caught(catch, outcome, || self.workspace(key))),
            None => outcome,
        };
        let frame = &mut self.frames[key.frame];
        frame.unsettled -= 1;
        match outcome {
            Ok(done) => {
                frame.cells[key.node] = Cell::Done(done);
                for &child in &node.children {
                    if let Cell::Waiting(parents) = &mut frame.cells[child] {
                        *parents -= 1;
                        if *parents == 0 {
                            self.signals
                                .push_back(Signal::Ready(Key { node: child, ..key }));
                        }
                    }
                }
            }
            Err(failure) => {
                frame.cells[key.node] = Cell::Failed;
                frame.failure.get_or_insert_with(|| failure.clone());
                self.skip_descendants(key, &template, &failure);
            }
        }
        self.close_if_settled(key.frame);
    }

    fn skip_descendants(&mut self, key: Key, template: &Template, failure: &RunFailure) {
        let mut descendants = VecDeque::from_iter(&template.nodes[key.node].children);
        while let Some(&node) = descendants.pop_front() {
            let frame = &mut self.frames[key.frame];
            if matches!(
                std::mem::replace(&mut frame.cells[node], Cell::Failed),
                Cell::Waiting(_)
            ) {
                frame.unsettled -= 1;
                descendants.extend(&template.nodes[node].children);
                self.signals.push_back(Signal::Skipped(
                    self.place(Key { node, ..key }),
                    failure.clone(),
                ));
            }
        }
    }

    /// Ends the loop that a step belongs to. The nodes before a step are done, and those after it
    /// wait for it, so nothing in its round is under way.
    pub(super) fn end_loop(&mut self, step: Key, done: Done) {
        let parent = self
            .frames
            .remove(step.frame)
            .parent
            .expect("a step is in a loop");
        self.signals
            .push_back(Signal::Gathered(parent.key, Ok(done)));
    }

    /// Gives a ready expansion its instances.
    pub(super) fn expand(&mut self, place: Place, instances: Vec<Instance>, context: Context) {
        let (key, is_fan_out) = (place.key, expansion(place.node()).shape.is_fan_out());
        let expanding = Expanding {
            room: context.settings.concurrency.unwrap_or(usize::MAX),
            place,
            context: Arc::new(context),
            base: self.workspace(key),
            pending: instances.into(),
            open: 0,
            is_in_line: false,
            values: Vec::new(),
            workspaces: Vec::new(),
            failure: None,
        };
        self.frames[key.frame].cells[key.node] = Cell::Expanding(Box::new(expanding));
        if is_fan_out || !self.open_instance(key) {
            self.proceed(key);
        }
    }

    /// Opens one more member of some fan-out, if any is waiting.
    ///
    /// Opening them only when there is a slot to fill keeps memory flat, and lets each member go
    /// on to its later nodes before the last member has begun.
    pub(super) fn open_member(&mut self) -> bool {
        let Some(key) = self.line.pop_front() else {
            return false;
        };
        self.expanding(key).is_in_line = false;
        self.open_instance(key);
        self.line_up(key);
        true
    }

    fn expanding(&mut self, key: Key) -> &mut Expanding {
        match &mut self.frames[key.frame].cells[key.node] {
            Cell::Expanding(expanding) => expanding,
            _ => unreachable!("an expansion outlives its instances"),
        }
    }

    fn open_instance(&mut self, key: Key) -> bool {
        let expanding = self.expanding(key);
        let Some(Instance { body, argument }) = expanding.pending.pop_front() else {
            return false;
        };
        let (place, position) = (&expanding.place, expanding.values.len());
        let Expansion { shape, bodies, .. } = expansion(place.node());
        let parent = Parent {
            key,
            position,
            id: shape.instance_id(&place.id, body, position),
            spec: shape.body_id(&place.spec, body),
        };
        let (template, base, context) = (
            Arc::clone(&bodies[body]),
            expanding.base.clone(),
            Arc::clone(&expanding.context),
        );
        expanding.values.push(None);
        expanding.open += 1;
        self.open(template, Some(parent), argument, base, context);
        true
    }

    fn open(
        &mut self,
        template: Arc<Template>,
        parent: Option<Parent>,
        argument: Option<Value>,
        base: Lineage,
        context: Arc<Context>,
    ) {
        let frame = self.frames.vacant_key();
        let roots = template
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| node.parents.is_empty());
        self.signals
            .extend(roots.map(|(node, _)| Signal::Ready(Key { frame, node })));
        let cells = Vec::from_iter(
            template
                .nodes
                .iter()
                .map(|node| Cell::Waiting(node.parents.len())),
        );
        self.frames.insert(Frame {
            template,
            parent,
            argument,
            base,
            context,
            unsettled: cells.len(),
            cells,
            failure: None,
        });
        self.close_if_settled(frame);
    }

    fn close_if_settled(&mut self, index: usize) {
        let frame = &self.frames[index];
        if frame.unsettled > 0 {
            return;
        }
        let outcome = frame
            .failure
            .clone()
            .map_or_else(|| self.result(index), Err);
        match self.frames.remove(index).parent {
            Some(parent) => self.instance_ended(&parent, outcome),
            None => self.signals.push_back(Signal::Finished(outcome)),
        }
    }

    fn result(&self, index: usize) -> Outcome {
        let frame = &self.frames[index];
        let Template { nodes, result, .. } = &*frame.template;
        let blame = |failure| RunFailure {
            node: frame.parent.as_ref().map(|parent| parent.id.clone()),
            failure,
        };
        let value = result
            .evaluate(&self.values(index, &result.slots))
            .map_err(blame)?;
        let sinks = (0..nodes.len()).filter(|&node| nodes[node].children.is_empty());
        Ok(Done {
            value,
            workspace: frame.workspace_after(sinks),
        })
    }

    fn instance_ended(&mut self, parent: &Parent, outcome: Outcome) {
        let expanding = self.expanding(parent.key);
        expanding.open -= 1;
        let node = expanding.place.node();
        let shape = &expansion(node).shape;
        let outcome = match node.catch.filter(|_| shape.is_fan_out()) {
            Some(catch) => Ok(caught(catch, outcome, || expanding.base.clone())),
            None => outcome,
        };
        match (outcome, shape) {
            (Ok(carried), &Shape::Loop { max_rounds })
                if parent.position + 1 < max_rounds as usize =>
            {
                expanding.base = carried.workspace;
                expanding.pending.push_back(Instance {
                    body: 0,
                    argument: Some(carried.value),
                });
                self.open_instance(parent.key);
                return;
            }
            (Ok(_), Shape::Loop { max_rounds }) => {
                let message = format!(
                    "the loop reached no `break` in its {max_rounds} rounds; raise `max_rounds` to go on"
                );
                let failure = NodeFailure::new(FailureClass::Limit, message);
                expanding.failure = Some((
                    0,
                    RunFailure {
                        node: Some(expanding.place.id.clone()),
                        failure,
                    },
                ));
            }
            (Ok(done), _) => {
                expanding.values[parent.position] = Some(done.value);
                expanding
                    .workspaces
                    .pop_if(|last| last.digest() == done.workspace.digest());
                expanding.workspaces.push(done.workspace);
            }
            // The first by position, so that it does not depend on timing.
            (Err(failure), _)
                if expanding
                    .failure
                    .as_ref()
                    .is_none_or(|(first, _)| parent.position < *first) =>
            {
                expanding.failure = Some((parent.position, failure));
            }
            (Err(_), _) => {}
        }
        self.proceed(parent.key);
    }

    fn line_up(&mut self, key: Key) {
        let expanding = self.expanding(key);
        if !expanding.is_in_line && !expanding.pending.is_empty() && expanding.open < expanding.room
        {
            expanding.is_in_line = true;
            self.line.push_back(key);
        }
    }

    /// Lines an expansion up for its next member, or gathers it if all have ended.
    fn proceed(&mut self, key: Key) {
        let expanding = self.expanding(key);
        if expanding.open > 0 || !expanding.pending.is_empty() {
            return self.line_up(key);
        }
        let outcome = match expanding.failure.take() {
            Some((_, failure)) => Err(failure),
            None => Ok(Done {
                value: (expansion(expanding.place.node()).gather)(
                    expanding.values.drain(..).flatten().collect(),
                ),
                workspace: Lineage::union(&expanding.workspaces)
                    .unwrap_or_else(|| expanding.base.clone()),
            }),
        };
        self.signals.push_back(Signal::Gathered(key, outcome));
    }
}

impl Frame {
    fn done(&self, node: usize) -> &Done {
        match &self.cells[node] {
            Cell::Done(done) => done,
            _ => unreachable!("a node is read only once it is done"),
        }
    }

    fn workspace_after(&self, nodes: impl Iterator<Item = usize>) -> Lineage {
        Lineage::union(nodes.map(|node| &self.done(node).workspace))
            .unwrap_or_else(|| self.base.clone())
    }
}

/// An outcome as a value. What fails passes on the workspace that it started from.
fn caught(
    catch: crate::graph::template::Catch,
    outcome: Outcome,
    unchanged: impl FnOnce() -> Lineage,
) -> Done {
    match outcome {
        Ok(Done { value, workspace }) => Done {
            value: catch(Ok(value)),
            workspace,
        },
        Err(root) => Done {
            value: catch(Err(root.failure)),
            workspace: unchanged(),
        },
    }
}
