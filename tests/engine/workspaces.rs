//! Workspaces through the orchestrator, in containers.

#[path = "../it/workspaces/scenarios.rs"]
mod scenarios;

use agentflow::{
    prelude::*,
    testing::{Script, ScriptedModel, Step},
    trace::FailureClass,
};
use scenarios::{Project, sh};

fn target() -> Docker {
    Docker::image("agentflow-busybox")
}

#[tokio::test]
async fn git_works_in_a_container_and_cannot_reach_the_users_repository() {
    let project = Project::new(
        "git init -q; echo 1 > a; git add a; git remote add origin https://me:pw@example.invalid/r
         git -c user.name=test -c user.email=test@localhost commit -qm first; echo 2 > a",
    );
    let repository = "find .git -type f -exec cksum {} +";
    let before = project.sh(repository);
    let docker = Docker::image("agentflow-agents");
    let graph = graph!("git", target = &docker, workspace = &project.directory, {
        let commit = sh("echo 3 > a; git commit -qam mine; git config core.pager false");
        #[node(after(commit))]
        let look =
            sh("git log --format=%s; git remote -v; git config core.pager || git diff | tail -n 2");
        look
    });
    let run = project.orchestrator.run(&graph.unwrap()).await.unwrap();
    assert_eq!(run.output().unwrap().stdout, "first\n-1\n+3\n");
    assert_eq!(project.sh(repository), before);
}

#[actor(
    id = "test.worker",
    version = "1",
    instructions = "Do the {job}.",
    artifact(name = "report", path = "out/report.md")
)]
struct Worker {
    job: String,
}

#[tokio::test]
async fn an_agents_ignored_artifact_is_kept_and_its_secret_is_not() {
    let report = Step::shell("mkdir out; echo done > out/report.md; touch out/junk");
    let script = Script::new()
        .when("Do the report", [report, Step::text("ok")])
        .when_request(
            |_| true,
            [
                Step::from_request(|request| {
                    Step::shell(format!(
                        "echo {} > leak; touch other",
                        request.api_key().unwrap()
                    ))
                }),
                Step::text("ok"),
            ],
        );
    let model = ScriptedModel::start(script).await.unwrap();
    let (codex, docker) = (
        model.codex().build().unwrap(),
        model.docker("agentflow-agents"),
    );
    let project = Project::new("echo out > .gitignore");
    let graph = graph!(
        "agents",
        profile = &codex,
        target = &docker,
        workspace = &project.directory,
        {
            let report = Worker {
                job: "report".into(),
            };
            #[node(after(report))]
            let read = sh("ls out");
            #[node(fallible)]
            let leak = Worker {
                job: "other".into(),
            };
            (read, leak)
        }
    );
    let run = project.orchestrator.run(&graph.unwrap()).await.unwrap();
    let (read, leak) = run.output().unwrap();
    assert_eq!(read.stdout, "report.md\n");
    let artifact = run.artifact("report", "report").unwrap().unwrap();
    assert_eq!(std::fs::read_to_string(artifact).unwrap(), "done\n");

    let failure = leak.unwrap_err();
    assert_eq!(failure.class, FailureClass::Secret);
    assert!(failure.message.contains(r#""leak""#), "{failure}");
    assert_eq!(run.node_diff("leak").unwrap().files[0].path, "other");
    assert_eq!(
        project.sh(&format!("grep -rlF {} . || true", model.key())),
        ""
    );
}
