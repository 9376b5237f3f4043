//! A node that prints a flood of agent events, through the mask and Codex's own decoder.

use std::{path::Path, sync::Arc};

use agentflow::{
    backend::{Adapter, AdapterRegistry, Decoder, Request},
    prelude::*,
    profile::{Capability, register_backend_capabilities},
    target::{Invocation, SecretUse},
};

#[actor(id = "bench.flood", version = "1", instructions = "{script}")]
struct Flood {
    script: String,
}

/// Runs the prompt as a script, and reads what it prints as Codex would have printed it.
struct Replay(Arc<dyn Adapter>);

impl Adapter for Replay {
    fn prepare(&self, request: &Request<'_>) -> Result<Invocation, NodeFailure> {
        let mut invocation = Invocation::new("sh");
        invocation.args = vec!["-c".into(), request.prompt.into()];
        let secrets = request.profile.secret_env.values();
        invocation.secrets = secrets
            .map(|file| SecretUse {
                file: file.clone(),
                env: None,
            })
            .collect();
        Ok(invocation)
    }

    fn decode(&self, request: &Request<'_>) -> Box<dyn Decoder> {
        self.0.decode(request)
    }
}

pub async fn run(
    orchestrator: ResilientOrchestrator,
    docker: Docker,
    file: &Path,
    script: String,
) -> Result<(), BoxError> {
    let mut adapters = AdapterRegistry::default();
    adapters.register(
        "replay",
        Replay(Arc::clone(adapters.get(&"codex".parse()?)?)),
    )?;
    register_backend_capabilities("replay", [Capability::ReadWrite])?;

    let key = file.with_extension("key");
    std::fs::write(&key, "sk-bench-0123456789abcdefghijklmnopqrstuvwxyz")?;
    let profile = AgentProfile::builder_for("replay", "replay")
        .secret_env("KEY", SecretRef::new("/run/secrets/key"))
        .build()?;
    let docker = docker
        .secret(key, "/run/secrets/key")
        .mount(Mount::read_only(file, "/events"));
    let graph = graph!("events", profile = &profile, target = &docker, {
        let flood = Flood { script };
        flood
    })?;
    assert_eq!(
        crate::run(orchestrator.adapters(adapters), graph).await?,
        "done"
    );
    Ok(())
}
