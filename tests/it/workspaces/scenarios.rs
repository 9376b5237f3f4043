//! What must hold on every target. The module around this one says which.

use std::{fs, path::PathBuf};

use agentflow::{
    Workspace, prelude::*, store::StoreError, trace::FailureClass, workspace::ChangeKind,
};

use super::target;

/// A user's directory with a store inside it, as `ResilientOrchestrator::open(".agentflow")` has.
pub struct Project {
    pub directory: PathBuf,
    pub orchestrator: ResilientOrchestrator,
    pub scratch: PathBuf,
    _home: tempfile::TempDir,
}

impl Project {
    pub fn new(script: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let [directory, scratch] = ["project", "scratch"].map(|name| home.path().join(name));
        fs::create_dir(&scratch).unwrap();
        let orchestrator = ResilientOrchestrator::open(directory.join(".agentflow")).unwrap();
        let project = Self {
            orchestrator: orchestrator.scratch_dir(&scratch),
            directory,
            scratch,
            _home: home,
        };
        project.sh(script);
        project
    }

    /// Runs a script in the user's directory.
    pub fn sh(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("sh");
        let output = shell
            .args(["-ec", script])
            .current_dir(&self.directory)
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }
}

pub fn sh(script: impl Into<String>) -> Command {
    Command::new("sh").arg("-ec").arg(script.into())
}

