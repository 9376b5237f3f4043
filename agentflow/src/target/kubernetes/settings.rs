//! What a user can choose about a Pod.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::target::{HasHostLogin, container::millicpus};

/// Runs each attempt in a fresh Pod. Running needs the crate's `kubernetes` feature.
///
/// The Pod passes the "restricted" Pod Security level and mounts no API token. It shares no
/// filesystem with this host: the workspace is copied in and out. The image needs `/bin/sh` and
/// `tar`; its `ENTRYPOINT` and `CMD` are not used.
///
/// ```
/// use agentflow::target::{Kubernetes, TaintEffect, Toleration};
///
/// let cluster = Kubernetes::image("registry.example/agentflow-agents:1")
///     .namespace("evaluations")
///     .secret("provider", "api-key", "/run/secrets/provider")
///     .cpus(2.0)
///     .memory_mib(4096)
///     .node_selector("pool", "agents")
///     .toleration(Toleration::equal("pool", "agents").effect(TaintEffect::NoSchedule))
///     .runtime_class("gvisor");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Kubernetes {
    pub(super) image: String,
    pub(super) kubeconfig: Option<PathBuf>,
    pub(super) context: Option<String>,
    pub(super) namespace: Option<String>,
    #[serde(default)]
    pub(super) secrets: Vec<SecretKey>,
    #[serde(default)]
    pub(super) image_pull_secrets: Vec<String>,
    #[serde(default)]
    pub(super) limits: Resources,
    #[serde(default)]
    pub(super) requests: Resources,
    #[serde(default)]
    pub(super) node_selector: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) tolerations: Vec<Toleration>,
    pub(super) service_account: Option<String>,
    pub(super) runtime_class: Option<String>,
    pub(super) user: Option<u32>,
    pub(super) start_timeout_seconds: Option<u32>,
    /// Only JSON can set this. It is read so that preflight can say why it is refused.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) inherit_credentials: bool,
}

impl Kubernetes {
    /// The uid and gid of a Pod's processes, unless [`user`](Self::user) says otherwise.
    pub const DEFAULT_USER: u32 = 1000;

    /// How long a Pod may take to start, unless
    /// [`start_timeout_seconds`](Self::start_timeout_seconds) says otherwise.
    pub const DEFAULT_START_TIMEOUT_SECONDS: u32 = 600;

    /// Pods of this image, which a node pulls if it lacks it.
    ///
    /// The cluster is the one that `kubectl` would use or, without a kubeconfig, the one that this
    /// program runs in.
    pub fn image(name: impl Into<String>) -> Self {
        Self {
            image: name.into(),
            kubeconfig: None,
            context: None,
            namespace: None,
            secrets: Vec::new(),
            image_pull_secrets: Vec::new(),
            limits: Resources::default(),
            requests: Resources::default(),
            node_selector: BTreeMap::new(),
            tolerations: Vec::new(),
            service_account: None,
            runtime_class: None,
            user: None,
            start_timeout_seconds: None,
            inherit_credentials: false,
        }
    }

    /// Reads the cluster and the credentials from this file.
    pub fn kubeconfig(mut self, file: impl Into<PathBuf>) -> Self {
        self.kubeconfig = Some(file.into());
        self
    }

    /// Uses this context of the kubeconfig instead of its current one.
    pub fn context(mut self, name: impl Into<String>) -> Self {
        self.context = Some(name.into());
        self
    }

    /// Creates the Pods in this namespace instead of the context's.
    pub fn namespace(mut self, name: impl Into<String>) -> Self {
        self.namespace = Some(name.into());
        self
    }

    /// Mounts the entry `key` of the Secret `name` read-only at `path`, but only for nodes whose
    /// profile names `path` in a [`SecretRef`](crate::profile::SecretRef).
    pub fn secret(
        mut self,
        name: impl Into<String>,
        key: impl Into<String>,
        path: impl Into<String>,
    ) -> Self {
        self.secrets.push(SecretKey {
            name: name.into(),
            key: key.into(),
            path: path.into(),
        });
        self
    }

