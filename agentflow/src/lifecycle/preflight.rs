//! Checks a whole graph before anything is provisioned.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::Serialize;

use super::{agent::first_prompt, substitute::Substitutes};
use crate::{
    AgentProfile, Digest, Graph, GraphSpec, NodeId, NodeSpec, Problem, Problems,
    actor::{ActorSpec, Binding},
    backend::{AdapterRegistry, Request},
    graph::{GraphOptions, NodeSettings, WorkSpec, template::guarded},
    profile::SecretRef,
    target::{Invocation, Layout, Target, TargetKind},
    trace::{FailureClass, Stage},
};

/// A graph that has passed preflight, and what it would start.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The graph's description.
    pub graph: GraphSpec,
    /// The first process of each node whose input is already known, with its prompt and config
    /// files. Paths are those of a container.
    pub invocations: BTreeMap<NodeId, Invocation>,
}

pub(super) fn check<T>(
    graph: &Graph<T>,
    adapters: &AdapterRegistry,
    substitutes: Option<&Substitutes>,
) -> Result<Plan, Problems> {
    let (spec, problems) = graph.describe();
    let mut checker = Checker {
        spec: &spec,
        adapters,
        substitutes,
        problems,
        invocations: BTreeMap::new(),
    };
    checker.graph_options();
    spec.nodes
        .iter()
        .for_each(|node| checker.node(node, &NodeSettings::default()));
    let Checker {
        problems,
        invocations,
        ..
    } = checker;
    Problems::check(fold_repeats(problems))?;
    Ok(Plan {
        graph: spec,
        invocations,
    })
}

/// One bad profile or target is one problem, however many nodes use it.
fn fold_repeats(problems: Vec<Problem>) -> Vec<Problem> {
    let (mut folded, mut seen) = (Vec::<(Problem, usize)>::new(), HashMap::new());
    for problem in problems {
        let is_of_node = problem
            .location
            .first()
            .is_some_and(|place| place.starts_with("node "));
        let within_node = problem.location[usize::from(is_of_node)..].to_vec();
        let index = *seen
            .entry((within_node, problem.reason.clone()))
            .or_insert(folded.len());
        match folded.get_mut(index) {
            Some((_, others)) => *others += 1,
            None => folded.push((problem, 0)),
        }
    }
    let mention = |(mut problem, others): (Problem, usize)| {
        if let (1.., Some(place)) = (others, problem.location.first_mut()) {
            *place += &format!(" and {others} more");
        }
        problem
    };
    folded.into_iter().map(mention).collect()
}

struct Checker<'a> {
    spec: &'a GraphSpec,
    adapters: &'a AdapterRegistry,
    substitutes: Option<&'a Substitutes>,
    problems: Vec<Problem>,
    invocations: BTreeMap<NodeId, Invocation>,
}

fn limits(concurrency: Option<usize>, max_cost_usd: Option<f64>) -> impl Iterator<Item = Problem> {
    let is_amount = |dollars: f64| dollars.is_finite() && dollars >= 0.0;
    let problems = [
        (concurrency == Some(0))
            .then(|| Problem::new("concurrency", "nothing would ever run; use 1 or more")),
        (!max_cost_usd.is_none_or(is_amount))
            .then(|| Problem::new("max_cost_usd", "it must be a finite amount, zero or more")),
    ];
    problems.into_iter().flatten()
}

