//! Describes what a graph would start.

use serde::Serialize;
use serde_json::Value;

use crate::{
    NodeSpec,
    actor::{ActorSpec, Binding},
    cli::{
        text::{Style, Text},
        words,
    },
    graph::{GraphOptions, WorkSpec},
    lifecycle::Plan,
    profile::{ProfileSpec, ToolAccess},
    target::{Invocation, Layout, Target},
};

pub(super) fn describe(plan: &Plan) -> Text {
    let mut text = Text::of(Style::Plain, "graph ");
    text.line(Style::Bold, &plan.graph.name);
    if plan.graph.options != GraphOptions::default() {
        settings(&mut text, "options", &plan.graph.options);
    }
    for node in plan.graph.all_nodes() {
        text.end()
            .put(Style::Bold, &node.id)
            .line(Style::Dim, format_args!("  {}", node.work.kind()));
        describe_node(&mut text, plan, node);
    }
    text.end()
        .line(Style::Good, "Preflight passed. Nothing was started.");
    text
}

fn describe_node(text: &mut Text, plan: &Plan, node: &NodeSpec) {
    if !node.needs.is_empty() {
        text.field(
            "needs",
            words::list(node.needs.iter().map(ToString::to_string)),
        );
    }
    if node.fallible {
        text.field("fallible", "a failure is a value");
    }
    settings(text, "options", &node.settings);
    match &node.work {
        WorkSpec::Actor {
            actor,
            profile,
            target,
            binding,
        } => {
            let profile = plan.graph.profiles[profile].spec();
            describe_actor(text, actor, profile);
            describe_target(text, target, Some(profile));
            match binding {
                Some(binding) => describe_binding(text, binding),
                None => _ = text.field("prompt", "(known once its input is)"),
            }
        }
        WorkSpec::Command { target, command } => {
            describe_target(text, target, None);
            if command.is_none() {
                text.field("command", "(known once its input is)");
            }
        }
        WorkSpec::Loop { max_rounds, .. } => _ = text.field("max rounds", max_rounds),
        _ => {}
    }
    if let Some(invocation) = plan.invocations.get(&node.id) {
        describe_invocation(text, invocation);
    }
}

fn describe_actor(text: &mut Text, actor: &ActorSpec, profile: &ProfileSpec) {
    text.field(
        "actor",
        format_args!("{}, version {}", actor.id, actor.version),
    );
    let model = profile.model.as_deref().unwrap_or("its default model");
    let (name, agent, seconds) = (&profile.name, &profile.agent, profile.timeout_seconds);
    text.field(
        "profile",
        format_args!("{name}: {agent} on {model}, for at most {seconds}s"),
    );
}

fn describe_binding(text: &mut Text, binding: &Binding) {
    text.field("prompt", binding.bundle.text());
    for (name, content) in binding.bundle.resources() {
        text.field("resource", format_args!("{name} ({} bytes)", content.len()));
    }
    for artifact in &binding.artifacts {
        text.field(
            "artifact",
            format_args!("{}: {}", artifact.name, artifact.path),
        );
    }
}

fn describe_target(text: &mut Text, target: &Target, profile: Option<&ProfileSpec>) {
    let mut settings_of_target = serde_json::to_value(target).unwrap_or_default();
    // A target may know more secret files than this node is given.
    if let Some(Value::Array(secrets)) = settings_of_target.get_mut("secrets") {
        let named = profile.map(ProfileSpec::secret_files).unwrap_or_default();
        secrets.retain(|secret| named.iter().any(|file| secret["path"] == file.path()));
    }
    settings(text, "target", &settings_of_target);
    if target.kind().is_container() {
        let Layout {
            workspace,
            runtime,
            bundle,
            ..
        } = Layout::container();
        let access = match profile.map(|profile| profile.tools) {
            Some(ToolAccess::ReadOnly) => "read-only",
            _ => "writable",
        };
        let mut mounts = format!("{workspace} (the workspace, {access})\n{runtime} (writable)");
        if profile.is_some() {
            mounts += &format!("\n{bundle} (the instructions, read-only)");
        }
        text.field("mounts", mounts);
    }
}

fn describe_invocation(text: &mut Text, invocation: &Invocation) {
    text.field(
        "command",
        words::command_line(&invocation.program, &invocation.args),
    );
    for (name, value) in &invocation.env {
        text.field("variable", format_args!("{name}={value}"));
    }
    for secret in &invocation.secrets {
        let variable = secret.env.as_ref().map(|name| format!(" as {name}"));
        text.field(
            "secret",
            format_args!("{}{}", secret.file.path(), variable.unwrap_or_default()),
        );
    }
    for (path, file) in &invocation.files {
        let is_config = [".toml", ".json"]
            .iter()
            .any(|suffix| path.as_str().ends_with(suffix));
        text.field("file", format_args!("{path} ({} bytes)", file.bytes.len()));
        if is_config {
            text.block(16, Style::Dim, &String::from_utf8_lossy(&file.bytes));
        }
    }
}

/// Lists whatever is set, so that an option added to a graph or a target can't go unmentioned.
fn settings(text: &mut Text, label: &str, settings: &impl Serialize) {
    let settings = serde_json::to_value(settings).unwrap_or_default();
    let mut lines = Vec::new();
    for (key, value) in settings.as_object().into_iter().flatten() {
        let values = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let values = values.iter().map(inline).filter(|value| !value.is_empty());
        lines.extend(values.map(|value| format!("{key}: {value}")));
    }
    lines.sort_by_key(|line| !line.starts_with("kind: "));
    if !lines.is_empty() {
        text.field(label, lines.join("\n"));
    }
}

/// A value on one line, or nothing if it is not set.
fn inline(value: &Value) -> String {
    match value {
        Value::Null | Value::Bool(false) => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => words::list(items.iter().map(inline)),
        Value::Object(members) => words::list(members.iter().filter_map(|(key, value)| {
            let value = inline(value);
            (!value.is_empty()).then(|| format!("{key} {value}"))
        })),
        other => other.to_string(),
    }
}
