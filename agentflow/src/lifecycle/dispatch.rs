//! What the scheduler does with a node whose inputs have become known.

use std::{ops::ControlFlow, sync::Arc};

use super::{
    flow::{Context, Done, Key, Place},
    job::{Duty, Job, Process},
    ledger::Entry,
    lineage::Lineage,
    reuse,
    scheduler::Scheduler,
};
use crate::{
    Command, CommandOutput, NodeFailure,
    graph::{
        Captures,
        template::{Expansion, Instance, Shape, Work, guarded},
        value::{Parse, Value},
    },
    store::{
        ActorRecord, Earlier, Executables, Fingerprint, Json, NodeRecord, NodeState, RunFailure,
    },
    target::Target,
    trace::{FailureClass, Stage},
};

/// A node that is ready, with all that it is given.
struct Ready<'a> {
    place: &'a Place,
    inputs: Vec<Value>,
    workspace: Lineage,
    context: Context,
}

impl Ready<'_> {
    /// What the node's closure captures, unless a version vouches for it.
    fn unvouched(&self) -> Option<&Captures> {
        (!self.context.is_vouched_for).then_some(&self.place.node().captures)
    }

    /// The fingerprint of a node whose code the runtime can't see.
    fn fingerprint_of_code(&self) -> Result<Fingerprint, NodeFailure> {
        Ok(Fingerprint {
            version: self.context.settings.version.clone(),
            inputs: Some(Value::digest_of_all(&self.inputs)?),
            executable: self.unvouched().and_then(|_| Executables::stamp()),
            captures: self.unvouched().and_then(|captures| captures.0.ok()),
            ..Fingerprint::default()
        })
    }
}

impl Scheduler {
    pub(super) fn dispatch(&mut self, key: Key) {
        let place = self.flow.place(key);
        let (inputs, workspace) = (self.flow.inputs(key), self.flow.workspace(key));
        // A step is no more than an expression, so it gets a record only if it fails.
        let failed_step = match &place.node().work {
            Work::Step(step) => match step.evaluate(&inputs) {
                Ok(ControlFlow::Continue(value)) => {
                    return self.settle(key, Ok(Done { value, workspace }));
                }
                Ok(ControlFlow::Break(value)) => {
                    return self.flow.end_loop(key, Done { value, workspace });
                }
                Err(failure) => Some(failure),
            },
            _ => None,
        };
        let Some((mut entry, earlier)) = self.ledger.visit(&place) else {
            return;
        };
        if let Some(failure) = failed_step {
            return self.fail(key, entry, failure);
        }
        let ready = Ready {
            place: &place,
            inputs,
            workspace,
            context: self.flow.context(key),
        };
        if let Work::Expansion(expansion) = &place.node().work {
            match guarded(Stage::Scheduler, || {
                self.instances(expansion, &ready, &mut entry.record, earlier)
            }) {
                Ok(instances) => {
                    let context = self.inner_context(&expansion.shape, ready.context);
                    entry.record.state = NodeState::Running;
                    self.ledger.open(key, entry);
                    self.flow.expand(place, instances, context);
                }
                Err(failure) => self.fail(key, entry, failure),
            }
        } else {
            match guarded(Stage::Scheduler, || self.duty(&ready, &mut entry.record)) {
                Ok((duty, parse)) => self.reuse_or_queue(ready, duty, parse, entry, earlier),
                Err(failure) => self.fail(key, entry, failure),
            }
        }
    }

    fn inner_context(&mut self, shape: &Shape, mut context: Context) -> Context {
        if let Shape::Graph { options } = shape
            && let Some(limit) = options.concurrency
        {
            context.route = [self.gates.add(limit)]
                .iter()
                .chain(&*context.route)
                .copied()
                .collect();
        }
        context
    }

