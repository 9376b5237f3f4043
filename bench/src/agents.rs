//! The time that a node takes beyond its agent's own.

use agentflow::{
    prelude::*,
    testing::{Script, ScriptedModel, Step},
};

const NODES: usize = 5;

#[actor(id = "bench.greeter", version = "1", instructions = "Say hello.")]
struct Greeter {}

/// Prints each backend's median times in milliseconds: the whole attempt, and the part of it
/// before the agent is started and after its last event.
pub async fn run(orchestrator: ResilientOrchestrator) -> Result<(), BoxError> {
    let model = ScriptedModel::start(Script::new().otherwise([Step::text("Hello.")])).await?;
    for backend in ["codex", "claude", "pi", "terminus"] {
        let (profile, docker) = (
            model.profile(backend).build()?,
            model.docker("agentflow-agents"),
        );
        let graph = graph!(
            "agents",
            profile = &profile,
            target = &docker,
            concurrency = 1,
            {
                let all = for _item in 0..NODES {
                    Greeter {}
                };
                all
            }
        )?;
        let run = orchestrator.run(&graph).await?;
        run.output()?;

        let (mut totals, mut overheads) = (Vec::new(), Vec::new());
        for node in run.nodes()? {
            let Some(attempt) = node.attempt() else {
                continue;
            };
            let times = run
                .files(&node.id, attempt.number)
                .trace()?
                .map(|entry| entry.map(|entry| entry.at_ms));
            let times = times.collect::<Result<Vec<_>, _>>()?;
            let total = attempt.finished_ms.ok_or("an attempt has no end")? - attempt.started_ms;
            totals.push(total);
            overheads.push(total - (times[times.len() - 1] - times[0]));
        }
        totals.sort_unstable();
        overheads.sort_unstable();
        println!("{backend} {} {}", totals[NODES / 2], overheads[NODES / 2]);
    }
    Ok(())
}
