//! Typed answers, repair turns and the trace.

use std::collections::BTreeMap;

use agentflow::{
    prelude::*,
    testing::{Script, Step},
    trace::{Event, FailureClass, Role},
};
use serde_json::{Value, json};

use super::trial::{Trial, on_each};

/// What a review found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Review {
    /// What to do with the change.
    verdict: Verdict,
    summary: Option<String>,
    owner: Option<String>,
    span: (u32, String),
    counts: BTreeMap<String, i32>,
    by_line: BTreeMap<u32, Option<Verdict>>,
    checksum: u64,
    ratio: f64,
    outline: Section,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
enum Verdict {
    /// Merge it.
    Accept,
    Revise {
        reasons: Vec<String>,
    },
    Split(u8, u8),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Section {
    title: String,
    parts: Vec<Section>,
}

#[actor(id = "test.reviewer", version = "1", output = Review, instructions = "Review {path}.")]
struct Reviewer {
    path: String,
}

#[actor(id = "test.jury", version = "1", output = Vec<Verdict>, instructions = "Judge {case}.")]
struct Jury {
    case: String,
}

fn jury() -> Jury {
    let case = "the patch".into();
    Jury { case }
}

fn review() -> Review {
    let section = |title: &str, parts| Section {
        title: title.into(),
        parts,
    };
    Review {
        verdict: Verdict::Revise {
            reasons: vec!["“naïve” \\ \"quoted\"\n\u{2028}🦀".into()],
        },
        summary: None,
        owner: Some("7".into()),
        span: (3, "x".into()),
        counts: [("a b".into(), -1), ("entries".into(), 2)].into(),
        by_line: [(1, Some(Verdict::Split(1, 2))), (20, None)].into(),
        checksum: u64::MAX,
        ratio: 0.1,
        outline: section("all", vec![section("one", vec![section("two", vec![])])]),
    }
}

on_each!(one_actor_gives_the_same_output_and_trace: codex, claude, pi, terminus);
async fn one_actor_gives_the_same_output_and_trace(agent: &str) {
    let trial = Trial::new([Step::shell("echo $((6 * 7))"), Step::answer(review())]).await;
    let path = "lib.rs".into();
    let outcome = trial.run(trial.profile(agent), Reviewer { path }).await;
    assert_eq!(outcome.output(), &review());

    let requests = trial.model.requests();
    assert_eq!(requests[0].prompt(), "Review lib.rs.");
    assert!(
        requests[0]
            .body()
            .to_string()
            .contains("What to do with the change.")
    );
    assert!(matches!(
        &outcome.events[..2],
        [Event::Started { backend, requested_model: Some(model) }, Event::Message { role: Role::User, .. }]
            if *backend == agent && model == "scripted-model"
    ));
    let call = outcome.events.iter().find_map(|event| match event {
        Event::ToolCall { id, arguments, .. } if arguments.to_string().contains("6 * 7") => {
            Some(id)
        }
        _ => None,
    });
    assert!(outcome.events.iter().any(|event| matches!(
        event,
        Event::ToolResult { id, is_error: false, .. } if Some(id) == call
    )));
    assert!(outcome.tool_output().contains("42"));
    trial.assert_usage_is_whole(&outcome);
    assert_eq!(outcome.usage.unwrap().cost_usd, None);
}

on_each!(a_repair_turn_quotes_the_error_in_the_same_session: codex, claude, pi, terminus);
async fn a_repair_turn_quotes_the_error_in_the_same_session(agent: &str) {
    let verdicts = vec![Verdict::Accept, Verdict::Split(0, 255)];
    // Claude Code reminds the model once by itself.
    let prose = vec![Step::text("I lean to accept."); if agent == "claude" { 2 } else { 1 }];
    let trial = Trial::new([prose, vec![Step::answer(&verdicts)]].concat()).await;
    let outcome = trial.run(trial.profile(agent), jury()).await;
    assert_eq!(outcome.output(), &verdicts);

    let asked = outcome.messages(Role::User);
    let [_, repair] = &asked[..] else {
        panic!("{asked:?}");
    };
    let error = match agent {
        "codex" => "not JSON",
        "terminus" => "array",
        _ => "without a valid call of the StructuredOutput tool",
    };
    assert!(repair.contains(error), "{repair}");
    let last = trial.model.requests().pop().unwrap().body().to_string();
    assert!(
        last.contains("I lean to accept.") && last.contains(error),
        "{last}"
    );
    trial.assert_usage_is_whole(&outcome);
}

on_each!(an_answer_that_stays_invalid_fails: codex, claude, pi, terminus);
async fn an_answer_that_stays_invalid_fails(agent: &str) {
    let invalid = Step::answer(json!(["Shrug"]));
    let trial = Trial::new([
        invalid.clone(),
        Step::text("That is all."),
        invalid,
        Step::text("Really."),
    ])
    .await;
    let outcome = trial.run(trial.profile(agent), jury()).await;
    outcome.assert_failure(FailureClass::BadOutput, "");
    assert_eq!(outcome.messages(Role::User).len(), 2);
}

#[tokio::test]
async fn pi_does_not_get_to_coerce_an_answer() {
    let mut sloppy = json!(review());
    sloppy["owner"] = 7.into();
    let trial = Trial::new([Step::answer(sloppy), Step::answer(review())]).await;
    let path = "lib.rs".into();
    let outcome = trial.run(trial.profile("pi"), Reviewer { path }).await;
    assert_eq!(outcome.output(), &review());
    assert_eq!(trial.model.requests().len(), 2);
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Export {
    payload: Value,
}

#[actor(id = "test.exporter", version = "1", output = Export, instructions = "Export {what}.")]
struct Exporter {
    what: String,
}

#[tokio::test]
async fn arbitrary_json_comes_back_or_is_refused_by_field() {
    let payload = json!({ "a": [1, null, { "item0": "b" }] });
    let trial = Trial::new([Step::answer(json!({ "payload": payload }))]).await;
    let exporter = || Exporter { what: "all".into() };
    let refusal = trial.refusal(trial.profile("codex"), exporter());
    assert!(
        refusal.contains("the field `payload` can be any JSON"),
        "{refusal}"
    );
    for agent in ["claude", "pi"] {
        let outcome = trial.run(trial.profile(agent), exporter()).await;
        assert_eq!(outcome.output().payload, payload);
    }
}

#[tokio::test]
async fn cost_is_the_agents_own_where_it_knows_the_model() {
    let steps = [
        Step::text("Hm."),
        Step::text("Hm."),
        Step::answer([Verdict::Accept]),
    ];
    for (agent, model, per_request) in [
        // 80 fresh, 20 cached and 10 output tokens, at the model's prices.
        (
            "claude",
            "claude-sonnet-4-6",
            80.0 * 3e-6 + 20.0 * 0.3e-6 + 10.0 * 15e-6,
        ),
        (
            "terminus",
            "gpt-4o",
            80.0 * 2.5e-6 + 20.0 * 1.25e-6 + 10.0 * 10e-6,
        ),
    ] {
        let trial = Trial::new(steps[usize::from(agent == "terminus") * 2..].to_vec()).await;
        let outcome = trial.run(trial.profile(agent).model(model), jury()).await;
        outcome.output();
        let expected = per_request * trial.model.requests().len() as f64;
        let cost = outcome.usage.unwrap().cost_usd.expect(agent);
        assert!(
            (cost - expected).abs() < 1e-9,
            "{agent}: {cost}, not {expected}"
        );
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Draft {
    path: String,
}

#[actor(id = "test.writer", version = "1", output = Draft, instructions = "Write about {topic}.",
        requires(read_write), artifact(name = "article", path = "article.md"))]
struct Writer {
    topic: String,
}

#[actor(id = "test.reader", version = "1")]
struct Reader {
    path: String,
}

impl Instructions for Reader {
    fn instructions(&self) -> InstructionBundle {
        InstructionBundle::new(format!("Read {}.", self.path)).resource("style.md", "Be brief.")
    }
}

#[tokio::test]
async fn codex_writes_a_file_and_the_next_node_reads_it() {
    let write = Step::shell("echo \"Compilers have $((2 + 1)) parts.\" > article.md");
    let read = Step::shell("cat article.md /agentflow/bundle/style.md");
    let script = Script::new()
        .when(
            "Write about compilers.",
            [write, Step::answer(json!({ "path": "article.md" }))],
        )
        .when(
            "Read article.md.",
            [read, Step::from_result(|text| Step::text(text))],
        );
    let trial = Trial::scripted(script).await;
    let (codex, docker) = (trial.model.codex().build().unwrap(), trial.docker());
    let writing = graph!("writing", profile = &codex, target = &docker, {
        let draft = Writer {
            topic: "compilers".into(),
        };
        let reading = Reader {
            path: draft.path.clone(),
        };
        (draft, reading)
    });
    let run = trial.orchestrator().run(&writing.unwrap()).await.unwrap();
    let (draft, reading) = run.output().unwrap();
    assert_eq!(draft.path, "article.md");
    assert_eq!(reading, "Compilers have 3 parts.\nBe brief.");
}
