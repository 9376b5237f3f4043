//! Holds a profile against the capability table, a target and an actor's requirements.

use std::{collections::BTreeSet, time::Duration};

use super::{
    AgentProfile, BACKEND_CAPABILITIES, Backend, Capability, Pi, ProfileSpec, SecretRef,
    ToolAccess, WebSearch, WireApi,
};
use crate::{Problem, Problems, target::TargetKind};

/// What a profile decides about a node that is bound to it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeOptions {
    /// What the agent may do to the workspace.
    pub tools: ToolAccess,
    /// How long one attempt may take.
    pub timeout: Duration,
    /// The secret files that the node needs. It is given no others.
    pub secret_files: Vec<SecretRef>,
    /// The capabilities that the profile, the target and the actor use.
    pub capabilities: BTreeSet<Capability>,
}

impl<B> AgentProfile<B> {
    /// Checks the profile against a kind of target and an actor's requirements, and reports every
    /// problem at once.
    ///
    /// ```
    /// use agentflow::{profile::{AgentProfile, Capability, Pi}, target::TargetKind};
    ///
    /// let pi = AgentProfile::builder("default", Pi).build()?;
    /// assert!(pi.node_options(TargetKind::Docker, &[Capability::ReadWrite]).is_ok());
    /// assert!(pi.node_options(TargetKind::Docker, &[Capability::Mcp]).is_err());
    /// # Ok::<(), agentflow::Problems>(())
    /// ```
    pub fn node_options(
        &self,
        target_kind: TargetKind,
        required: &[Capability],
    ) -> Result<NodeOptions, Problems> {
        let spec = self.spec();
        let required = BTreeSet::from_iter(required.iter().copied());
        let mut asked = Vec::new();
        if !target_kind.is_container() {
            asked.push(("target".into(), Capability::LocalTarget));
        }
        let (withheld, offered): (Vec<_>, Vec<_>) = required
            .into_iter()
            .map(|capability| (format!("requires({capability})"), capability))
            .partition(|(_, capability)| withholding(spec, *capability).is_some());
        asked.extend(offered);

        let mut problems = unsupported(spec, asked.clone());
        problems.extend(withheld.into_iter().filter_map(|(key, capability)| {
            let (name, setting) = (&spec.name, withholding(spec, capability)?);
            let reason =
                format!("the profile `{name}` has `{setting}`; bind the actor to another profile");
            Some(Problem::new(key, reason))
        }));
        Problems::check(problems)?;

        let used = uses(spec).into_iter().chain(asked);
        Ok(NodeOptions {
            tools: spec.tools,
            timeout: Duration::from_secs(spec.timeout_seconds),
            secret_files: spec.secret_files().into_iter().cloned().collect(),
            capabilities: used.map(|(_, capability)| capability).collect(),
        })
    }
}

/// The setting by which a profile keeps a capability from an actor.
fn withholding(spec: &ProfileSpec, capability: Capability) -> Option<&'static str> {
    match (capability, spec.tools, spec.model_settings.web_search) {
        (Capability::ReadWrite, ToolAccess::ReadOnly, _) => Some(r#"tools = "read_only""#),
        (Capability::ReadOnly, ToolAccess::ReadWrite, _) => Some(r#"tools = "read_write""#),
        (Capability::WebSearch, _, Some(WebSearch::Disabled)) => Some(r#"web_search = "disabled""#),
        _ => None,
    }
}

/// What the backend lacks of all that the profile uses and that is `asked` besides.
pub(super) fn unsupported(
    spec: &ProfileSpec,
    asked: impl IntoIterator<Item = (String, Capability)>,
) -> Vec<Problem> {
    let has = match BACKEND_CAPABILITIES.require(&spec.agent) {
        Ok(has) => has,
        Err(unknown) => return vec![unknown],
    };
    // Pi takes these only as part of a model that the profile declares.
    let undeclared_pi_model =
        spec.agent == Pi::NAME && (spec.provider.is_none() || spec.model.is_none());
    let limits = [Capability::ContextWindow, Capability::MaxOutputTokens];

    let verdict = |(key, capability): (String, Capability)| {
        if !has.contains(&capability) {
            Some(Problem::new(key, capability.refusal(spec.agent.as_str())))
        } else if undeclared_pi_model && limits.contains(&capability) {
            let reason = "Pi honours token limits only for a custom provider and a named model; \
                          set `provider` and `model`, or remove the limit";
            Some(Problem::new(key, reason))
        } else {
            None
        }
    };
    let used = uses(spec).into_iter().chain(asked);
    used.filter_map(verdict).collect()
}

/// Each key of the profile that needs a capability.
fn uses(spec: &ProfileSpec) -> Vec<(String, Capability)> {
    use Capability as C;

    let mut used = Vec::new();
    let mut note = |is_set: bool, key: &str, capability| {
        used.extend(is_set.then(|| (key.to_owned(), capability)));
    };
    note(spec.tools == ToolAccess::ReadWrite, "tools", C::ReadWrite);
    note(spec.tools == ToolAccess::ReadOnly, "tools", C::ReadOnly);
    note(!spec.skills.is_empty(), "skills", C::Skills);
    note(!spec.extensions.is_empty(), "extensions", C::Extensions);
    note(!spec.extra_args.is_empty(), "extra_args", C::ExtraArgs);
    note(!spec.mcps.is_empty(), "mcps", C::Mcp);
    for (index, server) in spec.mcps.iter().enumerate() {
        let key = format!("mcps[{index}].startup_timeout_sec");
        let is_set = server.startup_timeout_sec.is_some();
        note(is_set, &key, C::McpStartupTimeout);
        let key = format!("mcps[{index}].tool_timeout_sec");
        note(server.tool_timeout_sec.is_some(), &key, C::McpToolTimeout);
    }
    let settings = &spec.model_settings;
    for (is_set, capability) in [
        (settings.web_search == Some(WebSearch::Live), C::WebSearch),
        (settings.reasoning_effort.is_some(), C::ReasoningEffort),
        (settings.context_window.is_some(), C::ContextWindow),
        (settings.max_output_tokens.is_some(), C::MaxOutputTokens),
        (settings.temperature.is_some(), C::Temperature),
        (settings.max_turns.is_some(), C::MaxTurns),
    ] {
        note(is_set, &format!("model_settings.{capability}"), capability);
    }
    if let Some(provider) = &spec.provider {
        let protocol = match provider.wire_api {
            WireApi::Responses => C::Responses,
            WireApi::ChatCompletions => C::ChatCompletions,
            WireApi::AnthropicMessages => C::AnthropicMessages,
            WireApi::GoogleGenerativeAi => C::GoogleGenerativeAi,
        };
        note(true, "provider.wire_api", protocol);
    }
    used
}