impl Checker<'_> {
    fn graph_options(&mut self) {
        let options = &self.spec.options;
        self.problems.extend(options.workspace.check());
        self.problems
            .extend(limits(options.concurrency, options.max_cost_usd));
        let names = || {
            self.spec
                .profiles
                .values()
                .map(|profile| &profile.spec().name)
        };
        for (name, &limit) in &options.profile_concurrency {
            let key = format!("profile_concurrency({name:?})");
            self.problems.extend(
                limits(Some(limit), None).map(|problem| Problem::new(&key, problem.reason)),
            );
            if !names().any(|known| known == name) {
                let known = Vec::from_iter(names());
                self.problems.push(Problem::new(
                    key,
                    format!("no node uses a profile of that name; the graph has {known:?}"),
                ));
            }
        }
    }

    fn node(&mut self, node: &NodeSpec, outer: &NodeSettings) {
        let settings = node.settings.or(outer);
        let mut problems = Vec::from_iter(limits(
            node.settings.concurrency,
            node.settings.max_cost_usd,
        ));
        match &node.work {
            WorkSpec::Actor {
                actor,
                profile,
                target,
                binding,
            } => {
                problems.extend(self.actor(
                    node,
                    actor,
                    profile,
                    target,
                    binding.as_deref(),
                    &settings,
                ));
            }
            WorkSpec::Command { target, command } => {
                problems.extend(self.target(target, &[]));
                match command.as_ref().map(|command| command.invocation()) {
                    Some(Ok(invocation)) => {
                        drop(self.invocations.insert(node.id.clone(), invocation))
                    }
                    Some(Err(failure)) => problems.push(Problem::new("command", failure.message)),
                    None => {}
                }
            }
            WorkSpec::Graph { options, .. } => problems.extend(self.inner_options(options)),
            _ => {}
        }
        let within_node = |problem: Problem| problem.within(format_args!("node `{}`", node.id));
        self.problems.extend(problems.into_iter().map(within_node));
        node.inner().for_each(|inner| self.node(inner, &settings));
    }

    fn target(&self, target: &Target, secrets: &[&SecretRef]) -> Vec<Problem> {
        let mut problems = target.check(secrets);
        if target.kind() == TargetKind::Kubernetes && self.spec.options.workspace.is_live() {
            let reason = "a Pod can't work in a directory of this host; use `Workspace::dir`, and \
                          apply the run's changes afterwards";
            problems.push(Problem::new("workspace", reason));
        }
        problems
    }

    /// A graph that is used as a node keeps its `concurrency`. The rest belongs to the whole run.
    fn inner_options(&self, inner: &GraphOptions) -> impl Iterator<Item = Problem> {
        let (outer, unset) = (&self.spec.options, GraphOptions::default());
        let differing = [
            (
                "workspace",
                ![&unset.workspace, &outer.workspace].contains(&&inner.workspace),
            ),
            (
                "profile_concurrency",
                ![&unset.profile_concurrency, &outer.profile_concurrency]
                    .contains(&&inner.profile_concurrency),
            ),
            ("fail_fast", inner.fail_fast && !outer.fail_fast),
            (
                "max_tokens",
                ![None, outer.max_tokens].contains(&inner.max_tokens),
            ),
            (
                "max_cost_usd",
                ![None, outer.max_cost_usd].contains(&inner.max_cost_usd),
            ),
        ];
        let refuse = |(option, _)| {
            Problem::new(
                option,
                "it applies to a whole run, so set it on the outermost graph",
            )
        };
        differing
            .into_iter()
            .filter(|&(_, differs)| differs)
            .map(refuse)
            .chain(limits(inner.concurrency, None))
    }

    fn actor(
        &mut self,
        node: &NodeSpec,
        actor: &ActorSpec,
        profile: &Digest,
        target: &Arc<Target>,
        binding: Option<&Binding>,
        settings: &NodeSettings,
    ) -> Vec<Problem> {
        let profile: &AgentProfile = &self.spec.profiles[profile];
        let (spec, kind) = (profile.spec(), target.kind());
        let of_profile = |problem: Problem| problem.within(format_args!("profile `{}`", spec.name));
        let mut problems = self.target(target, &Vec::from_iter(spec.secret_files()));
        problems.extend(
            profile
                .node_options(kind, &actor.capabilities)
                .err()
                .into_iter()
                .flatten()
                .map(of_profile),
        );
        if self
            .substitutes
            .is_some_and(|substitutes| !substitutes.covers(&node.work))
        {
            problems.push(Problem::new(
                &actor.id,
                "this actor has no stand-in; add one with `StandIns::actor`",
            ));
        }
        let adapter = match self.adapters.get(&spec.agent) {
            Ok(adapter) => adapter,
            Err(unknown) => return problems.into_iter().chain([of_profile(unknown)]).collect(),
        };
        let output = actor.answer_schema();
        // A panic in an adapter is left for the run, which stores it as the node's exception.
        let checked = guarded(Stage::Preparation, || {
            Ok((
                adapter.check(spec, output, kind.is_container()),
                adapter.reports_cost(spec),
            ))
        });
        let Ok((refused, reports_cost)) = checked else {
            return problems;
        };
        problems.extend(refused.into_iter().map(of_profile));
        let has_cost_budget = settings
            .max_cost_usd
            .or(self.spec.options.max_cost_usd)
            .is_some();
        if has_cost_budget && spec.prices.is_none() && !reports_cost {
            let reason = format!(
                "the cost of the profile `{}` is unknown; give it `prices`, or use `max_tokens`",
                spec.name
            );
            problems.push(Problem::new("max_cost_usd", reason));
        }
        if let Some(binding) = binding.filter(|_| problems.is_empty()) {
            let layout = Layout {
                in_container: kind.is_container(),
                ..Layout::container()
            };
            let prompt = first_prompt(&binding.bundle, &layout);
            let request = Request {
                profile: spec,
                prompt: &prompt,
                output,
                layout: &layout,
                resume: None,
            };
            match guarded(Stage::Preparation, || adapter.prepare(&request)) {
                Ok(invocation) => drop(self.invocations.insert(node.id.clone(), invocation)),
                Err(failure) if failure.class == FailureClass::Limit => {
                    problems.push(Problem::new("instructions", failure.message))
                }
                Err(_) => {}
            }
        }
        problems
    }
}
