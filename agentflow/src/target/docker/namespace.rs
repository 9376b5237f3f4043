//! Network namespaces that nodes use one after another.
//!
//! Making and removing a namespace costs twice what the rest of a container does. So an idle
//! shell holds each one, and a node's container joins it. A namespace serves one container at a
//! time, and is used again only if it is still as it was made.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::StreamExt;

use super::{
    Network, config,
    container::{Container, Containers},
};
use crate::{
    target::launcher::{Channel, Chunk},
    trace::NodeFailure,
};

/// The namespaces that no container is using.
#[derive(Default)]
pub(super) struct Namespaces(Mutex<HashMap<Network, Vec<Namespace>>>);

/// A namespace, which is removed when this is dropped. Its holder ends with its lifeline too.
pub(super) struct Namespace {
    pub holder: Container,
    channel: Channel,
    network: Network,
    /// Its state before any node used it.
    pristine: Option<Vec<u8>>,
}

impl Namespaces {
    /// A namespace on `network` for the caller alone, or `None` if containers can't join one.
    pub async fn take(
        &self,
        containers: &Arc<Containers>,
        image_id: &str,
        network: &Network,
    ) -> Result<Option<Namespace>, NodeFailure> {
        if *network == Network::Host || !containers.engine.shares_network_namespaces() {
            return Ok(None);
        }
        while let Some(mut used) = self.pop(network) {
            if used.state().await == used.pristine {
                return Ok(Some(used));
            }
        }
        let config = config::shell(&containers.engine, image_id, network);
        let (holder, channel) = containers.start(config, None).await?;
        let mut new = Namespace {
            holder,
            channel,
            network: network.clone(),
            pristine: None,
        };
        new.pristine = new.state().await;
        Ok(new.pristine.is_some().then_some(new))
    }

    /// Takes back a namespace in which no process of a node is left.
    pub fn put_back(&self, namespace: Namespace) {
        let network = namespace.network.clone();
        self.lock().entry(network).or_default().push(namespace);
    }

    /// Starts to remove them all.
    pub fn clear(&self) {
        self.lock().clear();
    }

    fn pop(&self, network: &Network) -> Option<Namespace> {
        self.lock().get_mut(network)?.pop()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Network, Vec<Namespace>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Namespace {
    /// What `namespace.sh` prints, or `None` if the holder is gone.
    async fn state(&mut self) -> Option<Vec<u8>> {
        let ask = async {
            self.channel.send(include_str!("namespace.sh")).await.ok()?;
            let mut state = Vec::new();
            while state.last() != Some(&0) && state.len() < 1 << 16 {
                if let Chunk::Stdout(bytes) = self.channel.output.next().await?.ok()? {
                    state.extend_from_slice(&bytes);
                }
            }
            Some(state)
        };
        let answer = tokio::time::timeout(Duration::from_secs(5), ask).await;
        answer.ok()?
    }
}
