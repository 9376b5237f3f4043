//! The commands that come before a run.

use agentflow_tests::Printed;

use super::{PROFILE, project};

#[test]
fn check_reports_each_file_with_the_key_and_the_reason() {
    let project = project();
    project.write(
        "typo.toml",
        &format!("{PROFILE}modle = 'm'\n\"\\u001b[2J\" = 1"),
    );
    project.write(
        "override.toml",
        &format!("{PROFILE}extra_args = ['--model', 'other']"),
    );
    project
        .run("agentflow check profile.toml", 0)
        .says(&["ok: profile.toml"]);
    project
        .run("agentflow check typo.toml profile.toml override.toml", 1)
        .is_inert()
        .says(&[
            "typo.toml: modle: unknown key; did you mean `model`?",
            "ok: profile.toml",
            "override.toml: extra_args",
        ]);
    let verdicts = project
        .run("agentflow check profile.toml typo.toml --json", 1)
        .json();
    assert_eq!(verdicts[0]["digest"].as_str().unwrap().len(), 64);
    assert_eq!(verdicts[1]["problems"][1]["location"][1], "modle");
}

#[test]
fn check_takes_a_target_requirements_and_approvals() {
    let project = project();
    project.write("tool.js", "export default () => {}");
    let pi =
        "name = 'p'\nagent = 'pi'\nmodel = 'openai/m'\nsecret_env.OPENAI_API_KEY.path = '/k'\n";
    project.write(
        "profiles/pi.toml",
        &format!("{pi}extensions = ['../tool.js']"),
    );
    project.write("terminus.toml", &pi.replacen("'pi'", "'terminus'", 1));

    project
        .run("agentflow check profiles/pi.toml", 1)
        .says(&["outside the profile's directory"]);
    project.run("agentflow check profiles/pi.toml --approve tool.js", 0);
    project.run("agentflow check terminus.toml", 0);
    let refused = project.run(
        "agentflow check terminus.toml --target local --requires mcp",
        1,
    );
    refused.says(&["runs only in a container", "requires(mcp)"]);
}

#[test]
fn new_writes_a_project_and_overwrites_nothing() {
    let project = project();
    project.run("agentflow new flow --git https://example.test/a\"b", 0);
    let manifest = project.read("flow/Cargo.toml");
    assert!(manifest.contains("name = \"flow\""), "{manifest}");
    assert!(
        manifest.contains("agentflow = { git = 'https://example.test/a\"b' }"),
        "{manifest}"
    );
    project.run("agentflow check flow/profile.toml", 0);

    project
        .run("agentflow new repo", 1)
        .says(&["it is not empty"]);
    project.run("agentflow new 2fast", 1).says(&["--name"]);
    project
        .run("agentflow new other --path repo", 1)
        .says(&["source is not in repo"]);
    assert!(!project.path("2fast").exists() && !project.path("other").exists());
}

#[test]
fn doctor_says_what_to_do_about_a_missing_engine() {
    let project = project();
    let host = format!("unix://{}", project.path("absent.sock").display());
    let output = project
        .command("agentflow doctor")
        .env("DOCKER_HOST", host)
        .output();
    let printed = Printed::from(output.unwrap());
    assert_eq!(printed.code, Some(1));
    printed.says(&["failed engine", "absent.sock", "fix: install Docker"]);
}

#[test]
fn completions_name_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        project()
            .run(&format!("agentflow completions {shell}"), 0)
            .says(&["doctor", "older-than"]);
    }
}
