//! One process on the host, with its children and its pipes.

use std::{
    io,
    os::{fd::AsFd, unix::process::ExitStatusExt},
    process::Stdio,
    time::Duration,
};

use bytes::{Bytes, BytesMut};
use futures_util::future::OptionFuture;
use rustix::process::{Pid, Signal};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, ChildStderr, ChildStdout, Command},
    time::{Instant, sleep_until, timeout},
};

use super::group::{self, Group};
use crate::target::{Exit, Output};

/// How long a process has to act on SIGTERM, and how long its pipes may outlive it.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Process {
    child: Child,
    id: Option<Pid>,
    /// Given back once the process has exited.
    group: Option<Group>,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exited: Option<(Exit, Instant)>,
}

impl Process {
    pub fn spawn(command: &mut Command, group: Group) -> io::Result<Self> {
        let mut child = command
            .process_group(group.id().as_raw_nonzero().get())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let id = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        group.note(id);
        Ok(Self {
            id,
            group: Some(group),
            stdout: Pipe::new(child.stdout.take()),
            stderr: Pipe::new(child.stderr.take()),
            exited: None,
            child,
        })
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> io::Result<Output> {
        loop {
            let is_open = self.stdout.is_open() || self.stderr.is_open();
            let deadline = match self.exited {
                Some((exit, _)) if !is_open => return Ok(Output::Exited(exit)),
                Some((_, at)) => Some(at + GRACE),
                None => None,
            };
            let output = tokio::select! {
                bytes = self.stdout.read(deadline), if self.stdout.is_open() => {
                    bytes?.map(Output::Stdout)
                }
                bytes = self.stderr.read(deadline), if self.stderr.is_open() => {
                    bytes?.map(Output::Stderr)
                }
                status = self.child.wait(), if self.exited.is_none() => {
                    let status = status?;
                    let code = status.code().or(status.signal().map(|signal| 128 + signal));
                    self.exited = Some((code.map_or(Exit::KILLED, Exit::with_code), Instant::now()));
                    self.kill();
                    None
                }
            };
            if let Some(output) = output {
                return Ok(output);
            }
        }
    }

    /// SIGTERM comes first, because agents run their tools in groups that only they know of.
    pub async fn stop(&mut self) -> io::Result<()> {
        self.signal(Signal::TERM);
        if let Ok(ended) = timeout(GRACE, self.discard_output()).await {
            return ended;
        }
        self.kill();
        self.discard_output().await
    }

    async fn discard_output(&mut self) -> io::Result<()> {
        while !matches!(self.next().await?, Output::Exited(_)) {}
        Ok(())
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = &self.group {
            // Some programs, such as `timeout`, make themselves the leader of a new group.
            for id in self.id.into_iter().chain([group.id()]) {
                group::signal(id, signal);
            }
        }
    }

    fn kill(&mut self) {
        if let (Some(_group), Some(id)) = (self.group.take(), self.id) {
            group::signal(id, Signal::KILL);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

struct Pipe<R> {
    reader: Option<R>,
    buffer: BytesMut,
}

impl<R: AsyncRead + AsFd + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        let buffer = BytesMut::new();
        Self { reader, buffer }
    }

    fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    /// The next bytes, or `None` at the end. A process that left the group can hold the pipe for
    /// ever, so at the deadline it ends with what it holds then.
    async fn read(&mut self, deadline: Option<Instant>) -> io::Result<Option<Bytes>> {
        let Some(reader) = &mut self.reader else {
            return Ok(None);
        };
        self.buffer.reserve(1 << 15);
        let expiry = OptionFuture::from(deadline.map(sleep_until));
        let is_at_end = tokio::select! {
            biased;
            Some(()) = expiry => {
                let mut rest = vec![0; rustix::io::ioctl_fionread(&*reader)? as usize];
                let length = rustix::io::read(&*reader, &mut rest).unwrap_or(0);
                self.buffer.extend_from_slice(&rest[..length]);
                true
            }
            length = reader.read_buf(&mut self.buffer) => length? == 0,
        };
        if is_at_end {
            self.reader = None;
        }
        Ok(Some(self.buffer.split().freeze()).filter(|bytes| !bytes.is_empty()))
    }
}
