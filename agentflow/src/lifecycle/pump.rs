//! Runs one process of an attempt: masks its output, logs it, and holds it to its time limits.

use std::{path::PathBuf, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::{
    guarded,
    log::Log,
    output::{Listener, Sieve, Tail},
    stop::Stop,
};
use crate::{
    RelativePath,
    store::AttemptFiles,
    target::{Exit, Invocation, Output, Runner, Sandbox, SandboxSpec, files::LEFT_OUT},
    trace::{FailureClass, Mask, NodeFailure, Stage},
};

const GRACE: Duration = Duration::from_secs(3);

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

impl Session {
    pub(super) async fn open(
        runner: &dyn Runner,
        spec: SandboxSpec,
        files: &AttemptFiles,
        stop: Stop,
    ) -> Result<Self, NodeFailure> {
        let timeout = spec.timeout;
        let open = guarded(Stage::Runner, async { runner.open(spec).await });
        let sandbox = stop.or(open).await.map_err(of_runner)?;
        Ok(Self {
            sandbox,
            stdout: Log::new(files.stdout()),
            stderr: Log::new(files.stderr()),
            stop,
            timeout,
            // The wait for a place on a cluster takes none of the agent's time.
            deadline: after(timeout),
            is_live: false,
        })
    }

    pub(super) async fn launch(&mut self, invocation: &Invocation) -> Result<Mask, NodeFailure> {
        self.is_live = true;
        let launch = guarded(Stage::Runner, self.sandbox.launch(invocation));
        let timed = async {
            let launched = tokio::time::timeout_at(self.deadline, launch).await;
            launched.map_err(|_| timed_out(self.timeout))?
        };
        self.stop.or(timed).await.map_err(of_runner)
    }

    /// Follows the process to its end, and collects its files. The exit is `None` if it had to be
    /// stopped after it was done. `mask` gains the secrets that appear in the meantime.
    pub(super) async fn follow(
        &mut self,
        mask: &mut Mask,
        patience: Patience,
        listener: &mut dyn Listener,
        stderr: &mut Tail,
    ) -> Result<Option<Exit>, NodeFailure> {
        let (mut masked_out, mut masked_err) = (mask.stream(), mask.stream());
        let mut sieve = Sieve::new(listener.fragments());
        let stop = self.stop.clone();
        let mut stopped = std::pin::pin!(stop.stopped());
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
            if let Some(new) = self.sandbox.new_secrets() {
                *mask = mask.union(&new);
                masked_out.widen(mask);
                masked_err.widen(mask);
            }
            match output {
                Ok(Output::Stdout(bytes)) => self
                    .stdout
                    .pass(sieve.push(masked_out.push(&bytes)), listener)?,
                Ok(Output::Stderr(bytes)) => self.stderr.pass(masked_err.push(&bytes), stderr)?,
                Ok(Output::Exited(exit)) => break Ok(exit),
                Err(failure) => break Err(of_runner(failure)),
            }
        };
        self.stdout
            .pass(sieve.push(masked_out.finish()), listener)?;
        self.stderr.pass(masked_err.finish(), stderr)?;
        self.stdout.flush()?;
        self.stderr.flush()?;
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
        self.collect(mask).await.map_err(of_runner)?;
        Ok(exit)
    }

    /// Fetches the files of a process that is dead.
    async fn collect(&mut self, mask: &mut Mask) -> Result<(), NodeFailure> {
        self.is_live = false;
        if let Some(new) = self.sandbox.new_secrets() {
            *mask = mask.union(&new);
        }
        self.sandbox.collect(mask).await
    }

    /// Awaits the judgement of an answer. It gets a little longer than the attempt itself, so that
    /// an answer which arrived just in time, or which used up the budget, is not lost.
    pub(super) fn with_grace<T, F: Future<Output = Result<T, NodeFailure>>>(
        &self,
        judgement: F,
    ) -> impl Future<Output = F::Output> + use<T, F> {
        let (stop, deadline, timeout) = (self.stop.clone(), self.deadline, self.timeout);
        async move {
            let overdue = async {
                let cancelled = tokio::time::timeout_at(deadline, stop.cancelled()).await;
                tokio::time::sleep(GRACE).await;
                cancelled.unwrap_or_else(|_| timed_out(timeout))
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
        mask: &mut Mask,
        destination: Option<PathBuf>,
        keep: Option<&[RelativePath]>,
    ) -> Result<(), NodeFailure> {
        if self.is_live {
            self.sandbox.stop().await?;
            self.collect(mask).await?;
        }
        // These files are for inspection. The work itself is worth more than they are.
        if let Some(destination) = destination
            && let Err(failure) = self.sandbox.export(keep, &destination, mask).await
        {
            let reason = mask.text(&failure.message);
            tracing::warn!(%reason, "could not keep the agent's runtime files");
            let note = format!("The copying stopped, so files may be missing: {reason}\n");
            _ = Log::new(destination.join(LEFT_OUT)).write(note.as_bytes());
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
