//! Typed functions in the place of agents.

use std::{path::Path, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    ActorNode, BoxError, Command, CommandOutput, Graph, ResilientOrchestrator, Run, RunError,
    graph::Data,
    lifecycle::substitute::{Substitute, Substitutes},
};

/// Runs a graph with Rust functions in the place of its agents: in milliseconds, with no engine.
///
/// All else is real: preflight, the scheduler, retries, workspaces, artifacts and the check of each
/// answer against its schema. No agent ever starts, because an actor without a stand-in fails
/// preflight. Hooks are not called for a node that has a stand-in.
///
/// ```
/// use agentflow::{prelude::*, testing::StandIns};
///
/// #[actor(id = "example.counter", version = "1", output = usize, instructions = "Count the words in: {text}")]
/// struct Counter { text: String }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let codex = AgentProfile::builder("default", Codex).build()?;
/// let graph = graph!("count", profile = &codex, target = &Docker::image("agentflow-agents"), {
///     let words = Counter { text: "one two three".into() };
///     let enough = async { *words >= 3 };
///     enough
/// })?;
///
/// let stand_ins = StandIns::new().actor::<Counter>(|counter| counter.text.split(' ').count());
/// assert!(stand_ins.run(&graph).await?.output()?);
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct StandIns(Substitutes);

impl StandIns {
    /// No stand-ins yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers for every node of the actor `A`.
    pub fn actor<A: ActorNode<Input: DeserializeOwned>>(
        self,
        answer: impl Fn(A::Input) -> A::Output + Send + Sync + 'static,
    ) -> Self {
        self.actor_in::<A>(move |input, _| Ok(answer(input)))
    }

    /// Like [`actor`](Self::actor), for a stand-in that works in the node's copy of the workspace
    /// or may fail. A [`NodeFailure`](crate::NodeFailure) that it returns keeps its class.
    pub fn actor_in<A: ActorNode<Input: DeserializeOwned>>(
        mut self,
        answer: impl Fn(A::Input, &Path) -> Result<A::Output, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.0.actors.insert(A::ID, untyped(answer));
        self
    }

    /// Answers for every [`Command`]. Without this, commands run on their targets.
    pub fn commands(
        mut self,
        answer: impl Fn(Command, &Path) -> Result<CommandOutput, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.0.commands = Some(untyped(answer));
        self
    }

    /// Runs the graph in a store that is deleted when the returned run is dropped.
    pub async fn run<T: Data>(self, graph: &Graph<T>) -> Result<Run<T>, RunError> {
        ResilientOrchestrator::temporary()?
            .stand_ins(self)
            .run(graph)
            .await
    }
}

fn untyped<I: DeserializeOwned, O: Serialize>(
    answer: impl Fn(I, &Path) -> Result<O, BoxError> + Send + Sync + 'static,
) -> Substitute {
    Arc::new(move |input, workspace| {
        Ok(serde_json::to_value(answer(
            serde_json::from_value(input)?,
            workspace,
        )?)?)
    })
}

impl ResilientOrchestrator {
    /// Uses these stand-ins instead of agents. A later run with real agents does not reuse what
    /// they returned.
    #[must_use]
    pub fn stand_ins(mut self, stand_ins: StandIns) -> Self {
        self.substitutes = Some(Arc::new(stand_ins.0));
        self
    }
}

impl std::fmt::Debug for StandIns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StandIns")
            .field("actors", &self.0.actors.keys())
            .finish_non_exhaustive()
    }
}
