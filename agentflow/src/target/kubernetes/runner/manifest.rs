//! The Pod of an attempt, as a pure function of its settings.
//!
//! It has two containers of the same image. [`AGENT`] runs the node's processes. [`FILES`] moves
//! files in and out, which lets the agent's mounts be read-only and lets its files outlive it.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{
        self as core, Capabilities, Container, EnvVar, KeyToPath, LocalObjectReference, Pod,
        PodSecurityContext, PodSpec, ResourceRequirements, SeccompProfile, SecretVolumeSource,
        SecurityContext, Volume, VolumeMount,
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube::api::ObjectMeta;

use crate::{
    NodeId,
    profile::SecretRef,
    target::{
        Kubernetes, Layout, TaintEffect, Toleration,
        container::{NODE_LABEL, OWNER_LABEL},
        kubernetes::settings::{Resources, SecretKey},
        launcher::CONTAINER_VARIABLE,
    },
};

/// The container in which the node's processes run.
pub const AGENT: &str = "agent";
/// The container in which the runner's session runs.
pub const FILES: &str = "files";

/// What the [`FILES`] container gets of each resource that the agent's container names.
const FILES_REQUESTS: Resources = Resources {
    millicpus: Some(10),
    memory_mib: Some(16),
};
const FILES_LIMITS: Resources = Resources {
    millicpus: Some(500),
    memory_mib: Some(128),
};

/// A volume belongs to root, and git refuses a repository that is another user's.
const TRUST_WORKSPACE: (&str, &str) = ("GIT_CONFIG_PARAMETERS", "'safe.directory=/workspace'");

/// How long after an attempt's timeout its Pod may live, for its files to be copied out.
const TIME_TO_COLLECT: Duration = Duration::from_secs(30 * 60);

/// What differs between the Pods of one target.
#[derive(Default)]
pub struct Attempt<'a> {
    pub node: Option<&'a NodeId>,
    pub read_only: bool,
    pub secrets: &'a [SecretRef],
    pub timeout: Duration,
}

pub fn pod(target: &Kubernetes, owner: &str, attempt: &Attempt<'_>) -> Pod {
    let layout = Layout::container();
    let directories = [
        ("agentflow", "/agentflow", true),
        ("runtime", &layout.runtime, false),
        ("workspace", &layout.workspace, attempt.read_only),
    ];
    let is_named = |secret: &&SecretKey| attempt.secrets.iter().any(|s| s.path() == secret.path);
    let secrets = target.secrets.iter().filter(is_named).enumerate();
    let (secret_volumes, secret_mounts): (Vec<_>, Vec<_>) = secrets.map(secret).unzip();

    let files = Container {
        volume_mounts: Some(
            directories
                .map(|(name, at, _)| mount(name, at, false))
                .into(),
        ),
        resources: Some(files_resources(target)),
        ..container(FILES, target)
    };
    let agent_mounts = directories.map(|(name, at, read_only)| mount(name, at, read_only));
    let agent = Container {
        volume_mounts: Some(agent_mounts.into_iter().chain(secret_mounts).collect()),
        resources: Some(resources(target.requests, target.limits)),
        ..container(AGENT, target)
    };
    let volumes = directories.map(|(name, ..)| Volume {
        name: name.into(),
        empty_dir: Some(Default::default()),
        ..Volume::default()
    });
    let pull_secrets = target.image_pull_secrets.iter().cloned();
    let deadline = attempt.timeout.saturating_add(TIME_TO_COLLECT).as_secs();

    Pod {
        metadata: ObjectMeta {
            name: Some(format!("agentflow-{:016x}", fastrand::u64(..))),
            labels: Some([(OWNER_LABEL.into(), owner.into())].into()),
            // A node's id need not be a valid label.
            annotations: (attempt.node).map(|node| [(NODE_LABEL.into(), node.to_string())].into()),
            ..ObjectMeta::default()
        },
        spec: Some(PodSpec {
            // They start in this order, and only the first can make the runtime's mount point.
            containers: vec![files, agent],
            volumes: Some(volumes.into_iter().chain(secret_volumes).collect()),
            restart_policy: Some("Never".into()),
            active_deadline_seconds: Some(i32::try_from(deadline).unwrap_or(i32::MAX).into()),
            termination_grace_period_seconds: Some(1),
            automount_service_account_token: Some(false),
            enable_service_links: Some(false),
            security_context: Some(identity(target)),
            image_pull_secrets: Some(
                pull_secrets
                    .map(|name| LocalObjectReference { name })
                    .collect(),
            ),
            node_selector: Some(target.node_selector.clone()),
            tolerations: Some(target.tolerations.iter().map(toleration).collect()),
            service_account_name: target.service_account.clone(),
            runtime_class_name: target.runtime_class.clone(),
            ..PodSpec::default()
        }),
        status: None,
    }
}

