//! The commands that read and change a store.

use std::process::{Command, Stdio};

use serde_json::json;

use super::project;

#[test]
fn runs_show_and_logs_say_what_happened() {
    let project = project();
    project
        .run("agentflow runs", 1)
        .says(&["there is no store in .agentflow"]);
    project.run("edit --run good", 0);
    project.run("fail --run bad", 1);

    let run = |line| project.run(line, 0);
    run("agentflow runs").says(&["bad fail failed", "good edit succeeded"]);
    assert_eq!(run("agentflow runs --json").json()[1]["name"], "good");
    run("agentflow show").is_inert().says(&[
        "run bad failed",
        "no such crate",
        "ship async skipped",
    ]);
    run("agentflow show good edit")
        .is_inert()
        .says(&["modified notes.txt", "added odd.txt"]);
    assert_eq!(
        run("agentflow show bad build --json").is_inert().json()["failure"]["class"],
        "exit"
    );
    run("agentflow logs bad")
        .is_inert()
        .says(&["build stdout | compiling", "stderr | no such crate"]);
    let lines = run("agentflow logs bad build --json");
    let first = lines.is_inert().stdout.lines().next().unwrap();
    assert_eq!(
        first,
        r#"{"node":"build","attempt":1,"stdout":"compiling"}"#
    );

    for (line, reason) in [
        ("agentflow show absent", "`agentflow runs` lists them"),
        ("agentflow show bad absent", "no node"),
        ("agentflow logs bad absent --follow", "no node"),
        ("agentflow logs bad build --attempt 2", "it has had 1"),
        ("agentflow export bad build", "is no actor"),
        ("agentflow diff bad", "name one of its nodes"),
        ("agentflow cancel bad", "is not going"),
    ] {
        project.run(line, 1).says(&[reason]);
    }
}

#[test]
fn a_wide_run_shows_its_one_failure() {
    let project = project();
    project.run("wide --quiet", 0);
    let overview = project.run("agentflow show", 0);
    overview.says(&[
        "halves/250 async failed",
        "too large",
        "more nodes",
        "output 299",
    ]);
    assert!(overview.stdout.lines().count() < 60);
    project.run("agentflow show --all", 0).says(&["halves/299"]);
}

#[test]
fn a_piped_diff_is_a_patch_that_git_applies() {
    let project = project();
    project.run("edit --run one", 0);
    project.write("one.patch", &project.run("agentflow diff one", 0).stdout);
    let mut git = Command::new("git");
    git.args(["apply", "--whitespace=nowarn", "../one.patch"])
        .current_dir(project.path("repo"));
    assert!(git.status().unwrap().success());
    assert_eq!(project.read("repo/notes.txt"), "one\r\ntwo\r\n");

    let diff = project
        .run("agentflow diff one edit --json", 0)
        .is_inert()
        .json();
    assert_eq!(diff["files"][1]["kind"], "added");
}

#[test]
fn a_diff_that_would_mislead_is_refused() {
    let project = project();
    project.run("binary --run copied", 0);
    project
        .run("agentflow diff copied", 1)
        .says(&["incomplete, since image is not text"]);
    project.run("live --run direct", 0);
    for line in [
        "agentflow diff direct",
        "agentflow diff direct write",
        "agentflow apply direct --to new",
    ] {
        project
            .run(line, 1)
            .says(&["worked directly in its directory"]);
    }
}

#[test]
fn apply_writes_the_changes_unless_the_user_has_made_their_own() {
    let project = project();
    project.run("edit --run one", 0);
    project.write("repo/notes.txt", "mine\n");
    project.run("agentflow apply one", 1).says(&["notes.txt"]);
    assert!(!project.path("repo/odd.txt").exists());

    project.run("agentflow apply one edit --to copy", 0);
    assert_eq!(project.read("copy/notes.txt"), "one\r\ntwo\r\n");

    project.write("repo/notes.txt", "one\r\n");
    project.run("agentflow apply one", 0);
    assert_eq!(project.read("repo/notes.txt"), "one\r\ntwo\r\n");
}

#[test]
fn clean_deletes_only_what_it_is_told_to() {
    let project = project();
    project.run("edit --run a", 0);
    project.run("edit --run b", 0);
    let deleted = |line| project.run(line, 0).json()["runs"].clone();

    project.run("agentflow clean", 2);
    project.run("agentflow clean a absent", 1);
    assert_eq!(deleted("agentflow clean --older-than 1 --json"), json!([]));
    assert_eq!(
        deleted("agentflow clean --all --dry-run --json"),
        json!(["b", "a"])
    );
    assert_eq!(deleted("agentflow clean A --json"), json!(["a"]));
    assert!(!project.path(".agentflow/runs/a").exists());
    project.run("agentflow diff b", 0).says(&["+two"]);
    assert_eq!(
        deleted("agentflow clean --older-than 0 --json"),
        json!(["b"])
    );
}

#[test]
fn a_closed_pipe_is_no_error_and_hides_no_failure() {
    let project = project();
    for (line, code) in [
        ("fail --json --quiet", 1),
        ("agentflow logs", 0),
        ("agentflow completions zsh", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = project
            .command(line)
            .stdout(writer)
            .stderr(Stdio::null())
            .status()
            .unwrap();
        assert_eq!(status.code(), Some(code), "{line}");
    }
}
