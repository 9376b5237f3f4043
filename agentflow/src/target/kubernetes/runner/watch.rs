//! The one watch that follows all of a run's Pods in a namespace.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::{Arc, Mutex},
};

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::status::State;
use crate::locked;

/// Tells each attempt about its Pod. It keeps a [`State`] for each, never the whole object.
pub struct PodWatch {
    pods: Arc<Mutex<Pods>>,
    _task: AbortOnDropHandle<()>,
}

impl PodWatch {
    /// Follows the Pods that match `selector`, across lost connections, until it is dropped.
    pub fn start(api: Api<Pod>, selector: &str) -> Self {
        let pods = Arc::<Mutex<Pods>>::default();
        let config = watcher::Config::default().labels(selector);
        let task = tokio::spawn({
            let pods = pods.clone();
            async move {
                let mut events = pin!(watcher::watcher(api, config).default_backoff());
                while let Some(event) = events.next().await {
                    match event {
                        Ok(event) => locked(&pods).apply(event),
                        Err(error) => tracing::warn!(%error, "the watch of Pods will be resumed"),
                    }
                }
            }
        });
        Self {
            pods,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// The states of a Pod that is about to be created. The channel closes when the Pod is gone.
    pub fn follow(&self, name: &str) -> watch::Receiver<State> {
        let (state, states) = watch::channel(State::pending());
        let followed = Followed {
            state,
            was_seen: false,
        };
        locked(&self.pods).followed.insert(name.into(), followed);
        states
    }

    /// Stops following a Pod that does not exist.
    pub fn forget(&self, name: &str) {
        locked(&self.pods).remove(name);
    }
}

#[derive(Default)]
struct Pods {
    followed: HashMap<String, Followed>,
    /// While the Pods are listed afresh, those that were there before and have not come up yet.
    unlisted: HashSet<String>,
}

struct Followed {
    state: watch::Sender<State>,
    was_seen: bool,
}

impl Pods {
    fn apply(&mut self, event: Event<Pod>) {
        match event {
            Event::Apply(pod) | Event::InitApply(pod) => self.update(&pod),
            Event::Delete(pod) => {
                self.update(&pod);
                self.remove(&pod.name_any());
            }
            Event::Init => {
                let seen = self.followed.iter().filter(|(_, pod)| pod.was_seen);
                self.unlisted = seen.map(|(name, _)| name.clone()).collect();
            }
            // These were deleted while the watch was down.
            Event::InitDone => {
                for name in std::mem::take(&mut self.unlisted) {
                    self.remove(&name);
                }
            }
        }
    }

    fn update(&mut self, pod: &Pod) {
        let name = pod.name_any();
        self.unlisted.remove(&name);
        if let Some(followed) = self.followed.get_mut(&name) {
            followed.was_seen = true;
            followed.set(State::of(pod));
        }
    }

    fn remove(&mut self, name: &str) {
        if let Some(followed) = self.followed.remove(name) {
            followed.set(State::deleted());
        }
    }
}

impl Followed {
    /// The first failure stands, since later ones are its effects.
    fn set(&self, new: State) {
        self.state.send_if_modified(|state| {
            let changes = !matches!(state, State::Failed(_)) && *state != new;
            if changes {
                *state = new;
            }
            changes
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fresh_list_reveals_deletions_but_spares_pods_not_yet_created() {
        let mut pods = Pods::default();
        let [kept, deleted, new] = ["kept", "deleted", "new"].map(|name| {
            let (state, states) = watch::channel(State::pending());
            let was_seen = name != "new";
            let followed = Followed { state, was_seen };
            pods.followed.insert(name.into(), followed);
            states
        });
        let mut listed = Pod::default();
        listed.metadata.name = Some("kept".into());
        for event in [Event::Init, Event::InitApply(listed), Event::InitDone] {
            pods.apply(event);
        }
        assert_eq!(*kept.borrow(), State::pending());
        assert_eq!(*deleted.borrow(), State::deleted());
        assert_eq!(*new.borrow(), State::pending());
    }
}
