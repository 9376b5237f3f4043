//! The fan-out that `scripts/bench-kubernetes` measures: `kubernetes PODS SCRIPT`.

use agentflow::prelude::*;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let mut arguments = std::env::args().skip(1);
    let usage = "run scripts/bench-kubernetes";
    let pods: usize = arguments.next().ok_or(usage)?.parse().or(Err(usage))?;
    let script = arguments.next().ok_or(usage)?;

    let cluster = Kubernetes::image("agentflow-busybox");
    let fan_out = graph!("fan-out", target = &cluster, concurrency = pods, {
        let outputs = for _index in 0..pods {
            Command::new("sh").arg("-c").arg(script.clone())
        };
        outputs
    })?;
    let store = tempfile::tempdir()?;
    let orchestrator = ResilientOrchestrator::open(store.path())?;
    assert_eq!(orchestrator.run(&fan_out).await?.output()?.len(), pods);
    Ok(())
}
