//! A run belongs to its process from the first moment of a start.

use std::sync::Arc;

use agentflow::{
    RunError,
    prelude::*,
    store::StoreError,
    target::{Provisioned, Runner, Sandbox, SandboxSpec, Target, TargetKind},
};
use agentflow_tests::Shell;
use tokio::sync::Notify;

/// Says that it has begun to pull an image, and never finishes.
struct SlowPull(Arc<Notify>);

#[agentflow::async_trait]
impl Runner for SlowPull {
    async fn provision(
        &self,
        _: &Target,
        _: &(dyn for<'a> Fn(&'a str) + Send + Sync),
    ) -> Result<Provisioned, NodeFailure> {
        self.0.notify_one();
        std::future::pending().await
    }

    async fn open(&self, _: SandboxSpec) -> Result<Box<dyn Sandbox>, NodeFailure> {
        unreachable!("no target is ever ready")
    }

    async fn sweep(&self, _: &Target, _: &str) -> Result<(), NodeFailure> {
        Ok(())
    }

    async fn shutdown(&self) -> Result<(), NodeFailure> {
        Ok(())
    }
}

#[tokio::test]
async fn a_run_that_is_getting_ready_can_be_cancelled_and_not_deleted() -> Result<(), BoxError> {
    let graph = graph!("slow", target = &Local::new(), { Command::new("true") })?;
    let orchestrator = Shell::orchestrator();
    let earlier = orchestrator.run_named("run", &graph).await?;

    let pulling = Arc::new(Notify::new());
    let runner = Arc::new(SlowPull(Arc::clone(&pulling)));
    let orchestrator = orchestrator.runner(TargetKind::Local, move |_| runner.clone());
    let meddle = async {
        pulling.notified().await;
        (earlier.store().remove("run"), earlier.cancel())
    };
    let (continued, (removed, cancelled)) =
        tokio::join!(orchestrator.run_named("run", &graph), meddle);
    assert!(matches!(removed, Err(StoreError::Owned { .. })));
    assert!(cancelled? && matches!(continued, Err(RunError::Cancelled)));
    Ok(())
}
