//! The "repair" graph, with each construct of the language, on real Codex and a real `cargo test`.

// The containers run this machine's own Rust toolchain.
#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::symlink, process};

use agentflow::{
    prelude::*,
    store::NodeState,
    testing::{Script, ScriptedModel, Step},
};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Plan {
    files: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Findings {
    problems: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Patch {
    summary: String,
    breaking: bool,
}

#[actor(id = "planner", version = "1", output = Plan, instructions = "Plan how to {goal}.")]
struct Planner {
    goal: String,
}

#[actor(id = "auditor", version = "1", output = Findings, instructions = "Audit {file}.")]
struct Auditor {
    file: String,
}

#[actor(id = "coder", version = "1", output = Patch, instructions = "Fix {todo:?}.\n{feedback}")]
struct Coder {
    todo: Vec<String>,
    feedback: String,
}

#[actor(id = "changelog", version = "1", instructions = "Announce: {summary}")]
struct Changelog {
    summary: String,
}

fn rank(findings: &[Result<Findings, NodeFailure>]) -> Vec<String> {
    findings
        .iter()
        .flatten()
        .flat_map(|findings| findings.problems.clone())
        .collect()
}

fn patch(summary: &str, breaking: bool) -> Patch {
    Patch {
        summary: summary.into(),
        breaking,
    }
}

fn script() -> Script {
    let files = ["src/lib.rs", "missing.rs"].map(String::from).to_vec();
    Script::new()
        .when("Plan how to mend", [Step::answer(Plan { files })])
        .when(
            "Audit src/lib.rs",
            [Step::answer(Findings {
                problems: vec!["area adds".into()],
            })],
        )
        .when("Audit missing.rs", [Step::fail(400)])
        // Only cargo's own words lead to the second half of the fix.
        .when(
            "assertion failed: shapes::perimeter",
            [
                Step::shell("sed -i 's/width + height/2 * (&)/' src/lib.rs"),
                Step::answer(patch("Both formulas.", true)),
            ],
        )
        .when(
            r#"Fix ["area adds"]"#,
            [
                Step::shell("sed -i '5s/+/*/' src/lib.rs"),
                Step::answer(patch("The area.", false)),
            ],
        )
        .when("Announce: Both formulas.", [Step::text("Results change.")])
}

#[tokio::test]
async fn the_repair_graph_mends_a_crate() -> Result<(), BoxError> {
    let model = ScriptedModel::start(script()).await?;
    let scratch = tempfile::tempdir()?;
    let sysroot = process::Command::new("rustc")
        .arg("--print=sysroot")
        .output()?
        .stdout;
    let programs = scratch.path().join("bin");
    fs::create_dir(&programs)?;
    for program in ["cargo", "rustc", "rustdoc"] {
        symlink(format!("/opt/rust/bin/{program}"), programs.join(program))?;
    }
    let docker = model
        .docker("agentflow-agents")
        .mount(Mount::read_only(
            String::from_utf8(sysroot)?.trim(),
            "/opt/rust",
        ))
        .mount(Mount::read_only(programs, "/usr/local/sbin"));
    let codex = model.codex().build()?;
    let goal = String::from("mend the formulas");

    #[rustfmt::skip]
    let repair = graph!("repair", profile = &codex, target = &docker, workspace = "./repo", concurrency = 8, {
        let plan = Planner { goal: goal.clone() };

        #[node(fallible)]
        let findings = for file in &plan.files { Auditor { file: file.clone() } };

        let todo = async { rank(&findings) };

        let mut feedback = String::new();
        #[node(max_rounds = 5)]
        let patch = loop {
            let patch = Coder { todo: todo.clone(), feedback: feedback.clone() };
            #[node(after(patch))]
            let tests = Command::new("cargo").arg("test").allow_failure();
            if tests.success() { break patch; }
            feedback = tests.stdout.clone();
        };

        let notes = if patch.breaking { Changelog { summary: patch.summary.clone() } };
        (patch, notes)
    })?;

    let run = ResilientOrchestrator::open(scratch.path().join("store"))?
        .run(&repair)
        .await?;
    assert_eq!(
        run.output()?,
        (
            patch("Both formulas.", true),
            Some("Results change.".into())
        )
    );
    assert_eq!(run.node("findings/1")?.state, NodeState::Failed);
    assert_eq!(run.node("patch/1/tests")?.exit_code(), Some(101));
    assert_eq!(run.node("patch/2/tests")?.exit_code(), Some(0));
    let diff = run.diff()?;
    assert_eq!(diff.files.len(), 1, "{diff}");
    assert!(
        diff.to_string().contains("+    width * height\n")
            && diff.to_string().contains("+    2 * (width + height)\n")
    );
    Ok(())
}
