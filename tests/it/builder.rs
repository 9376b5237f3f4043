//! Graphs built with no macro: what they record, how they serialize, and what preflight says.

use agentflow::{
    GraphSpec, RunError,
    graph::{UNNAMED, WorkSpec},
    prelude::*,
    profile::Capability,
    store::{NodeRecord, RunRecord},
    testing::StandIns,
};
use agentflow_tests::Shell;
use serde_json::json;

#[derive(Serialize, Deserialize, JsonSchema)]
struct DraftInput {
    topic: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct DraftOutput {
    path: String,
}

#[actor(id = "example.writer", version = "1", output = DraftOutput, instructions = "Write about {topic}.",
        requires(read_write), artifact(name = "article", path = "{topic}.md"))]
struct Writer(DraftInput);

#[actor(
    id = "example.reviewer",
    version = "2",
    instructions = "Review {path}."
)]
struct Reviewer {
    path: String,
}

fn writer(topic: &str) -> Writer {
    Writer(DraftInput {
        topic: topic.into(),
    })
}

fn writing() -> Result<Graph<(DraftOutput, String)>, BoxError> {
    let (codex, claude) = (
        AgentProfile::builder("default", Codex).build()?,
        AgentProfile::builder("review", Claude).build()?,
    );
    let docker = Docker::image("agentflow-agents");
    let mut graph = Graph::builder("writing");
    let draft = writer("compilers")
        .bind("draft", &codex, &docker)
        .add_to(&mut graph)?;
    let review = Reviewer::bind_with("review", &claude, &docker, draft, |draft| Reviewer {
        path: draft.path.clone(),
    })
    .retries(2)
    .add_to(&mut graph)?;
    Ok(graph.finish((draft, review))?)
}

fn round_trip<T: Serialize + for<'de> Deserialize<'de>>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

#[test]
fn a_bound_node_records_its_contract() -> Result<(), BoxError> {
    let spec = writing()?.spec();
    let WorkSpec::Actor {
        actor,
        profile,
        binding: Some(binding),
        ..
    } = &spec.nodes[0].work
    else {
        panic!("{spec:?}")
    };
    assert_eq!(
        (actor.id.as_str(), actor.version.as_str()),
        ("example.writer", "1")
    );
    assert_eq!(actor.capabilities, [Capability::ReadWrite]);
    assert_eq!(actor.input_schema.as_value()["required"], json!(["topic"]));
    assert_eq!(actor.output_schema.as_value()["required"], json!(["path"]));
    assert_eq!(binding.input, json!({ "topic": "compilers" }));
    assert_eq!(
        binding.bundle_digest,
        InstructionBundle::new("Write about compilers.").digest()
    );
    assert_eq!(
        binding.artifacts,
        [ArtifactContract::new("article", "compilers.md")?]
    );
    assert_eq!(
        *profile,
        AgentProfile::builder("default", Codex).build()?.digest()
    );

    assert!(matches!(
        spec.nodes[1].work,
        WorkSpec::Actor { binding: None, .. }
    ));
    assert_eq!(round_trip(&spec), spec);
    Ok(())
}

#[tokio::test]
async fn a_run_records_inputs_once_known_and_reports_artifacts() -> Result<(), BoxError> {
    let stand_ins = StandIns::new()
        .actor_in::<Writer>(|input, workspace| {
            let path = format!("{}.md", input.topic);
            std::fs::write(workspace.join(&path), "text")?;
            Ok(DraftOutput { path })
        })
        .actor_in::<Reviewer>(|input, workspace| {
            Ok(std::fs::read_to_string(workspace.join(input.path))?)
        });
    let graph = writing()?;
    let run = stand_ins.run(&graph).await?;
    assert_eq!(
        run.output()?,
        (
            DraftOutput {
                path: "compilers.md".into()
            },
            "text".into()
        )
    );

    let binding = run.node("review")?.binding.unwrap();
    assert_eq!(binding.input, json!({ "path": "compilers.md" }));
    assert_eq!(
        binding.bundle_digest,
        InstructionBundle::new("Review compilers.md.").digest()
    );
    let file = run.node("draft")?.artifacts()[0].file.unwrap();
    assert_eq!((file.size, file.digest), (4, agentflow::Digest::of("text")));
    assert_eq!(
        std::fs::read_to_string(run.artifact("draft", "article")?.unwrap())?,
        "text"
    );

    assert_eq!(run.graph()?, graph.spec());
    assert_eq!(round_trip::<RunRecord>(run.record()), *run.record());
    assert_eq!(round_trip::<Vec<NodeRecord>>(&run.nodes()?), run.nodes()?);
    Ok(())
}

