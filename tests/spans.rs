//! What a `tracing` subscriber sees.

use std::{fs, sync::Arc};

use agentflow::prelude::*;
use tracing_subscriber::{filter::LevelFilter, fmt::format::FmtSpan, util::SubscriberInitExt};

#[tokio::test]
async fn an_attempt_is_inside_its_node_and_its_run() -> Result<(), BoxError> {
    let log = tempfile::NamedTempFile::new()?;
    let _subscribed = tracing_subscriber::fmt()
        .with_max_level(LevelFilter::INFO)
        .with_span_events(FmtSpan::NEW)
        .with_writer(Arc::new(log.reopen()?))
        .finish()
        .set_default();

    let graph = graph!("traced", {
        let answer = async { 42 };
        answer
    })?;
    ResilientOrchestrator::temporary()?
        .run_named("one", &graph)
        .await?;
    let log = fs::read_to_string(log)?;
    assert!(
        log.contains(r#"run{name=one graph="traced"}:node{id=answer}:attempt{number=1}"#),
        "{log}"
    );
    Ok(())
}
