//! A run's connection to one namespace of a cluster.

use std::{path::PathBuf, time::Duration};

use futures_util::future::try_join_all;
use k8s_openapi::api::{
    authorization::v1::{ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec},
    core::v1::Pod,
};
use kube::{
    Api, Client, Config,
    api::{DeleteParams, ListParams, PostParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use tokio::time::{Instant, sleep};

use super::watch::PodWatch;
use crate::{
    target::{Kubernetes, container::OWNER_LABEL},
    trace::{FailureClass, NodeFailure},
};

/// What `deploy/rbac.yaml` grants: a verb and a subresource of Pods.
const PERMISSIONS: [(&str, &str); 7] = [
    ("create", ""),
    ("list", ""),
    ("watch", ""),
    ("delete", ""),
    ("deletecollection", ""),
    ("get", "exec"),
    ("create", "exec"),
];

/// How long removing Pods may take. What is left then ends by itself.
pub const TIME_TO_REMOVE: Duration = Duration::from_secs(120);

const TIME_TO_START_SERVING: Duration = Duration::from_secs(30);

/// A connection that is silent for this long is dead: watches end sooner, and execs are pinged.
const LONGEST_SILENCE: Duration = Duration::from_secs(310);

/// The settings that choose a namespace.
#[derive(PartialEq, Eq, Hash)]
pub struct Address {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    namespace: Option<String>,
}

impl Address {
    pub fn of(target: &Kubernetes) -> Self {
        Self {
            kubeconfig: target.kubeconfig.clone(),
            context: target.context.clone(),
            namespace: target.namespace.clone(),
        }
    }

    async fn config(&self) -> Result<Config, Box<dyn std::error::Error + Send + Sync>> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(file), _) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?
            }
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        config.read_timeout = Some(LONGEST_SILENCE);
        // Its waits know no deadline; those of `persist` do.
        config.default_retry = false;
        Ok(config)
    }
}

pub struct Namespace {
    pub name: String,
    pub pods: Api<Pod>,
    pub watch: PodWatch,
}

impl Namespace {
    /// Connects, checks that the credentials suffice, and starts to watch `owner`'s Pods.
    pub async fn connect(address: &Address, owner: &str) -> Result<Self, NodeFailure> {
        let unusable = |error: &(dyn std::error::Error + 'static)| {
            let doing = "finding the cluster (set KUBECONFIG, or the target's `kubeconfig`)";
            NodeFailure::infrastructure(doing, error).transient(false)
        };
        let config = address.config().await.map_err(|error| unusable(&*error))?;
        let (name, url) = (config.default_namespace.clone(), config.cluster_url.clone());
        let client = Client::try_from(config).map_err(|error| unusable(&error))?;

        let lacking = lacking_permissions(&client, &name).await;
        let lacking = lacking
            .map_err(|error| failure(format_args!("reaching the cluster at {url}"), &error))?;
        if !lacking.is_empty() {
            let message = format_args!(
                "these credentials may not {} in the namespace {name:?}; grant them the role in \
                 agentflow's deploy/rbac.yaml",
                lacking.join(", "),
            );
            return Err(NodeFailure::new(FailureClass::Infrastructure, message).transient(false));
        }

        let pods = Api::default_namespaced(client);
        let watch = PodWatch::start(pods.clone(), &selector(owner));
        Ok(Self { name, pods, watch })
    }

    /// Has the API server judge a Pod without creating it.
    pub async fn rehearse(&self, pod: &Pod) -> Result<(), NodeFailure> {
        let dry_run = PostParams {
            dry_run: true,
            field_manager: None,
        };
        match self.pods.create(&dry_run, pod).await {
            // A quota that is full now may have room when a node starts.
            Err(error) if !is_over_quota(&error) => {
                let doing = format_args!("trying a Pod in the namespace {:?}", self.name);
                Err(failure(doing, &error))
            }
            _ => Ok(()),
        }
    }

