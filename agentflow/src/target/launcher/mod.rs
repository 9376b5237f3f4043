//! The host's side of `launcher.sh`, over any transport that carries bytes.
//!
//! A runner starts [`SHELL`] in a container that has [`CONTAINER_VARIABLE`], puts the
//! [staged](super::files::staged) files in place, and hands the shell's streams to
//! [`Launcher::start`]. The exit code comes in-band, so a stream that merely ends is never an exit.

pub(super) mod stream;

use std::{collections::VecDeque, fmt, io, pin::Pin};

use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use stream::{Part, Stream};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::{
    Exit, Invocation, Layout, Output, files,
    secret::{self, Fault},
};
use crate::trace::{FailureClass, Mask, NodeFailure};

/// The command that becomes a launcher. Until it is sent one it waits, and it exits at the end of
/// its standard input.
pub(crate) const SHELL: [&str; 2] = ["/bin/sh", "-s"];

/// The name and value of the variable without which the launcher refuses to run.
pub(crate) const CONTAINER_VARIABLE: (&str, &str) = ("AGENTFLOW_CONTAINER", "1");

/// The standard streams of a [`SHELL`]. Nothing may log them: secrets travel here.
pub(crate) struct Channel {
    /// Its standard input. Dropping this must close it.
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    /// What it prints.
    pub output: BoxStream<'static, io::Result<Chunk>>,
}

/// Some of what a [`SHELL`] printed.
pub(crate) enum Chunk {
    Stdout(Bytes),
    Stderr(Bytes),
}

impl Channel {
    /// Sends text to the shell.
    pub async fn send(&mut self, text: &str) -> io::Result<()> {
        self.input.write_all(text.as_bytes()).await?;
        self.input.flush().await
    }
}

/// The streams ended before the launcher did. Holds what is known of the cause, and no secret.
#[derive(Debug)]
pub(crate) struct Lost(String);

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why a process did not start.
#[derive(Debug)]
pub(crate) enum StartError {
    Refused(NodeFailure),
    Lost(Lost),
}

/// A running process. Dropping it closes the lifeline, which kills every process of the container
/// but its init. The shell waits for that even after it has reported the exit.
pub(crate) struct Launcher {
    channel: Channel,
    stdout: Stream,
    stderr: Stream,
    ready: VecDeque<Output>,
}

impl Launcher {
    /// Has the shell read the invocation's secrets and start it.
    pub async fn start(
        channel: Channel,
        invocation: &Invocation,
        layout: &Layout,
    ) -> Result<(Self, Mask), StartError> {
        invocation.check().map_err(StartError::Refused)?;
        // Ordinary output hardly ever ends with this first byte, so it is not held back.
        let marker = format!("\x1e{:032x}", fastrand::u128(..));
        let mut launcher = Self {
            channel,
            stdout: Stream::new(marker.as_bytes()),
            stderr: Stream::new(marker.as_bytes()),
            ready: VecDeque::new(),
        };
        // If this fails the output ends too, with the shell's own account of why.
        let script = script(invocation, layout, &marker);
        _ = launcher.channel.send(&script).await;
        while launcher.stdout.part == Part::Records {
            if let Err(lost) = launcher.receive().await {
                return Err(match launcher.stderr.records.trim_ascii() {
                    [] => StartError::Lost(lost),
                    said => StartError::Refused(unfit_shell(&String::from_utf8_lossy(said))),
                });
            }
        }
        let records = std::mem::take(&mut launcher.stdout.records);
        let mask = read_records(&records, invocation).map_err(StartError::Refused)?;
        Ok((launcher, mask))
    }

    /// The next thing that the process did. Cancel-safe. The launcher can't tell whether the
    /// process ran out of memory, and says that it did not.
    pub async fn next(&mut self) -> Result<Output, Lost> {
        loop {
            if let Some(output) = self.ready.pop_front() {
                return Ok(output);
            }
            if (self.stdout.part, self.stderr.part) == (Part::End, Part::End) {
                let code = String::from_utf8_lossy(&self.stdout.exit_code).parse();
                let code = code.map_err(|_| Lost("the launcher sent no exit code".into()))?;
                return Ok(Output::Exited(Exit::with_code(code)));
            }
            self.receive().await?;
        }
    }

    async fn receive(&mut self) -> Result<(), Lost> {
        let (bytes, output): (_, fn(_) -> _) = match self.channel.output.next().await {
            Some(Ok(Chunk::Stdout(chunk))) => (self.stdout.push(chunk), Output::Stdout),
            Some(Ok(Chunk::Stderr(chunk))) => (self.stderr.push(chunk), Output::Stderr),
            Some(Err(error)) => return Err(Lost(error.to_string())),
            None => return Err(Lost("its output ended with no exit code".into())),
        };
        if !bytes.is_empty() {
            self.ready.push_back(output(bytes));
        }
        Ok(())
    }
}

/// The launcher and its calls. They form one group, so a shell that gets half of them runs none.
fn script(invocation: &Invocation, layout: &Layout, marker: &str) -> String {
    let mut calls = String::new();
    let mut call = |function: &str, arguments: &[&str]| {
        calls.push_str(function);
        for argument in arguments {
            calls.push(' ');
            calls.push_str(&quote(argument));
        }
        calls.push('\n');
    };
    let largest = secret::LARGEST.to_string();
    call("begin", &[marker, &largest, &layout.workspace]);
    call("export", &[&format!("HOME={}", layout.home())]);
    for (name, value) in &invocation.env {
        call("export", &[&format!("{name}={value}")]);
    }
    for secret in &invocation.secrets {
        match &secret.env {
            Some(name) => call("secret", &[secret.file.path(), name.as_str()]),
            None => call("secret", &[secret.file.path()]),
        }
    }
    let stdin = match invocation.stdin.as_str() {
        "" => "/dev/null".into(),
        _ => layout.runtime_path(files::STDIN),
    };
    let mut arguments = vec![stdin.as_str(), &invocation.program];
    arguments.extend(invocation.args.iter().map(String::as_str));
    call("run", &arguments);
    format!("{}{{\n{calls}}}\n", include_str!("launcher.sh"))
}

/// `text` as one word of a POSIX shell.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The mask for the secrets that the launcher read, or its reason for refusing.
fn read_records(records: &[u8], invocation: &Invocation) -> Result<Mask, NodeFailure> {
    let mut secrets = Vec::new();
    for record in records.split(|&byte| byte == 0) {
        let fault = match record {
            [] => continue,
            [b'=', value @ ..] => {
                secrets.push(value);
                continue;
            }
            b"no-program" => return Err(invocation.not_found("in the image")),
            b"missing" => Some(Fault::Missing),
            b"not-a-file" => Some(Fault::NotAFile),
            b"unreadable" => Some(Fault::Unreadable),
            b"empty" => Some(Fault::Empty),
            b"not-text" => Some(Fault::NotText),
            b"too-large" => Some(Fault::TooLarge),
            _ => None,
        };
        return Err(match fault.zip(invocation.secrets.get(secrets.len())) {
            Some((fault, secret)) => fault.of(secret.file.path()),
            None => unfit_shell("it printed something of its own"),
        });
    }
    Ok(Mask::new(secrets))
}

fn unfit_shell(reason: &str) -> NodeFailure {
    let message =
        format_args!("the image needs a POSIX shell as /bin/sh, which failed: {reason:?}");
    NodeFailure::new(FailureClass::Infrastructure, message).transient(false)
}
