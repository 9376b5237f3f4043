//! Concurrency limits.

use std::{collections::VecDeque, sync::Arc};

use slab::Slab;

/// One limit: that of the run, of a profile, or of a graph that is used as a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct GateId(usize);

/// The gates that a job must pass, narrowest first.
///
/// A job keeps its place in each gate while it waits at the next. All routes end with the run's
/// own gate and agree on the order of the rest, so no two jobs wait for each other.
pub(super) type Route = Arc<[GateId]>;

pub(super) struct Gates<T> {
    gates: Slab<Gate<T>>,
    admitted: VecDeque<T>,
}

struct Gate<T> {
    free: usize,
    waiting: VecDeque<Ticket<T>>,
}

struct Ticket<T> {
    item: T,
    route: Route,
    passed: usize,
}

impl<T> Gates<T> {
    pub(super) fn new() -> Self {
        Self {
            gates: Slab::new(),
            admitted: VecDeque::new(),
        }
    }

    pub(super) fn add(&mut self, limit: usize) -> GateId {
        GateId(self.gates.insert(Gate {
            free: limit,
            waiting: VecDeque::new(),
        }))
    }

    pub(super) fn has_room(&self, gate: GateId) -> bool {
        self.gates[gate.0].free > 0
    }

    /// Queues an item. It is admitted once it has a place in every gate of its route.
    pub(super) fn enter(&mut self, item: T, route: Route) {
        self.advance(Ticket {
            item,
            route,
            passed: 0,
        });
    }

    /// Gives back the places of an item that was admitted.
    pub(super) fn leave(&mut self, route: &[GateId]) {
        for gate in route.iter().rev() {
            let gate = &mut self.gates[gate.0];
            gate.free += 1;
            if let Some(ticket) = gate.waiting.pop_front() {
                self.advance(ticket);
            }
        }
    }

    pub(super) fn next_admitted(&mut self) -> Option<T> {
        self.admitted.pop_front()
    }

    fn advance(&mut self, mut ticket: Ticket<T>) {
        while let Some(gate) = ticket.route.get(ticket.passed) {
            let gate = &mut self.gates[gate.0];
            if gate.free == 0 {
                return gate.waiting.push_back(ticket);
            }
            gate.free -= 1;
            ticket.passed += 1;
        }
        self.admitted.push_back(ticket.item);
    }
}
