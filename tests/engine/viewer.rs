//! The run viewer, on a run of real agents. Its picture of the transcript is docs/ui.png.

use std::fs;

use agentflow::{
    prelude::*,
    profile::Prices,
    testing::{Script, ScriptedModel, Step},
};
use agentflow_tests::{Browser, serve_viewer};

#[derive(Serialize, Deserialize, JsonSchema)]
struct Plan {
    files: Vec<String>,
}

#[actor(id = "planner", version = "1", output = Plan, instructions = "Plan how to {goal}.")]
struct Planner {
    goal: String,
}

#[actor(
    id = "auditor",
    version = "1",
    instructions = "Audit {file} for arithmetic mistakes."
)]
struct Auditor {
    file: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Patch {
    summary: String,
}

#[actor(id = "coder", version = "1", output = Patch, instructions = "Fix these findings: {todo}\n{feedback}")]
struct Coder {
    todo: String,
    feedback: String,
}

const FILES: [(&str, &str); 4] = [
    ("stats.py", "def mean(xs):\n    return sum(xs) // len(xs)\n"),
    (
        "money.py",
        "def cents(dollars):\n    return round(dollars * 100)\n",
    ),
    ("units.py", "def km(miles):\n    return miles * 1.609344\n"),
    (
        "check.py",
        "from stats import mean\n\nif mean([1, 2]) != 1.5 or mean([]) is not None:\n    exit(1)\n",
    ),
];

fn script() -> Script {
    let plan = Plan {
        files: FILES[..3]
            .iter()
            .map(|(name, _)| name.to_string())
            .collect(),
    };
    let patch = |summary: &str| {
        Step::answer(Patch {
            summary: summary.into(),
        })
    };
    Script::new()
        .usage(8400, 6100, 310)
        .when("Plan how", [Step::answer(plan)])
        .when("Audit stats.py", [Step::text("mean() rounds down.")])
        .when("Audit", [Step::text("Nothing to fix.")])
        .when("ZeroDivisionError", [
            Step::shell("cat stats.py"),
            Step::shell("sed -i 's|len(xs)$|len(xs) if xs else None|' stats.py && python3 -B check.py && echo passed"),
            patch("mean() of no values is None"),
        ])
        .when("Fix these", [Step::shell("sed -i 's|//|/|' stats.py"), patch("mean() divides exactly")])
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agents_whole_story_can_be_read() {
    let directory = tempfile::tempdir().unwrap();
    let repository = directory.path().join("repo");
    fs::create_dir(&repository).unwrap();
    for (name, text) in FILES {
        fs::write(repository.join(name), text).unwrap();
    }
    let model = ScriptedModel::start(script()).await.unwrap();
    let prices = Prices {
        input: 3.0,
        cached_input: Some(0.3),
        output: 15.0,
    };
    let codex = model.codex().prices(prices).build().unwrap();
    let claude = model.claude().prices(prices).build().unwrap();
    let docker = model.docker("agentflow-agents");
    let graph = graph!(
        "repair",
        profile = &codex,
        target = &docker,
        workspace = &repository,
        {
            let plan = Planner {
                goal: "make the checks pass".into(),
            };
            let findings = for file in &plan.files {
                Auditor { file: file.clone() }
            };
            let before = Command::new("python3")
                .args(["-B", "check.py"])
                .allow_failure();
            let mut feedback = String::new();
            #[node(max_rounds = 5, after(before))]
            let patch = loop {
                #[node(profile = &claude)]
                let fix = Coder {
                    todo: findings[0].clone(),
                    feedback: feedback.clone(),
                };
                #[node(after(fix))]
                let tests = Command::new("python3")
                    .args(["-B", "check.py"])
                    .allow_failure();
                if tests.success() {
                    break fix;
                }
                feedback = tests.stderr.lines().last().unwrap_or_default().to_owned();
            };
            patch
        }
    );
    let orchestrator = ResilientOrchestrator::open(directory.path().join("store")).unwrap();
    let run = orchestrator
        .run_named("fix-the-mean", &graph.unwrap())
        .await
        .unwrap();
    run.output().unwrap();

    let browser = Browser::open(&serve_viewer(orchestrator.store()).await).await;
    let cost = run.record().tally.usage.unwrap().cost_usd.unwrap();
    browser.see("main .stats", &format!("${cost:.2}")).await;
    browser.click("[data-node='patch/2/fix']").await;
    for (tab, place, text) in [
        ("transcript", ".call .result", "passed"),
        (
            "prompt",
            "[aria-label=Instructions]",
            "Fix these findings: mean() rounds down.",
        ),
        ("diff", ".file pre .added", "if xs else None"),
        ("overview", "[aria-label=Input]", "ZeroDivisionError"),
        (
            "overview",
            "[aria-label=Output]",
            "mean() of no values is None",
        ),
    ] {
        browser.click(&format!(".tabs [href*='tab={tab}']")).await;
        browser.see(place, text).await;
        browser.screenshot(env!("CARGO_TARGET_TMPDIR"), tab).await;
    }
    browser.click(".tile[title^='patch/1']").await;
    browser
        .see("[aria-label=Output]", "mean() divides exactly")
        .await;
    browser.see("[data-node='patch/1/tests']", "exit 1").await;
}
