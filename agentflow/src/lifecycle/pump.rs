//! Runs one process of an attempt: masks its output, logs it, and holds it to its time limits.

use std::{
    collections::VecDeque,
    convert::Infallible,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

use super::{guarded, stop::Stop};
use crate::{
    RelativePath,
    store::AttemptFiles,
    target::{Exit, Invocation, Output, Runner, Sandbox, SandboxSpec},
    trace::{FailureClass, Mask, NodeFailure, Stage},
};

const GRACE: Duration = Duration::from_secs(3);

/// A process that is stuck printing fails alone, before it fills the disk under the whole run.
const LONGEST_LOG: u64 = 4 << 30;

/// How much of each stream a command yields.
const TAIL: usize = 4 << 20;

/// Takes a process's standard output, masked.
pub(super) trait Listener: Send {
    /// An error ends the process.
    fn hear(&mut self, bytes: &[u8]) -> Result<(), NodeFailure>;

    /// Whether the process has said all that matters, and only has to exit.
    fn is_done(&self) -> bool {
        false
    }
}

/// How long a process may be silent, and may linger once it is done.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub(super) idle: Option<Duration>,
    pub(super) linger: Duration,
}

/// An open sandbox, with its logs and its deadline.
pub(super) struct Session {
    sandbox: Box<dyn Sandbox>,
    stdout: Log,
    stderr: Log,
    stop: Stop,
    timeout: Duration,
    deadline: Instant,
    /// Whether a process has been launched whose files have not been collected.
    is_live: bool,
}

/// The time `span` from now. A span too long for the clock, such as `Duration::MAX`, means never.
fn after(span: Duration) -> Instant {
    Instant::now() + span.min(Duration::from_secs(u32::MAX.into()))
}

fn of_runner(failure: NodeFailure) -> NodeFailure {
    failure.if_host_fault(Stage::Runner)
}

fn timed_out(timeout: Duration) -> NodeFailure {
    NodeFailure::new(
        FailureClass::Timeout,
        format_args!("it did not finish within its timeout of {timeout:?}"),
    )
}

/// Awaits a call of the runner that starts something, unless the attempt must end first.
async fn within<T>(
    stop: &Stop,
    deadline: Instant,
    timeout: Duration,
    call: impl Future<Output = Result<T, NodeFailure>>,
) -> Result<T, NodeFailure> {
    let timed = async {
        tokio::time::timeout_at(deadline, guarded(Stage::Runner, call))
            .await
            .map_err(|_| timed_out(timeout))?
    };
    stop.or(timed).await.map_err(of_runner)
}

impl Session {
    pub(super) async fn open(
        runner: &dyn Runner,
        spec: SandboxSpec,
        files: &AttemptFiles,
        stop: Stop,
    ) -> Result<Self, NodeFailure> {
        let (timeout, deadline) = (spec.timeout, after(spec.timeout));
        let sandbox = within(&stop, deadline, timeout, async { runner.open(spec).await }).await?;
        Ok(Self {
            sandbox,
            stdout: Log::new(files.stdout()),
            stderr: Log::new(files.stderr()),
            stop,
            timeout,
            deadline,
            is_live: false,
        })
    }

    pub(super) async fn launch(&mut self, invocation: &Invocation) -> Result<Mask, NodeFailure> {
        self.is_live = true;
        within(
            &self.stop,
            self.deadline,
            self.timeout,
            self.sandbox.launch(invocation),
        )
        .await
    }

    /// Follows the process to its end, and collects its files. The exit is `None` if it had to be
    /// stopped after it was done.
    pub(super) async fn follow(
        &mut self,
        mask: &Mask,
        patience: Patience,
        listener: &mut dyn Listener,
        stderr: &mut Tail,
    ) -> Result<Option<Exit>, NodeFailure> {
        let (mut masked_out, mut masked_err) = (mask.stream(), mask.stream());
        let mut stopped = std::pin::pin!(self.stop.stopped());
        let mut alarm = std::pin::pin!(sleep_until(self.deadline));
        let mut lingering_until = None;
        let ended = loop {
            if listener.is_done() {
                lingering_until.get_or_insert_with(|| after(patience.linger));
            }
            let patient_until = lingering_until.or_else(|| patience.idle.map(after));
            let wake_at = patient_until.map_or(self.deadline, |until| until.min(self.deadline));
            alarm.as_mut().reset(wake_at);
            let output = tokio::select! {
                // First, so that a process that never pauses can still be ended.
                biased;
                interruption = &mut stopped => break Err(interruption),
                () = &mut alarm => break Err(match patience.idle.filter(|_| wake_at < self.deadline) {
                    Some(idle) => NodeFailure::new(FailureClass::Timeout, format_args!("it printed nothing for {idle:?}, its idle timeout")),
                    None => timed_out(self.timeout),
                }),
                output = self.sandbox.next() => output,
            };
            match output {
                Ok(Output::Stdout(bytes)) => self.stdout.pass(masked_out.push(&bytes), listener)?,
                Ok(Output::Stderr(bytes)) => self.stderr.pass(masked_err.push(&bytes), stderr)?,
                Ok(Output::Exited(exit)) => break Ok(exit),
                Err(failure) => break Err(of_runner(failure)),
            }
        };
        self.stdout.pass(masked_out.finish(), listener)?;
        self.stderr.pass(masked_err.finish(), stderr)?;
        let exit = match ended {
            Ok(exit) => Some(exit),
            // Whatever cut the wait short, a result that has arrived is kept.
            Err(_) if listener.is_done() => {
                // With the engine gone, the lifeline has already ended the process.
                if let Err(failure) = self.sandbox.stop().await {
                    tracing::warn!(%failure, "could not stop an agent that had finished");
                }
                None
            }
            Err(failure) => return Err(failure),
        };
        self.is_live = false;
        self.sandbox.collect(mask).await.map_err(of_runner)?;
        Ok(exit)
    }

