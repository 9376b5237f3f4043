//! Which names are edges, which are outer variables, and which are neither.

use std::{fmt::Write, sync::Arc};

use agentflow::{prelude::*, store::NodeState};
use serde_json::json;
use tokio::sync::Barrier;

use super::{Bench, Unique, ids, needs, output};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Pair {
    left: u32,
    right: u32,
}

macro_rules! sum {
    ($($term:expr),*) => { 0 $(+ $term)* };
}

macro_rules! scale {
    (take $value:ident by $factor:ident) => {
        $value * $factor
    };
}

#[tokio::test]
async fn names_in_format_strings_and_other_macros_are_edges() {
    let (outer, factor) = (String::from("!"), 10);
    let graph = graph!("macros", {
        let n = async { 7_u32 };
        let width = async { 3_usize };
        let text = async { format!("{n:>width$}{outer}") };
        let written = async {
            let mut text = String::new();
            write!(text, "{n}{outer}")?;
            text
        };
        let list = async { vec![*n; *width] };
        let matched = async { matches!(Some(*n), Some(width) if width > 5) };
        let document = async { json!({"width": [n, null], "outer": outer}) };
        let summed = async { sum!(*n, factor) };
        let scaled = async { scale!(take n by factor) };
        (text, written, list, matched, document, summed, scaled)
    });
    for node in ["text", "list"] {
        assert_eq!(needs(&graph, node), ["n", "width"]);
    }
    for node in ["written", "matched", "document", "summed", "scaled"] {
        assert_eq!(needs(&graph, node), ["n"], "{node}");
    }
    let document = json!({"width": [7, null], "outer": "!"});
    assert_eq!(
        output(graph).await,
        (
            "  7!".into(),
            "7!".into(),
            vec![7; 3],
            true,
            document,
            17,
            70
        )
    );
}

#[tokio::test]
async fn a_parameter_field_or_local_that_shares_a_name_is_no_edge() {
    let pair = Pair { left: 1, right: 2 };
    let graph = graph!("shadows", {
        let left = async { 100_u32 };
        let field = async {
            Pair {
                left: pair.left,
                right: 0,
            }
            .left
        };
        let parameter = async { [1, 2].map(|left| left + 1) };
        let local = async {
            let Pair { left, right } = pair;
            format!("{left}{right}")
        };
        let named = async { format!("{left} {{field}}", left = pair.right) };
        let shorthand = async {
            let left = *left;
            Pair {
                left,
                right: *field,
            }
        };
        (parameter, local, named, shorthand)
    });
    for node in ["field", "parameter", "local", "named"] {
        assert!(needs(&graph, node).is_empty(), "{node}");
    }
    assert_eq!(needs(&graph, "shorthand"), ["left", "field"]);
    assert_eq!(
        output(graph).await,
        (
            [2, 3],
            "12".into(),
            "2 {field}".into(),
            Pair {
                left: 100,
                right: 1
            }
        )
    );
}

fn count(items: impl IntoIterator) -> usize {
    items.into_iter().count()
}

fn greeting(name: String, marks: Vec<char>) -> Result<Graph<String>, GraphError> {
    graph!("greeting", {
        // A node may take the name of the variable or the function that it is made from.
        let name = async { name + "," };
        let count = async { count(&marks) + count(name.chars()) };
        let again = async { count(&marks) };
        format!(
            "{name} {count} {again} {}",
            marks.iter().copied().map(String::from).collect::<String>()
        )
    })
}

#[tokio::test]
async fn outer_variables_serve_any_number_of_nodes_and_a_function_returns_the_graph() {
    assert_eq!(
        output(greeting("Ada".into(), vec!['!', '?'])).await,
        "Ada, 6 2 !?"
    );
}

#[tokio::test]
async fn outer_closures_can_be_called() {
    let suffix = String::from("!");
    let shout: Arc<dyn Fn(&str) -> String + Send + Sync> =
        Arc::new(move |text| text.to_owned() + &suffix);
    let double = |n: u32| n * 2;
    let graph = graph!("closures", {
        let first = async { double(1) };
        let second = async { (shout)(&double(*first).to_string()) };
        let third = async { shout(second) };
        third
    });
    assert_eq!(output(graph).await, "4!!");
}

