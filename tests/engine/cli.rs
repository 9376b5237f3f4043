//! The `agentflow` command with a real engine and the real agents.

use agentflow::prelude::*;
use agentflow_tests::Project;
use serde_json::Value;

fn project() -> Project {
    Project::new(env!("CARGO_BIN_EXE_front"))
}

#[tokio::test]
async fn every_backend_exports_a_trajectory_that_harbor_reads() -> Result<(), BoxError> {
    let project = project();
    project.run("agents --run all", 1).is_inert().says(&[
        "calls on_pi bash: printf",
        "refused failed cause authentication",
        "that key has expired",
        "4 succeeded, 1 failed",
    ]);
    let logs = project.run("agentflow logs all", 0);
    logs.is_inert()
        .says(&["on_claude calls | Bash", "on_codex result | odd"]);
    project
        .run("agentflow show all on_codex", 0)
        .says(&["220 tokens, $0.0220", "words.txt (6 bytes)"]);

    let mut trajectories = String::new();
    for backend in ["codex", "claude", "pi", "terminus"] {
        let exported = project.run(&format!("agentflow export all on_{backend}"), 0);
        let trajectory = exported.is_inert().json();
        assert_eq!(trajectory["agent"]["name"], backend);
        assert_eq!(
            trajectory["steps"][0]["message"],
            "Count the words in a b c."
        );
        let ran_the_command = |step: &Value| {
            step["tool_calls"][0]["arguments"]
                .to_string()
                .contains("words.txt")
                && step["observation"]["results"][0]["content"]
                    .to_string()
                    .contains("odd")
        };
        assert!(
            trajectory["steps"]
                .as_array()
                .unwrap()
                .iter()
                .any(ran_the_command),
            "{trajectory:#}"
        );
        let metrics = &trajectory["final_metrics"];
        assert!(metrics["total_prompt_tokens"].as_u64().unwrap() >= 200);
        assert_eq!(metrics["total_cost_usd"].is_number(), backend == "codex");
        trajectories += &exported.stdout;
    }
    project.run("agentflow export all refused --output refused.json", 0);
    trajectories += &project.read("refused.json");

    let validate = "import sys\nfrom harbor.models.trajectories import Trajectory\n\
                    print(len([Trajectory.model_validate_json(line) for line in sys.stdin]))";
    let graph = graph!("validate", target = &Docker::image("agentflow-agents"), {
        let harbor = Command::new("python3")
            .args(["-c", validate])
            .stdin(&trajectories);
        harbor
    })?;
    let run = ResilientOrchestrator::temporary()?.run(&graph).await?;
    assert_eq!(run.output()?.stdout, "5\n");
    Ok(())
}

#[test]
fn doctor_passes_the_image_and_says_how_to_fix_others() {
    let project = project();
    let findings = project.run("agentflow doctor --json", 0).json();
    let findings = findings.as_array().unwrap();
    assert!(findings.len() == 7 && findings.iter().all(|finding| finding["verdict"] == "ok"));

    let bare = project.run("agentflow doctor --image agentflow-busybox", 1);
    bare.says(&["ok container", "failed codex codex is not installed"]);
    let absent = project.run("agentflow doctor --image absent", 1);
    absent.says(&["failed image", "fix: agentflow image build --tag absent"]);
}

#[test]
fn doctor_tells_a_wrong_version_from_an_agent_that_was_left_out() {
    let project = project();
    let image = format!("agentflow-test-old-{:x}", fastrand::u64(..));
    let dockerfile = "FROM agentflow-busybox\nUSER 0\n\
                      RUN printf '#!/bin/sh\\necho 0.73.1' > /bin/pi && chmod 755 /bin/pi\n";
    project.write("Dockerfile", dockerfile);
    let docker = |args: &[&str]| {
        let mut docker = std::process::Command::new("docker");
        let output = docker
            .args(args)
            .current_dir(project.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    docker(&["build", "--tag", &image, "."]);
    let printed = project.run(&format!("agentflow doctor --image {image}"), 1);
    docker(&["rmi", &image]);
    printed.says(&[
        "absent codex",
        "failed pi pi says \"0.73.1\", and the adapter needs 1.",
    ]);
}

#[test]
fn a_failed_image_build_shows_the_step_and_its_output() {
    let line =
        "agentflow image build --base agentflow-busybox --agents pi --tag agentflow-test-never";
    project().run(line, 1).is_inert().says(&[
        "FROM ${BASE}",
        "apt-get: not found",
        "the build failed",
    ]);
}
