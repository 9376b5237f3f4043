//! The instances of a `for`, an `if`, a `loop` or a graph that is used as a node.

use std::{collections::VecDeque, sync::Arc};

use super::{Cell, Context, Done, Flow, Key, Outcome, Parent, Place, Signal, caught, keep_first};
use crate::{
    NodeFailure,
    graph::{
        template::{Expansion, Instance, Node, Shape, Work},
        value::Value,
    },
    lifecycle::lineage::Lineage,
    store::RunFailure,
    trace::FailureClass,
};

/// An expansion whose instances have not all ended.
pub(super) struct Expanding {
    place: Place,
    context: Arc<Context>,
    base: Lineage,
    pending: VecDeque<Instance>,
    /// How many instances may be open at once.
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

impl Flow {
    /// Ends the loop that a step belongs to. The nodes before a step are done, and those after it
    /// wait for it, so nothing in its round is under way.
    pub(in crate::lifecycle) fn end_loop(&mut self, step: Key, done: Done) {
        let parent = self
            .frames
            .remove(step.frame)
            .parent
            .expect("a step is in a loop");
        self.signals
            .push_back(Signal::Gathered(parent.key, Ok(done)));
    }

    /// Gives a ready expansion its instances.
    pub(in crate::lifecycle) fn expand(
        &mut self,
        place: Place,
        instances: Vec<Instance>,
        context: Context,
    ) {
        let (key, is_fan_out) = (place.key, expansion(place.node()).shape.is_fan_out());
        let expanding = Expanding {
            room: context.settings.concurrency.unwrap_or(self.window),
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
    pub(in crate::lifecycle) fn open_member(&mut self) -> bool {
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

    pub(super) fn instance_ended(&mut self, parent: &Parent, outcome: Outcome) {
        let mark = self.failure_mark;
        let expanding = self.expanding(parent.key);
        expanding.open -= 1;
        let node = expanding.place.node();
        let shape = &expansion(node).shape;
        let outcome = match node.catch.filter(|_| shape.is_fan_out()) {
            Some(catch) => Ok(caught(catch, outcome, || {
                expanding.base.clone().marked(mark)
            })),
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
            (Err(failure), _) => keep_first(&mut expanding.failure, parent.position, failure),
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
