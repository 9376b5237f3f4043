//! `agentflow ui`, as a process.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use agentflow_tests::Browser;

use super::{live::Running, project};

#[tokio::test]
async fn the_printed_address_shows_the_store() {
    let project = project();
    project.run("agentflow ui", 1).says(&["there is no store"]);
    agentflow::store::Store::open(project.path(".agentflow")).unwrap();
    let mut viewer = Running(
        project
            .command("agentflow ui")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let url = BufReader::new(viewer.0.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    Browser::open(&url).await.see("main", "No runs yet").await;

    let port = url.split([':', '/']).nth(4).unwrap();
    project
        .run(&format!("agentflow ui --port {port}"), 1)
        .says(&["choose another with `--port`"]);
}
