//! What the macro tells a resumed run about the variables that a node captures.

use std::sync::Arc;

use agentflow::prelude::*;

use super::Bench;

/// The nodes that the latest start of `run` ran.
fn ran<T>(run: &Run<T>) -> Vec<String> {
    let nodes = run.nodes().unwrap().into_iter();
    let nodes = nodes.filter(|node| node.kind.is_leaf() && node.start == run.record().starts);
    let mut ids: Vec<_> = nodes.map(|node| node.id.to_string()).collect();
    ids.sort();
    ids
}

fn double(n: u32) -> u32 {
    n * 2
}

#[tokio::test]
async fn a_node_runs_again_only_if_a_variable_that_it_names_has_changed() {
    let graph = |a: u32, b: u32| {
        graph!("values", {
            let left = async { [a].map(double) };
            let right = async { format!("{b}") };
            let each = for n in 0..b {
                async { n + 1 }
            };
            (left, right, each)
        })
    };
    let bench = Bench::new();
    bench.run(graph(1, 1)).await;
    assert!(ran(&bench.run(graph(1, 1)).await).is_empty());

    let run = bench.run(graph(1, 2)).await;
    assert_eq!(run.output().unwrap(), ([2], "2".into(), vec![1, 2]));
    assert_eq!(ran(&run), ["each/1", "right"]);
}

#[tokio::test]
async fn what_cannot_be_compared_is_never_taken_to_be_unchanged() {
    macro_rules! hidden {
        (the $name:ident) => {
            $name
        };
    }
    let graph = |n: u32| {
        let shared: Arc<dyn Fn() -> u32 + Send + Sync> = Arc::new(move || n);
        let called = move || n;
        graph!("opaque", {
            let opaque = async { (shared)() };
            let by_call = async { called() };
            let by_macro = async { hidden!(the n) };
            let items = for item in [called()] {
                item
            };
            #[node(version = "1")]
            let vouched = async { called() };
            [opaque, by_call, by_macro, items[0], vouched]
        })
    };
    let bench = Bench::new();
    bench.run(graph(1)).await;
    assert_eq!(bench.run(graph(2)).await.output().unwrap(), [2, 2, 2, 2, 1]);
}
