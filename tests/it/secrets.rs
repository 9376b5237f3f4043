//! What is kept of a login, around an agent that is `sh`.

use std::fs;

use agentflow::prelude::*;
use agentflow_tests::Shell;

/// Runs a `script` that fails, with the file of its `KEY` at `$FILE`. Returns its log and its kept `~/copy`.
async fn traces(script: &str) -> Result<[String; 2], BoxError> {
    let directory = tempfile::tempdir()?;
    let file = format!("{}/key", directory.path().display());
    fs::write(&file, r#"{"access_token": "the-first-token"}"#)?;
    let sh = Shell::profile("sh")
        .secret_env("KEY", SecretRef::new(&file))
        .build()?;
    let script = format!("FILE={file}; {script}");
    let graph = graph!("secrets", profile = &sh, target = &Local::new(), {
        #[node(post_result_timeout = std::time::Duration::from_secs(1))]
        let node = Shell::new(script);
        node
    })?;
    let run = Shell::orchestrator().run(&graph).await?;
    let files = run.files(&"node".parse()?, 1);
    let [log, copy] = [files.stdout(), files.runtime().join("home/copy")].map(fs::read_to_string);
    Ok([log?, copy?])
}

#[tokio::test]
async fn a_failed_attempt_keeps_its_home_without_the_token() -> Result<(), BoxError> {
    let traces = traces(r#"cut -d'"' -f4 $FILE | tee ~/copy; echo fail agent"#).await?;
    assert_eq!(traces, ["[masked]\nfail agent\n", "[masked]\n"]);
    Ok(())
}

#[tokio::test]
async fn a_token_that_the_agent_refreshes_is_masked_at_once() -> Result<(), BoxError> {
    let script = r#"old=$(cut -d'"' -f4 $FILE); sed s/first/next/ $FILE >~/new; cat ~/new >$FILE
                    echo $old $(cut -d'"' -f4 $FILE) | tee ~/copy; echo fail agent"#;
    let traces = traces(script).await?;
    assert_eq!(
        traces,
        ["[masked] [masked]\nfail agent\n", "[masked] [masked]\n"]
    );
    Ok(())
}

#[tokio::test]
async fn so_is_one_that_it_refreshes_as_it_is_stopped() -> Result<(), BoxError> {
    let script = r#"trap 'sed s/first/next/ $FILE >~/copy; cat ~/copy >$FILE; exit' TERM
                    echo fail agent; sleep 600 & wait"#;
    assert_eq!(traces(script).await?[1], r#"{"[masked]": "[masked]"}"#);
    Ok(())
}
