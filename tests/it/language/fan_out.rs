//! `for`.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use agentflow::{prelude::*, store::NodeState, trace::FailureClass};
use tokio::sync::{Barrier, Notify};

use super::{Bench, Unique, ids, output};

#[tokio::test]
async fn results_keep_the_items_order_and_no_item_waits_for_another() {
    // The first item cannot finish its first node until the last has reached its second.
    let last_is_ahead = Arc::new(Notify::new());
    let bench = Bench::new();
    let run = bench
        .run(graph!("order", {
            let words = async { ["a", "b"].map(String::from) };
            let each = for word in words {
                let upper = async {
                    if word == "a" {
                        last_is_ahead.notified().await;
                    }
                    word.to_uppercase()
                };
                let twice = async {
                    last_is_ahead.notify_one();
                    upper.repeat(2)
                };
                word + &twice
            };
            each
        }))
        .await;
    assert_eq!(run.output().unwrap(), ["aAA", "bBB"]);
    let members = [
        "each/0/twice",
        "each/0/upper",
        "each/1/twice",
        "each/1/upper",
        "words",
    ];
    assert_eq!(ids(&run, NodeState::Succeeded), members);
}

#[tokio::test]
async fn an_empty_list_yields_an_empty_list() {
    let graph = graph!("empty", {
        let none = async { Vec::<u32>::new() };
        let each = for n in &none {
            async { n + 1 }
        };
        let count = async { each.len() };
        (each, count)
    });
    assert_eq!(output(graph).await, (vec![], 0));
}

#[tokio::test]
async fn concurrency_is_reached_and_not_exceeded() {
    let (active, trio) = (Arc::new(AtomicUsize::new(0)), Arc::new(Barrier::new(3)));
    let seen = output(graph!("limited", {
        #[node(concurrency = 3)]
        for _ in 0..12 {
            async {
                let seen = active.fetch_add(1, SeqCst) + 1;
                trio.wait().await;
                active.fetch_sub(1, SeqCst);
                seen
            }
        }
    }))
    .await;
    assert_eq!(seen.iter().max(), Some(&3));
}

#[tokio::test]
async fn one_failure_among_fifty_keeps_the_other_forty_nine() {
    let bench = Bench::new();
    let run = bench
        .run(graph!("fallible", {
            #[node(fallible)]
            let each = for n in 0..50_i32 {
                async { 100_i32.checked_div(n - 7).ok_or("divided by zero")? }
            };
            let kept = async { each.iter().flatten().count() };
            (each, kept)
        }))
        .await;
    let (each, kept) = run.output().unwrap();
    assert_eq!((kept, &each[8]), (49, &Ok(100)));
    assert!(
        each[7]
            .as_ref()
            .unwrap_err()
            .message
            .contains("divided by zero")
    );
    assert_eq!(ids(&run, NodeState::Failed), ["each/7"]);
}

#[tokio::test]
async fn items_are_owned_whatever_the_iterator_lends() {
    let names = vec!["x", "y"];
    let graph = graph!("items", {
        let text = async { "a\nb".to_owned() };
        let map = async { BTreeMap::from([("k".to_owned(), vec![1, 2])]) };
        let uniques = async { [Unique(1), Unique(2)] };

        let lines = for (i, line) in text.lines().enumerate() {
            async { line + &i.to_string() }
        };
        let pairs = for pair in text.lines().enumerate() {
            async { pair }
        };
        let entries = for entry in map {
            async { entry }
        };
        let nested = for (_, (name, &Unique(n))) in names.iter().zip(uniques).enumerate() {
            async { name.repeat(n as usize) }
        };
        let moved = for unique in uniques {
            async { unique }
        };
        let chunks = for chunk in map["k"].chunks(1) {
            chunk
        };
        (lines, pairs, entries, nested, moved, chunks)
    });
    let (lines, pairs, entries, nested, moved, chunks) = output(graph).await;
    assert_eq!(lines, ["a0", "b1"]);
    assert_eq!(pairs, [(0, "a".into()), (1, "b".into())]);
    assert_eq!(entries, [("k".into(), vec![1, 2])]);
    assert_eq!(nested, ["x", "yy"]);
    assert_eq!(moved, [Unique(1), Unique(2)]);
    assert_eq!(chunks, [[1], [2]]);
}

#[tokio::test]
async fn an_inner_node_may_shadow_an_item_or_an_outer_node() {
    let graph = graph!("shadowing", {
        let base = async { 100 };
        let table = for (row, unused) in [(1, 0), (2, 0)] {
            let early = async { base + row + unused };
            let row = async { row * 10 };
            let base = for column in 0..2 {
                async { base + row + column }
            };
            (early, base)
        };
        table
    });
    assert_eq!(
        output(graph).await,
        [(101, vec![110, 111]), (102, vec![120, 121])]
    );
}

#[tokio::test]
async fn an_endless_iterator_is_refused_at_the_limit() {
    let bench = Bench::new();
    let run = bench
        .run(graph!("endless", {
            for n in 0_u64.. {
                async { n }
            }
        }))
        .await;
    let failure = run.output().unwrap_err().failure;
    assert_eq!(failure.class, FailureClass::Limit);
    assert!(
        failure.message.contains("at most 1000000 items"),
        "{failure}"
    );
}

#[tokio::test]
async fn unrolled_items_are_borrowed_while_building_and_owned_in_nodes() {
    let settings = [("a".to_owned(), 1), ("b".to_owned(), 2)];
    let graph = graph!("unrolled", {
        let suffix = async { '!' };
        #[node(unroll)]
        let each = for (name, retries) in &settings {
            #[node(retries = *retries)]
            async {
                name + &format!("{retries}{suffix}")
            }
        };
        each
    });
    drop(settings);
    let spec = graph.as_ref().unwrap().spec();
    assert_eq!(
        Vec::from_iter(spec.all_nodes().filter_map(|node| node.settings.retries)),
        [1, 2]
    );
    assert_eq!(output(graph).await, ["a1!", "b2!"]);
}