    /// Deletes `owner`'s Pods, and waits until they are gone.
    pub async fn sweep(&self, owner: &str) -> Result<(), NodeFailure> {
        let deadline = Instant::now() + TIME_TO_REMOVE;
        let failed = |error| failure("removing the run's Pods", &error);
        let all = ListParams::default().labels(&selector(owner));
        let (any, how) = (all.clone().limit(1), DeleteParams::default());

        let delete = || self.pods.delete_collection(&how, &all);
        persist(deadline, delete).await.map_err(failed)?;
        loop {
            let left = persist(deadline, || self.pods.list_metadata(&any)).await;
            if left.map_err(failed)?.items.is_empty() {
                return Ok(());
            }
            if Instant::now() > deadline {
                let message = format_args!(
                    "the Pods labelled {} were deleted, but their nodes have not removed them",
                    selector(owner)
                );
                return Err(NodeFailure::new(FailureClass::Infrastructure, message));
            }
            sleep(Duration::from_millis(500)).await;
        }
    }
}

fn selector(owner: &str) -> String {
    format!("{OWNER_LABEL}={owner}")
}

async fn lacking_permissions(client: &Client, namespace: &str) -> kube::Result<Vec<String>> {
    let reviews = &Api::<SelfSubjectAccessReview>::all(client.clone());
    let lacking = PERMISSIONS.map(|(verb, subresource)| async move {
        let review = SelfSubjectAccessReview {
            spec: SelfSubjectAccessReviewSpec {
                resource_attributes: Some(ResourceAttributes {
                    namespace: Some(namespace.into()),
                    verb: Some(verb.into()),
                    resource: Some("pods".into()),
                    subresource: Some(subresource.into()),
                    ..ResourceAttributes::default()
                }),
                non_resource_attributes: None,
            },
            ..SelfSubjectAccessReview::default()
        };
        let review = reviews.create(&PostParams::default(), &review).await?;
        let is_allowed = review.status.is_some_and(|status| status.allowed);
        let permission = format!("{verb} pods/{subresource}");
        Ok::<_, kube::Error>((!is_allowed).then(|| permission.trim_end_matches('/').to_owned()))
    });
    Ok(try_join_all(lacking).await?.into_iter().flatten().collect())
}

/// Repeats a request, with growing pauses, for as long as it may yet succeed before `deadline`.
pub async fn persist<T, Request>(
    deadline: Instant,
    request: impl Fn() -> Request,
) -> kube::Result<T>
where
    Request: Future<Output = kube::Result<T>>,
{
    let mut pause = Duration::from_millis(200);
    let mut first_refused = None;
    // The credentials were good when the run began, and an API server that has just started
    // refuses everyone until it has read the roles.
    let mut may_be_starting = |error: &kube::Error| {
        matches!(error, kube::Error::Api(status) if matches!(status.code, 401 | 403))
            && first_refused.get_or_insert_with(Instant::now).elapsed() < TIME_TO_START_SERVING
    };
    loop {
        match request().await {
            Err(error)
                if (may_pass(&error) || may_be_starting(&error))
                    && Instant::now() + pause < deadline =>
            {
                tracing::debug!(%error, "a request to the cluster will be repeated");
                sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
                pause = Duration::from_secs(10).min(pause * 2);
            }
            result => return result,
        }
    }
}

/// Whether waiting can mend this: a lost connection, a busy server or a full quota.
fn may_pass(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => {
            matches!(status.code, 429 | 500..) || status.is_conflict() || is_over_quota(error)
        }
        kube::Error::Auth(_) => false,
        _ => true,
    }
}

fn is_over_quota(error: &kube::Error) -> bool {
    // Only the text tells a quota's refusal from any other.
    let signs = ["exceeded quota", "status unknown for quota"];
    matches!(error, kube::Error::Api(status) if signs.iter().any(|s| status.message.contains(s)))
}

/// A request's error as a node's failure.
pub fn failure(doing: impl std::fmt::Display, error: &kube::Error) -> NodeFailure {
    let failure = match error {
        // Its own `Display` repeats the whole status in `Debug` form.
        kube::Error::Api(status) => NodeFailure::new(
            FailureClass::Infrastructure,
            format_args!("{doing}: {}", status.message),
        ),
        _ => NodeFailure::infrastructure(doing, error),
    };
    failure.transient(may_pass(error))
}
