//! Nodes that run a program.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Inputs, NodeBuilder,
    template::{Expr, Work},
};
use crate::{
    EnvName,
    target::{Invocation, Target},
    trace::{FailureClass, NodeFailure, Stage},
};

/// A program to run in a node's workspace. No shell reads its arguments, and it gets no secrets.
///
/// ```
/// use agentflow::{Command, Graph, target::Local};
///
/// let mut graph = Graph::builder("check");
/// let tests = Command::new("cargo").arg("test").allow_failure().bind("tests", Local::new()).add_to(&mut graph)?;
/// # Ok::<(), agentflow::GraphError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Command {
    /// The program, found on the target's `PATH`.
    pub program: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables that it gets beside the target's own.
    pub env: BTreeMap<String, String>,
    /// Its standard input.
    pub stdin: String,
    /// Whether an exit code other than zero is a result rather than a failure.
    pub allow_failure: bool,
    /// How long one attempt may take.
    pub timeout: Duration,
}

/// What a [`Command`] yields.
///
/// Each stream is kept up to its last 4 MiB, after a line that says so. The attempt's log files
/// hold all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CommandOutput {
    /// Its exit code, or 128 plus the signal that ended it.
    pub exit_code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl CommandOutput {
    /// Whether the exit code is zero.
    pub fn success(&self) -> bool {
        self.exit_code == 0
    }
}

impl Command {
    /// Runs `program` with no arguments, for at most 30 minutes.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            stdin: String::new(),
            allow_failure: false,
            timeout: Duration::from_secs(1800),
        }
    }

    /// Adds an argument.
    pub fn arg(self, arg: impl Into<String>) -> Self {
        self.args([arg])
    }

    /// Adds several arguments.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable. Its value is stored with the run, so it must not be a secret.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the standard input.
    pub fn stdin(mut self, text: impl Into<String>) -> Self {
        self.stdin = text.into();
        self
    }

    /// Makes an exit code other than zero a result rather than a failure.
    pub fn allow_failure(mut self) -> Self {
        self.allow_failure = true;
        self
    }

    /// Sets how long one attempt may take.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Makes this command a node.
    pub fn bind(
        self,
        id: impl Into<String>,
        target: impl Into<Target>,
    ) -> NodeBuilder<CommandOutput> {
        NodeBuilder::new(id, self.into_work(target.into()))
    }

    /// Makes a node whose command is made from the outputs of other nodes.
    pub fn bind_with<I: Inputs>(
        id: impl Into<String>,
        target: impl Into<Target>,
        inputs: I,
        command: impl Fn(I::Borrowed<'_>) -> Self + Send + Sync + 'static,
    ) -> NodeBuilder<CommandOutput> {
        let command =
            Expr::borrowed(inputs, move |inputs| Ok(Arc::new(command(inputs)))).memoized();
        NodeBuilder::new(
            id,
            Work::Command {
                target: Arc::new(target.into()),
                command,
            },
        )
    }

    pub(super) fn into_work(self, target: Target) -> Work {
        let command = Arc::new(self);
        Work::Command {
            target: Arc::new(target),
            command: Expr::new(Vec::new(), move |_| Ok(Arc::clone(&command))),
        }
    }

    pub(crate) fn invocation(&self) -> Result<Invocation, NodeFailure> {
        let refuse = |reason: &str| {
            Err(NodeFailure::new(FailureClass::Exception, reason).at(Stage::Preparation))
        };
        if self.program.is_empty() {
            return refuse("the command names no program");
        }
        if self
            .args
            .iter()
            .chain(self.env.values())
            .chain([&self.program])
            .any(|text| text.contains('\0'))
        {
            return refuse(
                "an argument or a variable holds a NUL byte, which no process can receive; use `stdin`",
            );
        }
        let mut invocation = Invocation::new(&self.program);
        invocation.args.clone_from(&self.args);
        invocation.stdin.clone_from(&self.stdin);
        for (name, value) in &self.env {
            let name = EnvName::new(name)
                .map_err(|error| NodeFailure::exception(Stage::Preparation, &error))?;
            invocation.env.insert(name, value.clone());
        }
        Ok(invocation)
    }
}
