//! What a Pod's status means for its attempt.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodCondition, PodStatus};

use super::manifest::AGENT;
use crate::trace::{FailureClass, NodeFailure};

/// All that the runner remembers of a Pod.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// It has not started yet, for this reason.
    Starting(String),
    /// Its containers run.
    Running,
    /// The attempt can't go on in it.
    Failed(NodeFailure),
}

impl State {
    pub fn of(pod: &Pod) -> Self {
        let unknown = PodStatus::default();
        let status = pod.status.as_ref().unwrap_or(&unknown);
        let condition = |kind: &str, value: &str| {
            let mut conditions = status.conditions.iter().flatten();
            conditions.find(|condition| condition.type_ == kind && condition.status == value)
        };
        let containers = status.container_statuses.as_deref().unwrap_or_default();

        if let Some(disruption) = condition("DisruptionTarget", "True") {
            return Self::lost(format!("the Pod was evicted ({})", why(disruption)));
        }
        if pod.metadata.deletion_timestamp.is_some() {
            return Self::deleted();
        }
        // The kubelet's own verdicts: an eviction, a passed deadline or a refusal to admit the Pod.
        if let Some(reason) = &status.reason
            && status.phase.as_deref() == Some("Failed")
        {
            let class = match reason.as_str() {
                "DeadlineExceeded" => FailureClass::Timeout,
                _ => FailureClass::Infrastructure,
            };
            let why = explain(&status.reason, &status.message);
            let message = format_args!("the node ended the Pod ({why})");
            return Self::Failed(NodeFailure::new(class, message));
        }
        // The agent's container comes first, since the other may have ended because it did.
        let (agent, others): (Vec<_>, Vec<_>) = containers.iter().partition(|c| c.name == AGENT);
        if let Some(failure) = agent.into_iter().chain(others).find_map(container_failure) {
            return Self::Failed(failure);
        }

        let mut states = containers.iter().map(|container| container.state.as_ref());
        let runs = |container: &ContainerStatus| {
            (container.state.as_ref()).is_some_and(|state| state.running.is_some())
        };
        if let Some(unscheduled) = condition("PodScheduled", "False") {
            Self::Starting(format!("no node can take it ({})", why(unscheduled)))
        } else if let Some(waiting) = states.find_map(|state| state?.waiting.as_ref()) {
            let why = explain(&waiting.reason, &waiting.message);
            Self::Starting(format!("its node is still preparing it ({why})"))
        } else if !containers.is_empty() && containers.iter().all(runs) {
            Self::Running
        } else {
            Self::pending()
        }
    }

    pub fn pending() -> Self {
        Self::Starting("it is pending".into())
    }

    pub fn deleted() -> Self {
        Self::lost("the Pod was deleted".into())
    }

    fn lost(message: String) -> Self {
        Self::Failed(NodeFailure::new(FailureClass::Infrastructure, message))
    }
}

fn container_failure(container: &ContainerStatus) -> Option<NodeFailure> {
    let ContainerStatus { name, image, .. } = container;
    let state = container.state.as_ref()?;
    let failure = |message| NodeFailure::new(FailureClass::Infrastructure, message);

    if let Some(end) = &state.terminated {
        let why = explain(&end.reason, &end.message);
        return Some(match end.reason.as_deref() {
            Some("OOMKilled") if name == AGENT => NodeFailure::new(
                FailureClass::OutOfMemory,
                "the agent's container ran out of memory; raise the target's `memory_mib`",
            ),
            Some("StartError" | "ContainerCannotRun") => failure(format!(
                "the image {image} can't be started; it needs /bin/sh ({why})"
            ))
            .transient(false),
            _ => failure(format!(
                "the Pod's container `{name}` ended with code {} ({why})",
                end.exit_code
            )),
        });
    }

    let waiting = state.waiting.as_ref()?;
    let why = explain(&waiting.reason, &waiting.message);
    // The kubelet limits its own pulls too, which a wide fan-out runs into.
    let signs = ["QPS exceeded", "toomanyrequests", "Too Many Requests"];
    match waiting.reason.as_deref()? {
        // The kubelet will pull again. It may not say why it is backing off until then.
        _ if signs.iter().any(|sign| why.contains(sign)) => None,
        "ImagePullBackOff" if !why.contains("ErrImagePull") => None,
        // A registry that is down and one that lacks the image look alike from here.
        reason @ ("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull"
        | "InvalidImageName") => Some(
            failure(format!(
                "the node can't get the image {image}; check its name, and that it is in a \
                 registry that the cluster can reach ({why})"
            ))
            .transient(matches!(reason, "ErrImagePull" | "ImagePullBackOff")),
        ),
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => Some(
            failure(format!("the node can't create the Pod's container ({why})")),
        ),
        _ => None,
    }
}

fn why(condition: &PodCondition) -> String {
    explain(&condition.reason, &condition.message)
}

fn explain(reason: &Option<String>, message: &Option<String>) -> String {
    let parts = [reason, message].into_iter().flatten();
    Vec::from_iter(parts.map(String::as_str)).join(": ")
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn state(status: Value) -> State {
        State::of(&serde_json::from_value(json!({ "metadata": {}, "status": status })).unwrap())
    }

    fn containers(files: Value, agent: Value) -> Value {
        let container = |name, state| json!({ "name": name, "image": "x:1", "state": state });
        json!({ "containerStatuses": [container("files", files), container(AGENT, agent)] })
    }

    #[test]
    fn a_pod_runs_once_both_containers_do() {
        let running = || json!({ "running": {} });
        let creating = json!({ "waiting": { "reason": "ContainerCreating" } });
        assert_eq!(state(json!({})), State::pending());
        assert!(matches!(
            state(containers(running(), creating)),
            State::Starting(why) if why.contains("ContainerCreating")
        ));
        assert_eq!(state(containers(running(), running())), State::Running);
    }

    #[test]
    fn a_pull_that_was_told_to_wait_is_waited_for() {
        let busy =
            json!({ "waiting": { "reason": "ErrImagePull", "message": "pull QPS exceeded" } });
        let state = state(containers(busy.clone(), busy));
        assert!(matches!(state, State::Starting(why) if why.contains("QPS")));
    }

    #[test]
    fn endings_are_classed() {
        use FailureClass::{Infrastructure, OutOfMemory, Timeout};
        let ended = |reason| json!({ "terminated": { "reason": reason, "exitCode": 137 } });
        let waiting = |reason| {
            let state = json!({ "waiting": { "reason": reason } });
            containers(state.clone(), state)
        };
        let failed = |reason| json!({ "phase": "Failed", "reason": reason });
        for (status, class, transient) in [
            (failed("Evicted"), Infrastructure, true),
            (failed("OutOfcpu"), Infrastructure, true),
            (failed("DeadlineExceeded"), Timeout, true),
            (waiting("ErrImagePull"), Infrastructure, true),
            (waiting("InvalidImageName"), Infrastructure, false),
            (
                containers(ended("Completed"), ended("OOMKilled")),
                OutOfMemory,
                false,
            ),
            (
                containers(ended("StartError"), ended("StartError")),
                Infrastructure,
                false,
            ),
        ] {
            let State::Failed(failure) = state(status.clone()) else {
                panic!("{status} is no failure");
            };
            let found = (failure.class, failure.transient);
            assert_eq!(found, (class, transient), "{status}");
        }
    }
}
