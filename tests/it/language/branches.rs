//! `if`.

use agentflow::{prelude::*, store::NodeState};

use super::{Bench, ids, output};

#[tokio::test]
async fn only_the_chosen_body_runs() {
    let bench = Bench::new();
    let run = bench
        .run(graph!("choices", {
            let yes = async { true };
            let taken = if yes {
                async { 1 }
            };
            let skipped = if !yes {
                async { 2 }
            };
            let either = if skipped.is_some() {
                let never = async { 3 };
                never
            } else {
                let half = async { taken.unwrap_or(0) + 1 };
                half * 2
            };
            let unit = if *yes {
                async {};
            };
            (taken, skipped, either, unit)
        }))
        .await;
    assert_eq!(run.output().unwrap(), (Some(1), None, 4, Some(())));
    assert_eq!(
        ids(&run, NodeState::Succeeded),
        ["either/else/half", "taken/then", "unit/then", "yes"]
    );
}

#[tokio::test]
async fn an_input_is_evaluated_only_if_its_body_runs() {
    let words = Vec::from(["said"]);
    let graph = graph!("guarded", target = &Local::new(), {
        let absent = if words.len() > 1 {
            Command::new("echo").arg(words[1])
        };
        let none = for _ in 1..words.len() {
            Command::new("echo").arg(words[1])
        };
        let present = if !words.is_empty() {
            Command::new("echo").arg(words[0])
        };
        (
            absent.is_none(),
            none.len(),
            present.map(|echo| echo.stdout),
        )
    });
    assert_eq!(output(graph).await, (true, 0, Some("said\n".into())));
}

#[tokio::test]
async fn a_chain_yields_an_option_unless_it_ends_in_else() {
    let graph = graph!("chains", {
        for n in 0..4 {
            let open = if n == 0 {
                async { 'a' }
            } else if n == 1 {
                let b = async { 'B' };
                b.to_ascii_lowercase()
            } else if n == 2 {
                async { 'c' }
            };
            let closed = if n == 0 {
                async { 10 }
            } else if n == 1 {
                async { 20 }
            } else {
                n
            };
            (open, closed)
        }
    });
    assert_eq!(
        output(graph).await,
        [(Some('a'), 10), (Some('b'), 20), (Some('c'), 2), (None, 3)]
    );
}

#[tokio::test]
async fn a_last_if_with_an_else_is_a_plain_value() {
    let graph = graph!("value", {
        let n = async { 3 };
        if n > 2 {
            "many".to_owned()
        } else {
            "few".to_owned()
        }
    });
    assert_eq!(output(graph).await, "many");
}
