//! Runs the example programs as a user would, on real agents and a scripted model. These tests
//! need `scripts/testbed`.

use std::{fs, path::PathBuf};

use agentflow::testing::{Script, ScriptedModel, Step};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

/// A user's directory, with a repository in `repo`.
struct Desk {
    directory: TempDir,
    model: ScriptedModel,
}

struct Outcome {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Desk {
    async fn new(script: Script, files: &[(&str, &str)]) -> Self {
        let desk = Self {
            directory: TempDir::new().unwrap(),
            model: ScriptedModel::start(script).await.unwrap(),
        };
        fs::create_dir(desk.path("repo")).unwrap();
        for (name, text) in files {
            fs::write(desk.path("repo").join(name), text).unwrap();
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Writes a profile for `agent`, and returns the option that names it.
    fn profile(&self, agent: &str) -> String {
        let ready = self.model.profile(agent).build().unwrap();
        let provider = ready.spec().provider.as_ref().unwrap();
        let profile = json!({
            "name": agent,
            "agent": agent,
            "model": ScriptedModel::MODEL,
            "provider": {
                "name": "scripted",
                "base_url": provider.base_url,
                "wire_api": provider.wire_api,
                "api_key_env": "KEY",
            },
            "secret_env": { "KEY": { "path": "/run/secrets/key" } },
        });
        fs::write(
            self.path(&format!("{agent}.toml")),
            toml::to_string(&profile).unwrap(),
        )
        .unwrap();
        format!("--profile={agent}.toml")
    }

    async fn run(&self, program: &str, arguments: &[&str]) -> Outcome {
        let secret = format!(
            "--secret={}=/run/secrets/key",
            self.model.key_file().display()
        );
        let mut command = Command::new(program);
        let output = command
            .current_dir(&self.directory)
            .arg(secret)
            .args(arguments)
            .output()
            .await
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome {
            succeeded: output.status.success(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

#[tokio::test]
async fn review_merges_findings_and_names_the_file_that_failed() {
    let shared = json!({"severity": "low", "path": "a.py", "line": 1, "problem": "No docstring."});
    let from_grep = {
        let shared = shared.clone();
        move |output: &str| {
            let line: u32 = output.split_whitespace().last().unwrap().parse().unwrap();
            let own = json!({"severity": "high", "path": "b c.py", "line": line, "problem": "It runs its input."});
            Step::answer(json!({"findings": [shared, own]}))
        }
    };
    let script = Script::new()
        .when("file a.py", [Step::answer(json!({"findings": [shared]}))])
        .when(
            "file b c.py",
            [
                Step::shell("grep -n eval 'b c.py' | cut -d: -f1"),
                Step::from_result(from_grep),
            ],
        )
        .when("file z.py", [Step::fail(400)]);
    let files = [
        ("a.py", "x = 1\n"),
        ("b c.py", "import a\n\neval(input())\n"),
        ("z.py", ""),
        ("notes.txt", ""),
    ];
    let desk = Desk::new(script, &files).await;
    let (program, profile) = (env!("CARGO_BIN_EXE_review"), desk.profile("codex"));

    let review = desk.run(program, &["repo", "--glob=*.py", &profile]).await;
    let expected = "High b c.py:3: It runs its input.\nLow a.py:1: No docstring.\n";
    assert_eq!(review.stdout, expected, "{}", review.stderr);
    assert!(
        !review.succeeded && review.stderr.contains("z.py was not reviewed"),
        "{}",
        review.stderr
    );

    let empty = desk.run(program, &["repo", "--glob=*.rs", &profile]).await;
    assert!(
        !empty.succeeded && empty.stderr.contains(r#"no file that matches "*.rs""#),
        "{}",
        empty.stderr
    );
}

#[tokio::test]
async fn fix_goes_round_until_the_real_tests_pass() {
    let test = "import unittest\nfrom leap import leap\n\nclass Leap(unittest.TestCase):\n    \
                def test_century(self):\n        self.assertEqual([leap(y) for y in (1900, 2000, 2024)], [False, True, True])\n";
    let script = Script::new()
        .when(
            "FAIL: test_century",
            [
                Step::shell("sed -i 's/$/ and (y % 100 != 0 or y % 400 == 0)/' leap.py"),
                Step::text("Centuries too."),
            ],
        )
        .when(
            "Write leap.py",
            [
                Step::shell("echo 'leap = lambda y: y % 4 == 0' > leap.py"),
                Step::text("All done!"),
            ],
        );
    let desk = Desk::new(script, &[("test_leap.py", test)]).await;
    let profile = desk.profile("codex");
    let fix = async |option| {
        let arguments = [
            "repo",
            "Write leap.py.",
            &profile,
            "--run=leap",
            option,
            "--",
            "python3",
            "-B",
            "-m",
            "unittest",
        ];
        desk.run(env!("CARGO_BIN_EXE_fix"), &arguments).await
    };

    let short = fix("--rounds=1").await;
    assert!(
        !short.succeeded && short.stderr.contains("max_rounds"),
        "{}",
        short.stderr
    );
    assert!(!desk.path("repo/leap.py").exists());

    let fixed = fix("--apply").await;
    let solution = "leap = lambda y: y % 4 == 0 and (y % 100 != 0 or y % 400 == 0)\n";
    assert!(fixed.succeeded, "{}", fixed.stderr);
    assert!(
        fixed.stdout.starts_with("Centuries too.") && fixed.stdout.ends_with(solution),
        "{}",
        fixed.stdout
    );
    assert_eq!(
        fs::read_to_string(desk.path("repo/leap.py")).unwrap(),
        solution
    );
    // The second command continued the run, so the first round was not paid for again.
    assert_eq!(desk.model.requests().len(), 4);
}

#[tokio::test]
async fn evaluate_grades_all_four_backends_on_what_their_programs_print() {
    let solve = |formula: &str| {
        let program =
            format!("import sys; n = sorted(map(int, sys.stdin.read().split())); print({formula})");
        [
            Step::shell(format!("echo '{program}' > solution.py")),
            Step::text("It passes every case."),
        ]
    };
    // The median is wrong for an even count, whatever the agent claims.
    let script = Script::new()
        .when("the sum", solve("sum(n)"))
        .when("the median", solve("n[len(n) // 2] / 1"));
    let desk = Desk::new(script, &[]).await;
    let agents = ["codex", "claude", "pi", "terminus"];
    let profiles = agents.map(|agent| desk.profile(agent));
    let mut arguments = vec![concat!(env!("CARGO_MANIFEST_DIR"), "/tasks.json")];
    arguments.extend(profiles.iter().map(String::as_str));

    let evaluation = desk.run(env!("CARGO_BIN_EXE_evaluate"), &arguments).await;
    let expected = agents.map(|agent| format!("{agent}\tsum\t2/2\n{agent}\tmedian\t1/2\n"));
    assert_eq!(
        evaluation.stdout,
        expected.concat(),
        "{}",
        evaluation.stderr
    );
    assert!(evaluation.succeeded);
}