#[tokio::test]
async fn a_missing_artifact_is_reported_and_is_no_failure() -> Result<(), BoxError> {
    let stand_ins = StandIns::new()
        .actor::<Writer>(|_| DraftOutput {
            path: String::new(),
        })
        .actor::<Reviewer>(|_| String::new());
    let run = stand_ins.run(&writing()?).await?;
    run.output()?;
    assert_eq!(run.node("draft")?.artifacts()[0].file, None);
    assert_eq!(run.artifact("draft", "article")?, None);
    Ok(())
}

#[tokio::test]
async fn no_agent_starts_for_an_actor_without_a_stand_in() -> Result<(), BoxError> {
    let error = StandIns::new()
        .actor::<Reviewer>(|_| String::new())
        .run(&writing()?)
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("node `draft`: example.writer: this actor has no stand-in"),
        "{error}"
    );
    Ok(())
}

#[tokio::test]
async fn a_description_with_known_inputs_runs_from_its_json() -> Result<(), BoxError> {
    let (profile, local) = (Shell::profile("sh").build()?, Local::new());
    let mut graph = Graph::builder("known");
    let write = Shell::new("echo hi > f; echo answer 7")
        .bind("write", &profile, &local)
        .add_to(&mut graph)?;
    let read = NodeBuilder::unrolled("read", ["f", "missing"], |body, file| {
        Command::new("cat")
            .arg(file)
            .bind(UNNAMED, &local)
            .add_to(body)
    })?;
    read.after(write).fallible().add_to(&mut graph)?;
    let spec: GraphSpec = round_trip(&graph.finish(())?.spec());

    let output = Shell::orchestrator()
        .run(&Graph::from_spec(&spec)?)
        .await?
        .output()?;
    assert_eq!(output["write"], 7);
    assert_eq!(output["read"][0]["Ok"]["stdout"], "hi\n");
    assert_eq!(output["read"][1]["Err"]["class"], "exit");

    let error = Graph::from_spec(&writing()?.spec())
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("the node `review` can't run from a description"),
        "{error}"
    );
    let edited = serde_json::to_string(&spec)?.replace("echo hi", "echo ho");
    let error = Graph::from_spec(&serde_json::from_str(&edited)?)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("its instructions do not have the digest that it records"),
        "{error}"
    );
    Ok(())
}

#[test]
fn json_can_not_smuggle_in_a_profile_field() -> Result<(), BoxError> {
    let mut json = serde_json::to_value(writing()?.spec())?;
    json["nodes"][0]["settings"]["model"] = "other".into();
    assert!(
        serde_json::from_value::<GraphSpec>(json)
            .unwrap_err()
            .to_string()
            .contains("unknown field `model`")
    );
    Ok(())
}

