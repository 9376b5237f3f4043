//! A graph, cut down to what the page draws.

use serde::Serialize;

use crate::{
    GraphSpec, NodeId, NodeSpec,
    graph::{NodeKind, UNNAMED, WorkSpec},
};

#[derive(Serialize)]
pub(super) struct Outline {
    id: NodeId,
    /// `None` for the only node of a body, which takes the id of its item, round or branch.
    name: Option<String>,
    kind: NodeKind,
    /// What it runs, in a few words.
    caption: String,
    needs: Vec<NodeId>,
    bodies: Vec<Vec<Outline>>,
}

impl Outline {
    pub fn of(graph: &GraphSpec, nodes: &[NodeSpec]) -> Vec<Self> {
        let outline = |node: &NodeSpec| {
            let name = node.id.as_str().rsplit('/').next();
            let bodies = node.work.bodies().iter();
            Self {
                id: node.id.clone(),
                name: name.filter(|&name| name != UNNAMED).map(String::from),
                kind: node.work.kind(),
                caption: caption(graph, &node.work),
                needs: node.needs.clone(),
                bodies: bodies.map(|body| Self::of(graph, &body.nodes)).collect(),
            }
        };
        nodes.iter().map(outline).collect()
    }
}

fn caption(graph: &GraphSpec, work: &WorkSpec) -> String {
    match work {
        WorkSpec::Actor { actor, profile, .. } => match graph.profiles.get(profile) {
            Some(profile) => format!("{} · {}", profile.spec().agent, actor.id),
            None => actor.id.clone(),
        },
        WorkSpec::Loop { max_rounds, .. } => format!("loop, at most {max_rounds}"),
        _ => work.kind().to_string(),
    }
}