    /// Pulls the image with the registry credentials in this Secret.
    pub fn image_pull_secret(mut self, name: impl Into<String>) -> Self {
        self.image_pull_secrets.push(name.into());
        self
    }

    /// Limits the agent to this many CPUs' worth of time, and reserves as much unless
    /// [`request_cpus`](Self::request_cpus) asks for less.
    pub fn cpus(mut self, cpus: f64) -> Self {
        self.limits.millicpus = Some(millicpus(cpus));
        self
    }

    /// Limits the agent's memory, and reserves as much unless
    /// [`request_memory_mib`](Self::request_memory_mib) asks for less.
    pub fn memory_mib(mut self, mebibytes: u32) -> Self {
        self.limits.memory_mib = Some(mebibytes);
        self
    }

    /// Reserves this many CPUs on the Pod's node.
    pub fn request_cpus(mut self, cpus: f64) -> Self {
        self.requests.millicpus = Some(millicpus(cpus));
        self
    }

    /// Reserves this much memory on the Pod's node.
    pub fn request_memory_mib(mut self, mebibytes: u32) -> Self {
        self.requests.memory_mib = Some(mebibytes);
        self
    }

    /// Runs Pods only on nodes with this label.
    pub fn node_selector(mut self, label: impl Into<String>, value: impl Into<String>) -> Self {
        self.node_selector.insert(label.into(), value.into());
        self
    }

    /// Lets Pods run on nodes with a matching taint.
    pub fn toleration(mut self, toleration: Toleration) -> Self {
        self.tolerations.push(toleration);
        self
    }

    /// Runs Pods as this service account. Its API token is still not mounted.
    pub fn service_account(mut self, name: impl Into<String>) -> Self {
        self.service_account = Some(name.into());
        self
    }

    /// Runs Pods under this RuntimeClass, such as one for gVisor or Kata Containers.
    pub fn runtime_class(mut self, name: impl Into<String>) -> Self {
        self.runtime_class = Some(name.into());
        self
    }

    /// Runs the Pod's processes with this uid and gid, which can't be root's.
    pub fn user(mut self, id: u32) -> Self {
        self.user = Some(id);
        self
    }

    /// How long an attempt waits for room in a quota, for a node and for the image's pull.
    pub fn start_timeout_seconds(mut self, seconds: u32) -> Self {
        self.start_timeout_seconds = Some(seconds);
        self
    }

    /// Does not compile: a Pod never gets the host's login. Use [`secret`](Self::secret).
    ///
    /// ```compile_fail,E0277
    /// agentflow::target::Kubernetes::image("agentflow-agents").inherit_credentials();
    /// ```
    pub fn inherit_credentials<'a>(mut self) -> Self
    where
        Self: HasHostLogin<'a>,
    {
        self.inherit_credentials = true;
        self
    }
}

/// An entry of a Secret that backs a secret's path.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretKey {
    pub name: String,
    pub key: String,
    pub path: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Resources {
    pub millicpus: Option<u32>,
    pub memory_mib: Option<u32>,
}

/// The taints that a Pod puts up with.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Toleration {
    pub(super) key: String,
    pub(super) value: Option<String>,
    pub(super) effect: Option<TaintEffect>,
}

impl Toleration {
    /// Taints with this key, whatever their value.
    pub fn exists(key: impl Into<String>) -> Self {
        Self {
            key: key.into(),
            value: None,
            effect: None,
        }
    }

    /// Taints with this key and this value.
    pub fn equal(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            value: Some(value.into()),
            ..Self::exists(key)
        }
    }

    /// Only those of them that have this effect.
    pub fn effect(mut self, effect: TaintEffect) -> Self {
        self.effect = Some(effect);
        self
    }
}

/// What a taint does to the Pods that don't tolerate it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TaintEffect {
    /// They are not placed on the node.
    NoSchedule,
    /// They are placed on the node only if no other will do.
    PreferNoSchedule,
    /// They are not placed on the node, and are evicted from it.
    NoExecute,
}