#[tokio::test]
async fn nodes_with_no_path_between_them_run_at_once_and_after_orders_them() {
    let meeting = Arc::new(Barrier::new(2));
    let graph = graph!("order", {
        let left = async { meeting.wait().await.is_leader() };
        let right = async { meeting.wait().await.is_leader() };
        #[node(after(left, right))]
        let last = async {};
        left != right
    });
    assert_eq!(needs(&graph, "last"), ["left", "right"]);
    assert!(output(graph).await);
}

#[tokio::test]
async fn a_question_mark_fails_the_node_and_skips_only_its_dependents() {
    let bench = Bench::new();
    let run = bench
        .run(graph!("failing", {
            let number = async { "x".parse::<u32>()? };
            let dependent = async { number + 1 };
            let independent = async { 1 };
        }))
        .await;
    let failure = run.output().unwrap_err();
    assert_eq!(failure.node.unwrap(), "number");
    assert!(failure.failure.message.contains("invalid digit"));
    assert_eq!(ids(&run, NodeState::Skipped), ["dependent"]);
    assert_eq!(ids(&run, NodeState::Succeeded), ["independent"]);
}

#[tokio::test]
async fn an_async_node_returns_early_states_its_type_and_may_be_fallible() {
    let (early, all, failed, unique) = output(graph!("tasks", {
        let early = async {
            for n in 1.. {
                if n * n > 10 {
                    return n;
                }
            }
            0
        };
        let all: Vec<u32> = async { (0..*early).collect() };
        #[node(fallible)]
        let r#try = async { u8::try_from(early * 100)? };
        let unique = async { Unique(1) };
        (early, all, r#try, unique)
    }))
    .await;
    assert_eq!((early, all, unique), (4, vec![0, 1, 2, 3], Unique(1)));
    assert!(failed.unwrap_err().message.contains("out of range"));
}

#[tokio::test]
async fn a_node_reads_more_nodes_than_a_tuple_holds() {
    macro_rules! wide {
        ($($name:ident)*) => {
            graph!("wide", {
                $(let $name = async { 1 };)*
                let total = async { 0 $(+ $name)* };
                total
            })
        };
    }
    assert_eq!(
        output(wide!(a b c d e f g h i j k l m n o p q r s t u v w x y)).await,
        25
    );
}

#[tokio::test]
async fn the_expansion_and_the_user_do_not_see_each_others_variables() {
    let (__body, __profile, __graph, __handle1, __value) = (1, 2, 3, 4, 5);
    let graph = graph!("hygiene", {
        let __node = async { __body + __profile };
        let __target = async { __node + __graph + __handle1 + __value };
        __target
    });
    assert_eq!(output(graph).await, 15);
}

#[tokio::test]
async fn an_actor_is_data_in_parentheses_or_in_an_async_node() {
    use agentflow_tests::roles::Reviewer;

    let (planned, last) = output(graph!("data", {
        let planned = async { Reviewer { path: "a".into() } };
        let last = if planned.path == "a" {
            let path = async { "b".to_owned() };
            (Reviewer { path })
        };
        (planned, last)
    }))
    .await;
    assert_eq!((planned.path, last.unwrap().path), ("a".into(), "b".into()));
}

#[tokio::test]
async fn a_generic_function_is_passed_by_name_at_several_types_and_to_borrows() {
    let graph = graph!("functions", {
        let number = async { Some(1) };
        let words = async { ["ab".to_owned(), "c".to_owned()] };
        let dropped = async { number.map(drop) == words.first().map(drop) };
        let sizes = for size in words.iter().max().map(|word| word.chars()).map(count) {
            size
        };
        (
            dropped,
            sizes,
            words
                .iter()
                .map(|word| word.bytes())
                .map(count)
                .sum::<usize>(),
        )
    });
    assert_eq!(output(graph).await, (true, vec![1], 3));
}

#[tokio::test]
async fn a_panic_fails_its_node() {
    let graph = graph!("unfinished", {
        #[node(fallible)]
        let later: Result<u32, _> = async { panic!("not yet") };
        later
    });
    assert!(output(graph).await.unwrap_err().message.contains("not yet"));
}
