//! `loop`.

use agentflow::{prelude::*, store::NodeState, trace::FailureClass};

use super::{Bench, Unique, ids, output};

#[tokio::test]
async fn values_are_carried_from_round_to_round() {
    let limit = 20;
    let bench = Bench::new();
    let run = bench
        .run(graph!("fibonacci", {
            let seed = async { 5_u32 };
            let mut a = *seed;
            let mut b = a + 3;
            let mut seen: Vec<u32> = Vec::new();
            #[node(max_rounds = 5)]
            let found = loop {
                let next = async { Unique(a + b) };
                if next.0 > limit {
                    break (next, seen);
                }
                seen.push(next.0);
                (a, b) = (b, next.0);
            };
            found
        }))
        .await;
    assert_eq!(run.output().unwrap(), (Unique(21), vec![13]));
    assert_eq!(
        ids(&run, NodeState::Succeeded),
        ["found/1/next", "found/2/next", "seed"]
    );
}

#[tokio::test]
async fn a_break_between_nodes_skips_the_later_ones_which_see_the_new_value() {
    let bench = Bench::new();
    let run = bench
        .run(graph!("middle", {
            let mut n = 0;
            #[node(max_rounds = 3)]
            let count = loop {
                let check = async { n >= 10 };
                if check {
                    break n;
                }
                n += 1;
                let work = async { n * 10 };
                n = work;
            };
            count
        }))
        .await;
    assert_eq!(run.output().unwrap(), 10);
    assert_eq!(
        ids(&run, NodeState::Succeeded),
        ["count/1/check", "count/1/work", "count/2/check"]
    );
}

#[tokio::test]
async fn the_last_statements_are_ordinary_rust() {
    let graph = graph!("plain", {
        let mut n = 0;
        let mut odd = Vec::new();
        #[node(max_rounds = 9)]
        let all = 'search: loop {
            let next = async { n + 1 };
            n = next;
            match n % 2 {
                0 => continue,
                _ => odd.push(n),
            }
            for &seen in &odd.clone() {
                if seen < 5 {
                    continue;
                }
                break 'search odd;
            }
        };
        // The next loop may carry the same name.
        let mut n = all.len();
        #[node(max_rounds = 1)]
        let total = loop {
            n += 1;
            break n;
        };
        (all, total)
    });
    assert_eq!(output(graph).await, (vec![1, 3, 5], 4));
}

#[tokio::test]
async fn running_out_of_rounds_is_a_clear_failure() {
    let bench = Bench::new();
    let run = bench
        .run(graph!("stuck", {
            #[node(max_rounds = 2)]
            let fixed = loop {
                let passes = async { false };
                if passes {
                    break;
                }
            };
        }))
        .await;
    let failure = run.output().unwrap_err();
    assert_eq!(failure.failure.class, FailureClass::Limit);
    let message = failure.to_string();
    assert!(
        message.contains("`fixed`") && message.contains("max_rounds"),
        "{message}"
    );
    assert_eq!(
        ids(&run, NodeState::Succeeded),
        ["fixed/1/passes", "fixed/2/passes"]
    );
}

/// The steps that the Collatz sequence takes from each start, with every halving in an inner loop.
fn collatz() -> Result<Graph<Vec<Option<u32>>>, GraphError> {
    graph!("collatz", {
        let steps = for start in [1_u32, 6, 7] {
            if start > 1 {
                let mut state = (start, 0);
                #[node(max_rounds = 20)]
                let total = loop {
                    let next = if state.0 % 2 == 0 {
                        let mut even = state;
                        #[node(max_rounds = 20)]
                        let odd = loop {
                            let half = async { (even.0 / 2, even.1 + 1) };
                            if half.0 % 2 == 1 {
                                break half;
                            }
                            even = half;
                        };
                        odd
                    } else {
                        let thirds = for _ in 0..3 {
                            async { state.0 }
                        };
                        (thirds.iter().sum::<u32>() + 1, state.1 + 1)
                    };
                    if next.0 == 1 {
                        break next.1;
                    }
                    state = next;
                };
                total
            }
        };
        steps
    })
}

#[tokio::test]
async fn for_if_and_loop_nest() {
    assert_eq!(output(collatz()).await, [None, Some(8), Some(16)]);
}

#[test]
fn diagrams_show_the_innermost_bodies_without_running() {
    let graph = collatz().unwrap();
    for diagram in [graph.to_mermaid(), graph.to_dot()] {
        for name in ["steps", "total", "next", "odd", "half", "thirds"] {
            assert!(diagram.contains(name), "{name} is not in {diagram}");
        }
    }
}
