//! A user's program.

use std::{io::Read, os::unix::fs::MetadataExt};

use super::project;

#[test]
fn progress_goes_to_stderr_and_the_output_to_stdout() {
    let project = project();
    let first = project.run("edit --run one", 0);
    first.says(&[
        "run one started",
        "started edit",
        "succeeded edit",
        "agentflow diff one",
    ]);
    assert_eq!(
        first.stdout,
        "odd \u{1b}]0;title\u{7}\u{1b}[2J\u{9b}2J\u{202e} text\n"
    );

    project
        .run("edit --run one", 0)
        .says(&["run one continues", "reused edit"]);
    assert_eq!(project.run("edit --quiet", 0).stderr, "");
}

#[test]
fn a_terminal_gets_a_live_view_and_the_output_as_text() {
    let project = project();
    let mut terminal = project.on_terminal("gate");
    let mut shown = terminal.stdout.take().unwrap();
    let mut screen = Vec::new();
    while !String::from_utf8_lossy(&screen).contains("1 running") {
        let mut byte = [0];
        shown.read_exact(&mut byte).unwrap();
        screen.push(byte[0]);
    }
    project.write("gate", "");
    let rest = std::io::read_to_string(shown).unwrap();
    // The view is erased before the next frame.
    assert!(
        rest.contains("\u{1b}[0J") && rest.ends_with("before\r\nafter\r\n"),
        "{rest:?}"
    );
    assert!(terminal.wait().unwrap().success());

    let screen = project
        .on_terminal("edit")
        .wait_with_output()
        .unwrap()
        .stdout;
    let screen = String::from_utf8(screen).unwrap();
    assert!(
        screen.contains("odd \\u{1b}]0;title") && !screen.contains("\u{1b}]0"),
        "{screen:?}"
    );
}

#[test]
fn a_store_is_private_and_takes_no_directory_that_is_in_use() {
    let project = project();
    project
        .run("edit --store repo", 2)
        .says(&["holds other files and no store"]);
    std::fs::create_dir(project.path("runs")).unwrap();
    project.run("edit --store runs", 0);
    assert_eq!(
        project.path("runs").metadata().unwrap().mode() & 0o777,
        0o700
    );
    assert_eq!(project.read("runs/.gitignore"), "*\n");
}

#[test]
fn json_holds_the_exact_output() {
    let report = project().run("edit --json", 0).is_inert().json();
    assert_eq!(
        report["output"],
        "odd \u{1b}]0;title\u{7}\u{1b}[2J\u{9b}2J\u{202e} text\n"
    );
    assert_eq!(report["run"]["status"], "succeeded");
    assert_eq!(report["nodes"][0]["id"], "edit");
}

#[test]
fn a_failure_is_explained() {
    let failed = project().run("fail --run one --quiet --store elsewhere", 1);
    failed.is_inert().says(&[
        "build failed",
        "no such crate",
        "exit code 3",
        "stdout compiling",
        "1 failed, 1 skipped",
        "agentflow show one --store elsewhere",
        "--run one",
    ]);
    assert_eq!(failed.stdout, "");
}

#[test]
fn exit_codes_tell_the_endings_apart() {
    let project = project();
    project
        .run("panic", 70)
        .says(&["parse failed", "panicked: a number"]);
    project
        .run("edit --run ../x", 2)
        .says(&["not a valid run name"]);
    project.run("edit --unknown", 2);

    project.write("profile.toml", "name = 'p'\nagent = 'terminus'");
    for line in ["plan --json", "plan --plan --json"] {
        let refusal = project.run(line, 2).json();
        assert_eq!(refusal["problems"][0]["location"][2], "model", "{refusal}");
    }
}

#[test]
fn a_plan_shows_prompts_config_and_mounts_and_starts_nothing() {
    let project = project();
    let plan = project.run("plan --plan", 0);
    plan.says(&[
        "prompt Count the words in a b.",
        "agentflow.config.toml",
        "approval_policy = \"never\"",
        "path /data",
        "/workspace (the workspace, writable)",
        "path /run/secrets/provider",
        "second actor needs first",
        "(known once its input is)",
    ]);
    assert!(!plan.stdout.contains("/run/secrets/unused") && !plan.stdout.contains("sk-not"));

    let plan = project.run("plan --plan --json", 0).json();
    assert!(
        plan["invocations"]["first"]["stdin"]
            .as_str()
            .unwrap()
            .starts_with("Count the words")
    );
    assert!(!project.path(".agentflow").exists());
}
