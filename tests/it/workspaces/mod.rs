//! Workspaces through the orchestrator, on the host.

mod scenarios;

fn target() -> agentflow::target::Local {
    agentflow::target::Local::new()
}
