//! The macros in an unfriendly crate: agentflow has another name, serde and schemars are not
//! dependencies, nothing of it is imported, common names mean something else, and clippy is pedantic.

#![cfg(test)]
#![deny(warnings, unused_qualifications, unused_results, clippy::pedantic)]

#[allow(dead_code)]
mod impostors {
    pub struct Ok;
    pub struct Some;
    pub struct Result;
    pub struct Option;
    pub struct String;
    pub struct Vec;
    pub struct Graph;
    pub struct ControlFlow;
    pub mod std {}
    pub mod flow {}
}
#[allow(unused_imports, clippy::wildcard_imports)]
use impostors::*;

#[derive(::flow::prelude::Serialize, ::flow::prelude::Deserialize, ::flow::prelude::JsonSchema)]
struct Count {
    words: u32,
}

#[::flow::actor(id = "counter", version = "1", output = Count, instructions = "Count {limit} words.",
                requires(read_write), artifact(name = "count", path = "{limit}.txt"))]
struct Counter {
    limit: u32,
}

#[test]
fn every_construct_expands() {
    let profile = ::flow::AgentProfile::builder("p", ::flow::profile::Codex)
        .build()
        .unwrap();
    let step = 2;
    let inner = ::flow::graph!("inner", |limit: u32| { async { limit + step } }).unwrap();
    let graph = ::flow::graph!(
        "outer",
        profile = &profile,
        target = ::flow::target::Local::new(),
        {
            let first = Counter { limit: step };
            #[node(fallible)]
            let each = for limit in 0..first.words {
                Counter { limit }
            };
            #[node(unroll)]
            let fixed = for limit in [1, 2] {
                inner.call(limit)
            };
            let mut limit = fixed[0];
            #[node(max_rounds = 2)]
            let last = loop {
                let count = Counter { limit };
                if count.words > step {
                    break Count { words: limit };
                }
                limit += 1;
            };
            let maybe = if each.is_empty() {
                async { 1 }
            } else if last.words > 1 {
                async { 2 }
            };
            (last, maybe)
        }
    )
    .unwrap();
    ::std::assert_eq!(graph.spec().nodes.len(), 5);
}