#[tokio::test]
async fn changes_flow_along_edges_and_reach_the_user_only_on_apply() {
    let project =
        Project::new("echo '*.log' > .gitignore; echo old | tee edited gone; touch x.log");
    let graph = graph!(
        "flow",
        target = &target(),
        workspace = &project.directory,
        {
            let write = sh(
                r#"echo new > edited; rm gone; ln -s edited link; mkdir empty; touch y.log
            printf '\000\377' > "$(printf 'odd \n name')"; echo 'echo ran' > tool; chmod 750 tool"#,
            );
            let beside = sh("LC_ALL=C ls -A");
            #[node(after(write))]
            let between = async {};
            #[node(after(between))]
            let read = sh(
                "cat link; ./tool; stat -c %a tool; od -An -tx1 odd*; ls -d empty; test ! -e y.log",
            );
            (beside, read)
        }
    )
    .unwrap();
    let run = project.orchestrator.run(&graph).await.unwrap();
    let (beside, read) = run.output().unwrap();
    assert_eq!(beside.stdout, ".gitignore\nedited\ngone\n");
    assert_eq!(read.stdout, "new\nran\n750\n 00 ff\nempty\n");

    let diff = run.node_diff("write").unwrap();
    assert_eq!(diff, run.diff().unwrap());
    assert_eq!(
        (diff.files[1].path.as_str(), diff.files[1].kind),
        ("gone", ChangeKind::Deleted)
    );
    assert!(diff.to_string().contains("-old\n+new\n"), "{diff}");
    assert_eq!(fs::read_dir(&project.scratch).unwrap().count(), 0);

    assert_eq!(
        project.sh("cat edited gone; echo mine > gone"),
        "old\nold\n"
    );
    let refusal = run.apply().unwrap_err();
    assert!(matches!(refusal, StoreError::Workspace(_)), "{refusal}");
    assert!(
        refusal.to_string().contains(r#""gone" changed"#),
        "{refusal}"
    );
    assert_eq!(project.sh("cat edited; echo old > gone"), "old\n");
    run.apply().unwrap();
    assert_eq!(
        project.sh("cat link; ./tool; test ! -e gone; test -e x.log"),
        "new\nran\n"
    );
}

#[tokio::test]
async fn nodes_start_empty_when_no_workspace_is_named() {
    let project = Project::new("touch mine");
    let graph = graph!("empty", target = &target(), {
        let first = sh("ls -A; touch made");
        #[node(after(first))]
        let second = sh("ls -A");
        (first, second)
    });
    let run = project.orchestrator.run(&graph.unwrap()).await.unwrap();
    let (first, second) = run.output().unwrap();
    assert_eq!([first.stdout, second.stdout], ["", "made\n"]);
}

#[tokio::test]
async fn fifty_parallel_writers_merge() {
    let project = Project::new("for n in $(seq 0 49); do echo \"old $n\"; echo; done > shared");
    let graph = graph!(
        "fifty",
        target = &target(),
        workspace = &project.directory,
        concurrency = 8,
        {
            let writers = for n in 0..50 {
                sh(format!(
                    "sed 's/^old {n}$/new {n}/' shared > next; cat next > shared; rm next; echo {n} > own-{n}"
                ))
            };
            #[node(after(writers))]
            let all = sh("cat shared; cat own-* | sort -n");
            all
        }
    );
    let run = project.orchestrator.run(&graph.unwrap()).await.unwrap();
    let lines = (0..50)
        .map(|n| format!("new {n}\n\n"))
        .chain((0..50).map(|n| format!("{n}\n")));
    assert_eq!(run.output().unwrap().stdout, String::from_iter(lines));
    assert_eq!(run.diff().unwrap().files.len(), 51);
}

#[tokio::test]
async fn a_conflict_names_the_file_and_a_judge_can_pick_a_side() {
    let project = Project::new("echo old > answer");
    let graph = graph!(
        "rivals",
        target = &target(),
        workspace = &project.directory,
        {
            let left = sh("echo left > answer");
            let right = sh("echo right > answer");
            #[node(after(left, right), fallible)]
            let both = sh("cat answer");
            #[node(after(left, right), workspace(right))]
            let judge = sh("cat answer");
            (both, judge)
        }
    );
    let run = project.orchestrator.run(&graph.unwrap()).await.unwrap();
    let (both, judge) = run.output().unwrap();
    let failure = both.unwrap_err();
    assert_eq!(failure.class, FailureClass::Conflict);
    assert!(failure.message.contains(r#""answer""#), "{failure}");
    assert_eq!(judge.stdout, "right\n");
    run.apply_with(Some("judge"), None).unwrap();
    assert_eq!(project.sh("cat answer"), "right\n");
}

#[tokio::test]
async fn a_retry_starts_clean_and_a_failed_attempt_keeps_its_diff() {
    let project = Project::new("");
    let workspace = Workspace::dir(&project.directory).cache("tries", "cache");
    let graph = graph!("retry", target = &target(), workspace = workspace, {
        #[node(retries = 1)]
        let flaky =
            sh("ls; test -e cache/tried && exit; touch cache/tried; echo x > litter; exit 1");
        flaky
    });
    let run = project.orchestrator.run(&graph.unwrap()).await.unwrap();
    assert_eq!(run.output().unwrap().stdout, "cache\n");
    let failed = run.node("flaky").unwrap().attempts[0].workspace.unwrap();
    assert_eq!(run.diff_of(failed).unwrap().files[0].path, "litter");
    assert!(run.diff().unwrap().is_empty());
}

#[tokio::test]
async fn a_fix_loop_builds_only_what_each_round_changed() {
    let project =
        Project::new("printf 'out\\nlib\\n' > .gitignore; mkdir lib; touch lib/dep a.c b.c");
    let workspace = Workspace::dir(&project.directory)
        .include("lib")
        .cache("build", "out");
    let graph = graph!("fix", target = &target(), workspace = workspace, {
        let mut built = String::new();
        #[node(max_rounds = 4)]
        let rounds = loop {
            let edit = sh("echo fix >> a.c");
            #[node(after(edit))]
            let build = sh("test -e lib/dep; for c in *.c; do cmp -s $c out/$c || { cp $c out; printf $c,; }; done
                test $(wc -l < a.c) = 3")
            .allow_failure();
            if build.success() {
                break format!("{built}{}", build.stdout);
            }
            built = format!("{built}{} ", build.stdout);
        };
        rounds
    });
    let run = project.orchestrator.run(&graph.unwrap()).await.unwrap();
    assert_eq!(run.output().unwrap(), "a.c,b.c, a.c, a.c,");
    assert_eq!(run.diff().unwrap().files.len(), 1);
}

#[tokio::test]
async fn a_continued_run_reuses_nodes_until_the_directory_changes() {
    let project = Project::new("echo 1 > input");
    let graph = graph!(
        "again",
        target = &target(),
        workspace = &project.directory,
        {
            let copy = sh("cp input output");
            #[node(after(copy))]
            let show = sh("cat output");
            show
        }
    )
    .unwrap();
    for (edit, output, attempts) in [
        ("", "1\n", 1),
        ("touch input", "1\n", 1),
        ("echo 2 > input", "2\n", 2),
    ] {
        project.sh(edit);
        let run = project
            .orchestrator
            .run_named("again", &graph)
            .await
            .unwrap();
        assert_eq!(run.output().unwrap().stdout, output);
        assert_eq!(run.node("show").unwrap().attempts.len(), attempts, "{edit}");
        project.orchestrator.store().collect_snapshots().unwrap();
        assert!(run.diff().unwrap().to_string().ends_with(output));
    }
}

#[tokio::test]
async fn a_live_directory_is_written_in_place() {
    let project = Project::new("mkdir live");
    let live = Workspace::live(project.directory.join("live"));
    let graph = graph!("live", target = &target(), workspace = live, {
        let write = sh("echo here > file");
        write
    });
    project
        .orchestrator
        .run(&graph.unwrap())
        .await
        .unwrap()
        .output()
        .unwrap();
    assert_eq!(project.sh("cat live/file"), "here\n");
}