    /// Evaluates an expansion. A fan-out keeps the items that an earlier start recorded if its
    /// inputs and code are the same, so that neither a hash order nor a changed directory listing
    /// gives a finished member another item.
    fn instances(
        &self,
        expansion: &Expansion,
        ready: &Ready<'_>,
        record: &mut NodeRecord,
        earlier: Option<Earlier>,
    ) -> Result<Vec<Instance>, NodeFailure> {
        let evaluate = || expansion.instances.evaluate(&ready.inputs);
        if !matches!(expansion.shape, Shape::For) {
            return evaluate();
        }
        *record.fingerprint = Fingerprint {
            // No version vouches for these, or another list would yield the old one's results.
            captures: ready.place.node().captures.0.ok(),
            ..ready.fingerprint_of_code()?
        };
        let records = earlier
            .into_iter()
            .flat_map(|earlier| [Some(earlier.latest), earlier.shelved]);
        let recorded = records
            .flatten()
            .find_map(|earlier| Some((earlier.items?, earlier.fingerprint)));
        let kept = recorded.map(|(items, then)| {
            reuse::holds(
                &then,
                &record.fingerprint,
                ready.unvouched(),
                &self.executables,
            )
            .map(|()| items)
        });
        let items = match kept.transpose() {
            Ok(Some(items)) => items,
            changed => {
                record.reason = changed.err();
                let arguments = evaluate()?
                    .into_iter()
                    .filter_map(|instance| instance.argument);
                arguments
                    .map(|item| item.json().map(Json))
                    .collect::<Result<_, _>>()?
            }
        };
        let instances = items
            .iter()
            .map(|item| Instance {
                body: 0,
                argument: Some(Value::stored(item.0.clone())),
            })
            .collect();
        record.items = Some(items);
        Ok(instances)
    }

    /// Evaluates the input of an actor, a command or a task, and records it.
    fn duty(
        &self,
        ready: &Ready<'_>,
        record: &mut NodeRecord,
    ) -> Result<(Duty, Parse), NodeFailure> {
        let (node, version) = (ready.place.node(), ready.context.settings.version.as_ref());
        let substitutes = self.services.substitutes.as_deref();
        let (duty, parse, fingerprint): (_, Parse, _) = match &node.work {
            Work::Actor(work) => {
                let (actor, profile) = (&work.actor, work.profile.spec());
                record.actor = Some(Arc::new(ActorRecord {
                    spec: Arc::clone(actor),
                    backend: profile.agent.clone(),
                    model: profile.model.clone(),
                    profile: profile.name.clone(),
                    profile_digest: work.profile.digest(),
                }));
                let binding = work.binding.evaluate(&ready.inputs)?;
                record.binding = Some(Arc::clone(&binding));
                let substitute = substitutes
                    .and_then(|substitutes| substitutes.actors.get(actor.id.as_str()))
                    .cloned();
                let fingerprint = Fingerprint {
                    actor: Some(actor.id.clone()),
                    version: Some(
                        version
                            .map_or_else(
                                || actor.version.clone(),
                                |node| format!("{} ({node})", actor.version),
                            )
                            .into(),
                    ),
                    inputs: reuse::digest(&binding.input),
                    output_schema: reuse::digest(&actor.output_schema),
                    bundle: Some(binding.bundle_digest),
                    artifacts: reuse::digest(&binding.artifacts),
                    profile: Some(work.profile.digest()),
                    image: self.image(&work.target, substitute.is_some()),
                    ..Fingerprint::default()
                };
                (
                    Duty::Process(Process::Actor(Arc::clone(work), binding), substitute),
                    work.parse,
                    fingerprint,
                )
            }
            Work::Command { target, command } => {
                let command = command.evaluate(&ready.inputs)?;
                record.command = Some(Arc::clone(&command));
                let substitute = substitutes.and_then(|substitutes| substitutes.commands.clone());
                let Command {
                    program,
                    args,
                    env,
                    stdin,
                    allow_failure,
                    timeout: _,
                } = &*command;
                let fingerprint = Fingerprint {
                    version: version.cloned(),
                    inputs: reuse::digest(&(program, args, env, stdin, allow_failure)),
                    image: self.image(target, substitute.is_some()),
                    ..Fingerprint::default()
                };
                (
                    Duty::Process(Process::Command(Arc::clone(target), command), substitute),
                    Value::parse::<CommandOutput>,
                    fingerprint,
                )
            }
            Work::Task(work) => {
                let fingerprint = ready.fingerprint_of_code()?;
                (
                    Duty::Task(Arc::clone(work), ready.inputs.clone()),
                    work.parse,
                    fingerprint,
                )
            }
            Work::Step(_) | Work::Expansion(_) => unreachable!("these make no job"),
        };
        *record.fingerprint = Fingerprint {
            workspace: Some(ready.workspace.digest()),
            ..fingerprint
        };
        Ok((duty, parse))
    }

