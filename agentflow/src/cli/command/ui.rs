//! `agentflow ui`.

use std::io::{self, Write};

use clap::Args;

use super::InStore;
use crate::cli::{Exit, Result, Viewer};

#[derive(Args)]
pub(super) struct Ui {
    /// The port of 127.0.0.1 to listen on [default: a free one]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    #[command(flatten)]
    store: InStore,
}

impl Ui {
    /// No browser is started, because other users could read the token among its arguments.
    pub(super) async fn run(self) -> Result<Exit> {
        let Self { port, store } = self;
        let viewer = Viewer::bind(store.open()?, port).await.map_err(|error| {
            format!("can't listen on port {port}: {error}; choose another with `--port`")
        })?;
        writeln!(io::stdout(), "{}", viewer.url())?;
        writeln!(
            io::stderr(),
            "Open this address in a browser. Ctrl-C stops the viewer."
        )?;
        viewer.serve().await?;
        Ok(Exit::Success)
    }
}
