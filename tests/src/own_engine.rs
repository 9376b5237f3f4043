//! A Docker engine that belongs to one test.

use std::{path::Path, process::Stdio};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};

/// An engine with only `agentflow-busybox`, which a test may stop and start without disturbing
/// the others. It is removed when this value is dropped or the process dies.
///
/// Starting one needs root, so `scripts/test` leaves out tests with `own_engine` in their name
/// where it has none.
pub struct OwnEngine {
    host: String,
    orders: ChildStdin,
    replies: Lines<BufReader<ChildStdout>>,
}

impl OwnEngine {
    /// Starts the engine and waits until it has the image.
    pub async fn new() -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/lib/own-engine");
        let mut child = Command::new(script)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("the script runs");
        let mut engine = Self {
            host: String::new(),
            orders: child.stdin.take().expect("stdin is piped"),
            replies: BufReader::new(child.stdout.take().expect("stdout is piped")).lines(),
        };
        engine.host = engine.reply().await;
        engine
    }

    /// The engine's address, in the form of `DOCKER_HOST`. A restart keeps it.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// Where the engine keeps its socket, its log, its state and the file `pid`.
    pub fn directory(&self) -> &Path {
        let socket = Path::new(self.host.trim_start_matches("unix://"));
        socket.parent().expect("a socket is in a directory")
    }

    /// Shuts the engine down in good order, which stops its containers.
    pub async fn stop(&mut self) {
        self.order("stop").await;
    }

    /// Kills the engine, as a crash would. Its containers run on until the next start.
    pub async fn kill(&mut self) {
        self.order("kill").await;
    }

    /// Starts the engine again and waits until it answers.
    pub async fn start(&mut self) {
        self.order("start").await;
    }

    async fn order(&mut self, order: &str) {
        let line = format!("{order}\n");
        let sent = self.orders.write_all(line.as_bytes()).await;
        sent.expect("the script reads orders");
        assert_eq!(self.reply().await, order);
    }

    async fn reply(&mut self) -> String {
        let line = self.replies.next_line().await.expect("the reply is text");
        line.expect("the engine's script failed, and said why on stderr")
    }
}
