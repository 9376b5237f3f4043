//! A graph as a node of another.

use agentflow::{prelude::*, store::NodeState};

use super::{Bench, ids, output};

fn constant(value: u32) -> Result<Graph<u32>, GraphError> {
    graph!("constant", {
        let value = async { value };
        value
    })
}

#[tokio::test]
async fn a_graph_is_a_node_any_number_of_times() {
    let one = constant(1).unwrap();
    let borrowed = &one;
    let bench = Bench::new();
    let run = bench
        .run(graph!("outer", {
            let first = one;
            let second = borrowed;
            let built = constant(5)?;
            first + second + built
        }))
        .await;
    assert_eq!(run.output().unwrap(), 7);
    assert_eq!(
        ids(&run, NodeState::Succeeded),
        ["built/value", "first/value", "second/value"]
    );
}

#[tokio::test]
async fn parameters_come_from_nodes_and_items() -> Result<(), GraphError> {
    let length = graph!("length", |text: String| { async { text.len() } })?;
    let repeat = graph!("repeat", |text: String, times: usize| {
        let long = async { text.repeat(times) };
        let size = length.call(long.clone());
        (long, size)
    })?;
    let graph = graph!("outer", {
        let text = async { "ab".to_owned() };
        let each = for times in 1..=2 {
            repeat.call(text.clone(), times)
        };
        each
    });
    assert_eq!(output(graph).await, [("ab".into(), 2), ("abab".into(), 4)]);
    Ok(())
}

#[test]
fn an_error_in_building_the_inner_graph_is_the_outer_graphs() {
    let nameless = || graph!("", {});
    let error = graph!("outer", { nameless()? }).unwrap_err();
    assert!(error.to_string().contains("graph name"), "{error}");
}
