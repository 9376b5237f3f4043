//! Random nestings of tasks, fan-outs, conditions, loops and sub-graphs against a plain evaluation.

use std::{
    collections::BTreeMap,
    ops::ControlFlow::{Break, Continue},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use agentflow::{
    graph::{Body, Inputs, Owned},
    prelude::*,
};
use agentflow_tests::Shell;
use fastrand::Rng;

/// A node. `reads` are indexes into the values that are in scope, outermost first.
#[derive(Debug)]
struct Node {
    salt: u64,
    reads: Vec<usize>,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Task,
    For(Vec<Node>),
    If(Vec<Node>, Vec<Node>),
    Loop(Vec<Node>),
    Graph(Vec<Node>),
}

fn generate(rng: &mut Rng, in_scope: usize, depth: u32) -> Vec<Node> {
    let count = rng.usize(1..=3) + depth as usize;
    let node = |index| {
        let in_scope: usize = in_scope + index;
        let reads = (0..rng.usize(0..=3.min(in_scope)))
            .map(|_| rng.usize(0..in_scope))
            .collect();
        let kind = match if depth == 0 { 9 } else { rng.u8(0..9) } {
            0 => Kind::For(generate(rng, in_scope + 1, depth - 1)),
            1 => Kind::If(
                generate(rng, in_scope, depth - 1),
                generate(rng, in_scope, depth - 1),
            ),
            2 => Kind::Loop(generate(rng, in_scope + 1, depth - 1)),
            3 => Kind::Graph(generate(rng, 1, depth - 1)),
            _ => Kind::Task,
        };
        Node {
            salt: rng.u64(..),
            reads,
            kind,
        }
    };
    (0..count).map(node).collect()
}

fn mix(salt: u64, values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(salt, |sum, value| {
        Rng::with_seed(sum.rotate_left(7) ^ value).u64(..)
    })
}

/// How often each task ran on each input, by the value that it made.
type Calls = BTreeMap<u64, usize>;

/// Evaluates a body one node after another. Its result mixes all of its values.
fn evaluate(body: &[Node], scope: &[u64], calls: &mut Calls) -> u64 {
    let mut values = scope.to_vec();
    for Node { salt, reads, kind } in body {
        let seed = mix(*salt, reads.iter().map(|&read| values[read]));
        let with = |argument| [&values[..], &[argument]].concat();
        let value = match kind {
            Kind::Task => {
                *calls.entry(seed).or_default() += 1;
                seed
            }
            Kind::For(body) => mix(
                0,
                Vec::from_iter((0..seed % 4).map(|item| evaluate(body, &with(item), calls))),
            ),
            Kind::If(then, otherwise) => evaluate(
                if seed.is_multiple_of(2) {
                    then
                } else {
                    otherwise
                },
                &values,
                calls,
            ),
            Kind::Loop(body) => {
                let mut left = seed % 3;
                loop {
                    let result = evaluate(body, &with(left), calls);
                    let Some(next) = left.checked_sub(1) else {
                        break result;
                    };
                    left = next;
                }
            }
            Kind::Graph(body) => evaluate(body, &[seed], calls),
        };
        values.push(value);
    }
    mix(0, values[scope.len()..].iter().copied())
}

#[derive(Default)]
struct Witness {
    calls: Mutex<Calls>,
    running: AtomicUsize,
    most_running: AtomicUsize,
}

/// Adds the same body to a graph, and returns the handles of its values.
fn build(
    nodes: &[Node],
    scope: &[Owned<u64>],
    body: &mut Body,
    witness: &Arc<Witness>,
) -> Result<Vec<Owned<u64>>, GraphError> {
    let mut handles = scope.to_vec();
    for (index, Node { salt, reads, kind }) in nodes.iter().enumerate() {
        let (name, salt) = (format!("n{index}"), *salt);
        let inputs = Vec::from_iter(reads.iter().map(|&read| handles[read]));
        let with = |argument| [&handles[..], &[argument]].concat();
        let result = |nodes, scope: &[_], body: &mut Body| {
            Ok(build(nodes, scope, body, witness)?.map(|values| mix(0, values)))
        };
        let node = match kind {
            Kind::Task => {
                let witness = Arc::clone(witness);
                NodeBuilder::task(name, inputs, move |inputs| {
                    let (witness, value) = (Arc::clone(&witness), mix(salt, inputs));
                    async move {
                        witness
                            .most_running
                            .fetch_max(witness.running.fetch_add(1, SeqCst) + 1, SeqCst);
                        for _ in 0..value % 5 {
                            tokio::task::yield_now().await;
                        }
                        *witness.calls.lock().unwrap().entry(value).or_default() += 1;
                        witness.running.fetch_sub(1, SeqCst);
                        Ok(value)
                    }
                })
            }
            // Wrapped in an `if`, whose result turns the list into one number.
            Kind::For(nodes) => {
                let fan_out = |body: &mut Body| {
                    let items = move |inputs| 0..mix(salt, inputs) % 4;
                    let all = NodeBuilder::for_each("all", inputs, items, |body, item| {
                        result(nodes, &with(item), body)
                    })?;
                    Ok(all
                        .concurrency(1 + salt as usize % 3)
                        .add_to(body)?
                        .map(|results| mix(0, results)))
                };
                NodeBuilder::branch(name, (), |()| true, fan_out, |_| Ok(().map(|()| 0)))?
            }
            Kind::If(then, otherwise) => NodeBuilder::branch(
                name,
                inputs,
                move |inputs| mix(salt, inputs).is_multiple_of(2),
                |body| result(then, &handles, body),
                |body| result(otherwise, &handles, body),
            )?,
            Kind::Loop(nodes) => NodeBuilder::repeat(
                name,
                3,
                inputs,
                move |inputs| mix(salt, inputs) % 3,
                |round, left| {
                    let values = build(nodes, &with(left), round, witness)?;
                    round
                        .step((left, values), |(left, values)| {
                            left.checked_sub(1).map_or(Break(mix(0, values)), Continue)
                        })
                        .map(drop)
                },
            )?,
            Kind::Graph(nodes) => {
                let (inner, parameter) = Graph::builder_with("inner");
                let mut inner = inner.concurrency(1 + salt as usize % 2);
                let result = result(nodes, &[parameter], &mut inner)?;
                inner
                    .finish(result)?
                    .bind_with(name, inputs, move |inputs| mix(salt, inputs))
            }
        };
        handles.push(node.add_to(body)?.owned());
    }
    Ok(handles.split_off(scope.len()))
}

/// Each task's value mixes its inputs, so equal calls show that each ran once and after them.
#[tokio::test(flavor = "multi_thread")]
async fn every_node_runs_once_after_its_inputs_within_the_limit() -> Result<(), BoxError> {
    let orchestrator = Shell::orchestrator();
    let (mut tasks, mut saturated) = (0, 0);
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let (nodes, limit) = (generate(&mut rng, 0, 3), rng.usize(1..=4));
        let mut expected_calls = Calls::new();
        let expected = evaluate(&nodes, &[], &mut expected_calls);

        let witness = Arc::new(Witness::default());
        let mut graph = Graph::builder("random").concurrency(limit);
        let result = build(&nodes, &[], &mut graph, &witness)?.map(|values| mix(0, values));
        let run = orchestrator.run(&graph.finish(result)?).await?;

        assert_eq!(run.output()?, expected, "seed {seed}");
        assert_eq!(
            *witness.calls.lock().unwrap(),
            expected_calls,
            "seed {seed}"
        );
        let count: usize = expected_calls.values().sum();
        assert_eq!(
            Vec::from_iter(run.record().tally.nodes.values().copied()),
            [count as u64],
            "seed {seed}"
        );
        let most = witness.most_running.load(SeqCst);
        assert!(most <= limit, "seed {seed}: {most} ran at once");
        tasks += count;
        saturated += usize::from(most == limit && limit > 1);
    }
    assert!(
        tasks > 3000 && saturated > 10,
        "the graphs were too small to show anything: {tasks}, {saturated}"
    );
    Ok(())
}
