//! What the adapters do with no agent there. `tests/engine` runs the real ones.

mod check;
mod decode;
mod prepare;

use std::sync::Arc;

use super::*;
use crate::{
    AgentProfile, BackendName,
    profile::{ProfileBuilder, Provider, ProviderBuilder, SecretRef, WireApi},
};

const AGENTS: [&str; 4] = ["codex", "claude", "pi", "terminus"];

fn adapter(profile: &ProfileSpec) -> Arc<dyn Adapter> {
    let registry = AdapterRegistry::default();
    registry.get(&profile.agent).unwrap().clone()
}

fn secret(name: &str) -> SecretRef {
    SecretRef::new(format!("/run/secrets/{name}"))
}

fn gateway(protocol: WireApi) -> ProviderBuilder {
    Provider::builder("openai", "https://gateway.example/v1", protocol).api_key_env("GATEWAY_KEY")
}

/// A profile that uses the agent's own provider.
fn bare(agent: &str) -> ProfileBuilder {
    AgentProfile::builder_for("test", agent).model("example-model")
}

/// A profile with a custom provider and its key.
fn custom(agent: &str) -> ProfileBuilder {
    let protocol = match agent {
        "claude" => WireApi::AnthropicMessages,
        _ => WireApi::Responses,
    };
    bare(agent)
        .provider(gateway(protocol))
        .secret_env("GATEWAY_KEY", secret("gateway"))
}

fn host(login: bool) -> Layout {
    Layout {
        workspace: "/scratch/workspace".into(),
        runtime: "/scratch/runtime".into(),
        bundle: "/scratch/bundle".into(),
        in_container: false,
        login_home: login.then(|| "/home/user".into()),
    }
}

fn request<'a>(profile: &'a AgentProfile, layout: &'a Layout) -> Request<'a> {
    Request {
        profile: profile.spec(),
        prompt: "Say hello.",
        output: None,
        layout,
        resume: None,
    }
}

#[test]
fn names_in_the_registry_are_unique_and_known() {
    let mut registry = AdapterRegistry::default();
    let taken = registry.register("codex", pi::Pi).unwrap_err();
    assert!(taken.reason.contains("`codex` is already registered"));

    let name = BackendName::new("other").unwrap();
    let unknown = registry.get(&name).err().unwrap();
    assert!(unknown.reason.contains("no adapter is named `other`"));
    registry.register("other", pi::Pi).unwrap();
    assert!(registry.get(&name).is_ok());
}
