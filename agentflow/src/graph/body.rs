//! Collects nodes into a body.

use std::{collections::HashSet, sync::Arc};

use super::{
    GraphError, Handle, Owned, UNNAMED,
    template::{BodyId, Expr, Node, Slot, Template, Work},
    value::Value,
};

/// The nodes of a graph, or of a `for`, `if` or `loop` in it, while they are being added.
pub struct Body {
    id: BodyId,
    nodes: Vec<Node>,
    /// Folded to lower case, because ids become directory names.
    names: HashSet<String>,
    /// The latest step of a loop. Whatever is added after it waits for it.
    last_step: Option<Slot>,
}

impl Body {
    pub(super) fn new() -> Self {
        Self {
            id: BodyId::next(),
            nodes: Vec::new(),
            names: HashSet::new(),
            last_step: None,
        }
    }

    /// The item, carried value or parameter that each instance of this body gets.
    pub(super) fn argument<T>(&self) -> Owned<T> {
        Handle::new(Slot {
            body: self.id,
            node: None,
        })
        .owned()
    }

    /// The nodes that no other node of this body waits for.
    pub(super) fn sinks(&self) -> Vec<Slot> {
        let sinks = self
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, node)| node.children.is_empty());
        sinks
            .map(|(index, _)| Slot {
                body: self.id,
                node: Some(index),
            })
            .collect()
    }

    pub(super) fn push(&mut self, mut node: Node) -> Result<Slot, GraphError> {
        if !self.names.insert(node.name.as_str().to_lowercase()) {
            return Err(GraphError::Repeated(node.name));
        }
        if self.names.len() > 1 && self.names.contains(UNNAMED) {
            return Err(GraphError::Unnamed);
        }
        let read_by_bodies = node.work.bodies().iter().flat_map(|body| &body.outer);
        node.needs.extend(
            node.work
                .inputs()
                .iter()
                .chain(read_by_bodies)
                .chain(node.workspace.iter().flatten()),
        );
        node.needs.extend(self.last_step);
        node.needs.sort_unstable();
        node.needs.dedup();

        let index = self.nodes.len();
        node.parents = node
            .needs
            .iter()
            .filter(|slot| slot.body == self.id)
            .filter_map(|slot| slot.node)
            .collect();
        for &parent in &node.parents {
            self.nodes[parent].children.push(index);
        }
        let slot = Slot {
            body: self.id,
            node: Some(index),
        };
        if matches!(node.work, Work::Step(_)) {
            self.last_step = Some(slot);
        }
        self.nodes.push(node);
        Ok(slot)
    }

    pub(super) fn finish(self, result: Expr<Value>) -> Arc<Template> {
        let read = self
            .nodes
            .iter()
            .flat_map(|node| &node.needs)
            .chain(&result.slots);
        let mut outer: Vec<_> = read.filter(|slot| slot.body != self.id).copied().collect();
        outer.sort_unstable();
        outer.dedup();
        Arc::new(Template {
            id: self.id,
            nodes: self.nodes,
            result,
            outer,
        })
    }
}
