//! The language of `#[actor]` and `graph!`, used as a program would use it.

mod actors;
mod branches;
mod fan_out;
mod loops;
mod names;
mod processes;
mod resume;
mod subgraphs;

use agentflow::{graph::Data, prelude::*, store::NodeState};
use tempfile::TempDir;

/// A store that is removed with it.
struct Bench {
    orchestrator: ResilientOrchestrator,
    _store: TempDir,
}

impl Bench {
    fn new() -> Self {
        let store = TempDir::new().unwrap();
        let orchestrator = ResilientOrchestrator::open(store.path())
            .unwrap()
            .handle_signals(false);
        Self {
            orchestrator,
            _store: store,
        }
    }

    /// Runs `graph`, or continues the run that this bench has made before.
    async fn run<T: Data>(&self, graph: Result<Graph<T>, GraphError>) -> Run<T> {
        self.orchestrator
            .run_named("test", &graph.unwrap())
            .await
            .unwrap()
    }
}

async fn output<T: Data>(graph: Result<Graph<T>, GraphError>) -> T {
    Bench::new().run(graph).await.output().unwrap()
}

/// The sorted ids of the actors, commands and `async` nodes that are in `state`.
fn ids<T>(run: &Run<T>, state: NodeState) -> Vec<String> {
    let nodes = run.nodes().unwrap().into_iter();
    let nodes = nodes.filter(|node| node.kind.is_leaf() && node.state == state);
    let mut ids: Vec<_> = nodes.map(|node| node.id.to_string()).collect();
    ids.sort();
    ids
}

/// The nodes that the node `id` waits for.
fn needs<T>(graph: &Result<Graph<T>, GraphError>, id: &str) -> Vec<String> {
    let spec = graph.as_ref().unwrap().spec();
    let node = spec.all_nodes().find(|node| node.id == id).unwrap();
    node.needs.iter().map(ToString::to_string).collect()
}

/// A value that cannot be cloned.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Unique(u32);