fn container(name: &str, target: &Kubernetes) -> Container {
    // Kubernetes expands `$(NAME)` in a command, and reads `$$` as `$`.
    let keeper = include_str!("keeper.sh").replace('$', "$$");
    let variable = |(name, value): (&str, &str)| EnvVar {
        name: name.into(),
        value: Some(value.into()),
        value_from: None,
    };
    Container {
        name: name.into(),
        image: Some(target.image.clone()),
        image_pull_policy: Some("IfNotPresent".into()),
        command: Some(vec!["/bin/sh".into(), "-c".into(), keeper]),
        env: Some([CONTAINER_VARIABLE, TRUST_WORKSPACE].map(variable).into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities {
                add: None,
                drop: Some(vec!["ALL".into()]),
            }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

fn identity(target: &Kubernetes) -> PodSecurityContext {
    let id = target.user.unwrap_or(Kubernetes::DEFAULT_USER).into();
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: Some(id),
        run_as_group: Some(id),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        }),
        ..PodSecurityContext::default()
    }
}

fn mount(name: &str, path: &str, read_only: bool) -> VolumeMount {
    VolumeMount {
        name: name.into(),
        mount_path: path.into(),
        read_only: Some(read_only),
        ..VolumeMount::default()
    }
}

fn secret((index, secret): (usize, &SecretKey)) -> (Volume, VolumeMount) {
    const FILE: &str = "value";
    let name = format!("secret-{index}");
    let mount = VolumeMount {
        sub_path: Some(FILE.into()),
        ..mount(&name, &secret.path, true)
    };
    let source = SecretVolumeSource {
        secret_name: Some(secret.name.clone()),
        items: Some(vec![KeyToPath {
            key: secret.key.clone(),
            path: FILE.into(),
            ..KeyToPath::default()
        }]),
        // The file belongs to root, and the container has no other user.
        default_mode: Some(0o444),
        // Otherwise a missing Secret leaves the Pod waiting with no reason in its status. This way
        // it starts, and the launcher refuses.
        optional: Some(true),
        ..SecretVolumeSource::default()
    };
    let volume = Volume {
        name,
        secret: Some(source),
        ..Volume::default()
    };
    (volume, mount)
}

/// A quota on a resource refuses a Pod unless every container names it.
fn files_resources(target: &Kubernetes) -> ResourceRequirements {
    let where_named = |own: Resources, named: &[Resources]| Resources {
        millicpus: (own.millicpus).filter(|_| named.iter().any(|r| r.millicpus.is_some())),
        memory_mib: (own.memory_mib).filter(|_| named.iter().any(|r| r.memory_mib.is_some())),
    };
    resources(
        where_named(FILES_REQUESTS, &[target.requests, target.limits]),
        where_named(FILES_LIMITS, &[target.limits]),
    )
}

fn resources(requests: Resources, limits: Resources) -> ResourceRequirements {
    let quantities = |of: Resources| {
        let amounts = [("cpu", of.millicpus, "m"), ("memory", of.memory_mib, "Mi")];
        let quantity = |(name, amount, unit): (&str, Option<u32>, &str)| {
            Some((name.into(), Quantity(format!("{}{unit}", amount?))))
        };
        Some(amounts.into_iter().filter_map(quantity).collect())
    };
    ResourceRequirements {
        requests: quantities(requests),
        limits: quantities(limits),
        claims: None,
    }
}

fn toleration(toleration: &Toleration) -> core::Toleration {
    let operator = match toleration.value {
        Some(_) => "Equal",
        None => "Exists",
    };
    let effect = toleration.effect.map(|effect| match effect {
        TaintEffect::NoSchedule => "NoSchedule",
        TaintEffect::PreferNoSchedule => "PreferNoSchedule",
        TaintEffect::NoExecute => "NoExecute",
    });
    core::Toleration {
        key: Some(toleration.key.clone()),
        operator: Some(operator.into()),
        value: toleration.value.clone(),
        effect: effect.map(Into::into),
        toleration_seconds: None,
    }
}
