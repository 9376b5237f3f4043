//! The `agentflow` command.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    agentflow::cli::main().await
}