    /// What a stand-in returned must never pass for an agent's work.
    fn image(&self, target: &Target, is_substituted: bool) -> Option<Arc<str>> {
        if is_substituted {
            Some("stand-in".into())
        } else {
            self.services.images.get(target).cloned().flatten()
        }
    }

    fn reuse_or_queue(
        &mut self,
        ready: Ready<'_>,
        duty: Duty,
        parse: Parse,
        mut entry: Entry,
        earlier: Option<Earlier>,
    ) {
        let Ready { place, context, .. } = &ready;
        let code = ready.unvouched().filter(|_| matches!(duty, Duty::Task(..)));
        let holds = |then: &NodeRecord| {
            reuse::holds(
                &then.fingerprint,
                &entry.record.fingerprint,
                code,
                &self.executables,
            )
        };

        if let Some(Earlier {
            latest,
            is_current,
            shelved,
        }) = earlier
        {
            // A failure that became a value has shaped what followed it. Trying it again would
            // make the result of an interrupted run differ from that of an uninterrupted one.
            let is_value = context.is_caught
                && self.ledger.is_from_unfinished_start(&latest)
                && latest.state == NodeState::Failed;
            let failure = latest
                .failure
                .clone()
                .filter(|failure| is_value && failure.class != FailureClass::DiskFull);
            if let Some(failure) = failure
                && holds(&latest).is_ok()
            {
                self.ledger.reuse(entry, latest, false);
                return self.settle(
                    place.key,
                    Err(RunFailure {
                        node: Some(place.id.clone()),
                        failure,
                    }),
                );
            }
            let is_stored = is_current && shelved.is_none();
            let mut finished = shelved.unwrap_or(latest);
            if let Some(output) = finished.output.clone() {
                let parse = |()| {
                    let parsed = guarded(Stage::Scheduler, || Ok(parse(output.0)))
                        .map_err(|panic| panic.message);
                    parsed
                        .flatten()
                        .map_err(|error| format!("its stored output no longer parses: {error}"))
                };
                match holds(&finished).and_then(parse) {
                    Ok(value) => {
                        finished.attempts.clone_from(&entry.record.attempts);
                        let workspace = self.workspace_after(place.key, &finished);
                        self.ledger.reuse(entry, finished, is_stored);
                        return self.settle(place.key, Ok(Done { value, workspace }));
                    }
                    Err(reason) => entry.record.reason = Some(reason),
                }
            }
        }

        let Ready {
            place,
            workspace,
            context,
            ..
        } = ready;
        let mut route = context.route;
        if let Some(&gate) = duty
            .profile()
            .and_then(|profile| self.profile_gates.get(profile))
        {
            let mut gates = route.to_vec();
            gates.insert(gates.len() - 1, gate);
            route = gates.into();
        }
        self.ledger.open(place.key, entry);
        let job = Job {
            key: place.key,
            id: place.id.clone(),
            route: Arc::clone(&route),
            settings: context.settings,
            workspace,
            duty,
        };
        self.gates.enter(job, route);
    }
}
