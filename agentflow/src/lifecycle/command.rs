//! The process of a command.

use std::time::Duration;

use super::{
    attempt::Attempt,
    output::{Tail, last_lines},
    pump::{Patience, Session, out_of_memory},
};
use crate::{
    Command, CommandOutput, NodeFailure, graph::value::Value, target::Invocation,
    trace::FailureClass,
};

pub(super) async fn run(
    attempt: &mut Attempt<'_>,
    session: &mut Session,
    command: &Command,
    invocation: &Invocation,
) -> Result<Value, NodeFailure> {
    attempt.mask = session.launch(invocation).await?;
    let patience = Patience {
        idle: attempt.job.settings.idle_timeout,
        linger: Duration::ZERO,
    };
    let (mut stdout, mut stderr) = (Tail::default(), Tail::default());
    let exit = session
        .follow(&mut attempt.mask, patience, &mut stdout, &mut stderr)
        .await?;
    let exit = exit.expect("a command is never done before it exits");
    attempt.progress.record.exit_code = Some(exit.code);
    if exit.out_of_memory && exit.code != 0 {
        return Err(out_of_memory(exit));
    }
    judge(
        command,
        &CommandOutput {
            exit_code: exit.code,
            stdout: stdout.into_text(),
            stderr: stderr.into_text(),
        },
    )
}

/// A command's output as the node's value, or as its failure.
pub(super) fn judge(command: &Command, output: &CommandOutput) -> Result<Value, NodeFailure> {
    if output.success() || command.allow_failure {
        return Value::of(output);
    }
    let mut message = format!(
        "`{}` exited with code {}",
        command.program, output.exit_code
    );
    if let Some(said) = [&output.stderr, &output.stdout]
        .into_iter()
        .map(|text| last_lines(text))
        .find(|text| !text.is_empty())
    {
        message = format!("{message}: {said}");
    }
    Err(NodeFailure {
        exit_code: Some(output.exit_code),
        ..NodeFailure::new(FailureClass::Exit, message)
    })
}
