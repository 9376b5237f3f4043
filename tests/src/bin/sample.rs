//! Writes a store for `tests/stores` into the current directory. See docs/testing.md.

#[tokio::main]
async fn main() -> Result<(), agentflow::BoxError> {
    agentflow_tests::sample::run(".".as_ref(), false).await?;
    Ok(())
}