#[tokio::test]
async fn preflight_reports_every_problem_at_once_and_starts_nothing() -> Result<(), BoxError> {
    let read_only = AgentProfile::builder("reader", Codex).read_only().build()?;
    let keyed = AgentProfile::builder("keyed", Codex)
        .secret_env("TOKEN", SecretRef::new("/run/secrets/token"))
        .build()?;
    let docker = Docker::image("never-pulled");
    let mut graph = Graph::builder("bad")
        .concurrency(0)
        .workspace("/no/such/directory")
        .profile_concurrency("raeder", 1);
    writer("../up")
        .bind(
            "escapes",
            &keyed,
            docker.clone().secret("token", "/run/secrets/token"),
        )
        .add_to(&mut graph)?;
    Reviewer { path: "x".into() }
        .bind("unpriced", &read_only, &docker)
        .max_cost_usd(1.0)
        .add_to(&mut graph)?;
    Command::new("env")
        .env("A B", "")
        .bind("variable", &docker)
        .add_to(&mut graph)?;
    for name in ["hidden", "hidden_too"] {
        NodeBuilder::when(
            name,
            (),
            |()| false,
            |body| {
                writer("a")
                    .bind("writes", &read_only, &docker)
                    .add_to(body)?;
                writer("b").bind("no_secret", &keyed, &docker).add_to(body)
            },
        )?
        .add_to(&mut graph)?;
    }

    let orchestrator = Shell::orchestrator();
    let Err(RunError::Preflight(problems)) = orchestrator.run(&graph.finish(())?).await else {
        panic!("it ran")
    };
    let text = problems.to_string();
    for expected in [
        "concurrency: nothing would ever run",
        "/no/such/directory",
        "profile_concurrency(\"raeder\"): no node uses a profile of that name",
        "node `escapes`: \"../up.md\" is not a valid artifact path",
        "node `unpriced`: max_cost_usd: the cost of the profile `reader` is unknown",
        "node `variable`: command: \"A B\" is not a valid environment variable name",
        "node `hidden/then/writes` and 1 more: profile `reader`: requires(read_write)",
        "node `hidden/then/no_secret` and 1 more",
    ] {
        assert!(text.contains(expected), "{expected}\n{text}");
    }
    assert_eq!(problems.len(), 8, "{text}");
    assert!(orchestrator.store().runs()?.is_empty());
    Ok(())
}

#[test]
fn the_builder_refuses_what_could_not_run() {
    let task = |name: &str| NodeBuilder::task(name, (), |()| async { Ok(()) });
    let mut graph = Graph::builder("one");
    let first = task("first").add_to(&mut graph).unwrap();
    let mut refusal = |node: NodeBuilder<()>| node.add_to(&mut graph).unwrap_err().to_string();
    assert!(refusal(task("FIRST")).starts_with("two nodes of one body are named `FIRST`"));
    assert!(refusal(task("a/b")).starts_with(r#""a/b" is not a valid node name"#));
    assert!(
        refusal(task("b").max_tokens(1)).starts_with("`max_tokens` has no effect on the node `b`")
    );
    assert!(
        refusal(task("c").concurrency(1))
            .starts_with("`concurrency` has no effect on the node `c`")
    );
    assert!(matches!(
        Graph::builder("other").finish(first),
        Err(GraphError::ForeignHandle(_))
    ));
    let endless = NodeBuilder::<()>::repeat("endless", 3, (), |()| (), |_, _| Ok(()));
    assert!(matches!(endless, Err(GraphError::Endless(_))));
}

#[tokio::test]
async fn a_fan_out_past_the_limit_is_refused_even_if_it_never_ends() -> Result<(), BoxError> {
    let mut graph = Graph::builder("huge");
    let all =
        NodeBuilder::for_each("all", (), |()| 0u32.., |_, item| Ok(item))?.add_to(&mut graph)?;
    let failure = Shell::orchestrator()
        .run(&graph.finish(all)?)
        .await?
        .output()
        .unwrap_err();
    assert_eq!(
        failure.to_string(),
        "the node `all` failed: limit: a fan-out takes at most 1000000 items; put several in each member"
    );
    Ok(())
}

#[tokio::test]
async fn an_if_that_ran_is_some_even_when_it_yields_nothing() -> Result<(), BoxError> {
    let mut graph = Graph::builder("units");
    let ran = NodeBuilder::when("ran", (), |()| true, |_| Ok(()))?.add_to(&mut graph)?;
    let inner = NodeBuilder::when(
        "outer",
        (),
        |()| true,
        |body| NodeBuilder::when("inner", (), |()| false, |_| Ok(ran))?.add_to(body),
    )?;
    let inner = inner.add_to(&mut graph)?;
    let run = Shell::orchestrator()
        .run(&graph.finish((ran, inner))?)
        .await?;
    assert_eq!(run.output()?, (Some(()), Some(None)));
    assert_eq!(run.output()?, (Some(()), Some(None)));
    Ok(())
}