    /// Awaits the judgement of an answer. It gets a little longer than the attempt itself, so that
    /// an answer which arrived just in time is not lost.
    pub(super) fn with_grace<T, F: Future<Output = Result<T, NodeFailure>>>(
        &self,
        judgement: F,
    ) -> impl Future<Output = F::Output> + use<T, F> {
        let (stop, deadline, timeout) = (self.stop.clone(), self.deadline, self.timeout);
        async move {
            let overdue = async {
                let Err(failure) = within(
                    &stop,
                    deadline,
                    timeout,
                    std::future::pending::<Result<Infallible, _>>(),
                )
                .await;
                tokio::time::sleep(GRACE).await;
                failure
            };
            tokio::select! {
            biased;
            verdict = judgement => verdict,
            failure = overdue => Err(failure),
            }
        }
    }

    /// Ends the process if one is left, and copies the runtime directory to `destination`: the
    /// paths in `keep`, or all of it.
    pub(super) async fn wind_up(
        mut self,
        mask: &Mask,
        destination: Option<PathBuf>,
        keep: Option<&[RelativePath]>,
    ) -> Result<(), NodeFailure> {
        if self.is_live {
            self.sandbox.stop().await?;
            self.sandbox.collect(mask).await?;
        }
        // These files are for inspection. The work itself is worth more than they are.
        if let Some(destination) = destination
            && let Err(failure) = self.sandbox.export(keep, &destination, mask).await
        {
            tracing::warn!(failure = %mask.text(&failure.message), "could not keep the agent's runtime files");
        }
        Ok(())
    }
}

/// The failure of a process that the kernel killed for its memory.
pub(super) fn out_of_memory(exit: Exit) -> NodeFailure {
    let failure = NodeFailure::new(
        FailureClass::OutOfMemory,
        "it was killed for exceeding its memory limit; raise the target's limit",
    );
    NodeFailure {
        exit_code: Some(exit.code),
        ..failure
    }
}

/// A file that is made when there is first something to put in it.
pub(super) struct Log {
    path: PathBuf,
    file: Option<File>,
    room: u64,
}

impl Log {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            room: LONGEST_LOG,
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), NodeFailure> {
        if bytes.is_empty() {
            return Ok(());
        }
        let too_long = || {
            NodeFailure::new(
                FailureClass::Limit,
                format_args!("it printed more than {} GiB", LONGEST_LOG >> 30),
            )
        };
        self.room = self
            .room
            .checked_sub(bytes.len() as u64)
            .ok_or_else(too_long)?;
        let failed = |path: &PathBuf, error| {
            NodeFailure::infrastructure(format_args!("writing {}", path.display()), &error)
                .at(Stage::Runner)
        };
        self.append(bytes)
            .map_err(|error| failed(&self.path, error))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                self.file
                    .insert(File::options().create(true).append(true).open(&self.path)?)
            }
        };
        file.write_all(bytes)
    }

    fn pass(&mut self, bytes: &[u8], listener: &mut dyn Listener) -> Result<(), NodeFailure> {
        self.write(bytes)?;
        listener.hear(bytes)
    }
}

/// The end of a stream.
#[derive(Default)]
pub(super) struct Tail {
    bytes: VecDeque<u8>,
    dropped: u64,
}

impl Listener for Tail {
    fn hear(&mut self, bytes: &[u8]) -> Result<(), NodeFailure> {
        let kept = &bytes[bytes.len().saturating_sub(TAIL)..];
        let excess = (self.bytes.len() + kept.len()).saturating_sub(TAIL);
        self.dropped += (excess + bytes.len() - kept.len()) as u64;
        self.bytes.drain(..excess);
        self.bytes.extend(kept);
        Ok(())
    }
}

impl Tail {
    pub(super) fn into_text(mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        match self.dropped {
            0 => text.into_owned(),
            dropped => format!("[the first {dropped} bytes are only in the attempt's log]\n{text}"),
        }
    }
}

/// The last lines of a text, as many as a message can quote.
pub(super) fn last_lines(text: &str) -> &str {
    let text = text.trim_end();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(4096))..];
    end.rmatch_indices('\n')
        .nth(19)
        .map_or(end, |(newline, _)| &end[newline + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_refuses_what_is_past_its_limit() {
        let directory = tempfile::tempdir().unwrap();
        let mut log = Log {
            room: 5,
            ..Log::new(directory.path().join("log"))
        };
        log.write(b"12345").unwrap();
        assert_eq!(
            log.write(b"6").unwrap_err().to_string(),
            "limit: it printed more than 4 GiB"
        );
        assert_eq!(fs::read(&log.path).unwrap(), b"12345");
    }

    #[test]
    fn a_tail_says_how_much_it_dropped() {
        let mut tail = Tail::default();
        for piece in [vec![b'a'; 3], vec![b'b'; TAIL + 2], vec![b'c'; 4]] {
            tail.hear(&piece).unwrap();
        }
        let expected = format!(
            "[the first 9 bytes are only in the attempt's log]\n{}cccc",
            "b".repeat(TAIL - 4)
        );
        assert!(tail.into_text() == expected);
    }
}
