//! Which node is ready, and what each one's end sets off. It does no I/O and starts nothing.

mod expansion;

use std::{collections::VecDeque, sync::Arc};

use slab::Slab;

use self::expansion::Expanding;
use super::{gates::Route, lineage::Lineage};
use crate::{
    Digest, NodeId,
    graph::{
        NodeSettings, UNNAMED,
        template::{Catch, Node, Slot, Template, Work},
        value::Value,
    },
    store::RunFailure,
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
    /// Whether the node has a version of its own, or is the whole body of one that has.
    pub(super) is_vouched_for: bool,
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
    /// That of the first node to be written, so that it does not depend on timing.
    failure: Option<(usize, RunFailure)>,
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

pub(super) struct Flow {
    frames: Slab<Frame>,
    signals: VecDeque<Signal>,
    /// Fan-outs that have an item to open and room for it. They take turns.
    line: VecDeque<Key>,
    start: Lineage,
    /// What a caught failure adds to a live workspace, which it may have changed.
    failure_mark: Option<Digest>,
    /// How many members a fan-out keeps open unless it says otherwise.
    window: usize,
}

impl Flow {
    pub(super) fn new(
        template: Arc<Template>,
        context: Context,
        start: Lineage,
        failure_mark: Option<Digest>,
        window: usize,
    ) -> Self {
        let mut flow = Self {
            frames: Slab::new(),
            signals: VecDeque::new(),
            line: VecDeque::new(),
            start: start.clone(),
            failure_mark,
            window,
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
            is_vouched_for: node.settings.version.is_some()
                || node.name == UNNAMED && frame.context.is_vouched_for,
            route: Arc::clone(&frame.context.route),
        }
    }

    /// Whether the node's own failure becomes a value, there or further out.
    pub(super) fn is_caught(&self, key: Key) -> bool {
        let frame = &self.frames[key.frame];
        frame.context.is_caught || own_catch(&frame.template.nodes[key.node]).is_some()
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
        let outcome = match own_catch(node) {
            Some(catch) => Ok(caught(catch, outcome, || {
                self.workspace(key).marked(self.failure_mark)
            })),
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
                keep_first(&mut frame.failure, key.node, failure.clone());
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
            .map_or_else(|| self.result(index), |(_, failure)| Err(failure));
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
fn caught(catch: Catch, outcome: Outcome, unchanged: impl FnOnce() -> Lineage) -> Done {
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

/// A fan-out catches its members' failures one by one, and not its own.
fn own_catch(node: &Node) -> Option<Catch> {
    let is_fan_out =
        matches!(&node.work, Work::Expansion(expansion) if expansion.shape.is_fan_out());
    node.catch.filter(|_| !is_fan_out)
}

fn keep_first(first: &mut Option<(usize, RunFailure)>, position: usize, failure: RunFailure) {
    if first.as_ref().is_none_or(|&(first, _)| position < first) {
        *first = Some((position, failure));
    }
}
