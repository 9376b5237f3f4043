//! Network namespaces that nodes use one after another.
//!
//! Making and removing a namespace costs twice what the rest of a container does. So an idle
//! shell holds each one, and a node's container joins it. A namespace serves one container at a
//! time, and is used again only if no TCP connection was made in it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::StreamExt;

use super::{
    Network, config,
    container::{Container, Containers},
};
use crate::{
    locked,
    target::launcher::{Channel, Chunk},
    trace::NodeFailure,
};

/// The engine would share these, writable, among all containers of a namespace. So each container
/// gets copies.
const NETWORK_FILES: [&str; 3] = ["/etc/hosts", "/etc/hostname", "/etc/resolv.conf"];

/// The namespaces that no container is using.
#[derive(Default)]
pub(super) struct Namespaces(Mutex<HashMap<Network, Vec<Namespace>>>);

/// A namespace, which is removed when this is dropped. Its holder ends with its lifeline too.
pub(super) struct Namespace {
    pub holder: Container,
    /// The paths and contents of its [`NETWORK_FILES`].
    pub files: Vec<(&'static str, Vec<u8>)>,
    channel: Channel,
    network: Network,
    /// Its [`tcp_counters`] before any node used it.
    pristine: String,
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
            if tcp_counters(&mut used.channel).await.as_ref() == Some(&used.pristine) {
                return Ok(Some(used));
            }
        }
        let config = config::shell(&containers.engine, image_id, network);
        let (holder, mut channel) = containers.start(config, None).await?;
        let files = read(&mut channel, &NETWORK_FILES).await;
        let pristine = tcp_counters(&mut channel).await;
        Ok(files.zip(pristine).map(|(files, pristine)| Namespace {
            holder,
            files: NETWORK_FILES.into_iter().zip(files).collect(),
            channel,
            network: network.clone(),
            pristine,
        }))
    }

    /// Takes back a namespace in which no process of a node is left.
    pub fn put_back(&self, namespace: Namespace) {
        let network = namespace.network.clone();
        locked(&self.0).entry(network).or_default().push(namespace);
    }

    /// Starts to remove them all.
    pub fn clear(&self) {
        locked(&self.0).clear();
    }

    fn pop(&self, network: &Network) -> Option<Namespace> {
        locked(&self.0).get_mut(network)?.pop()
    }
}

/// Text that changes with any TCP traffic, since a connection can outlive its process and keep
/// its port taken. Listing the connections would walk a table of the whole host, for 10 ms.
async fn tcp_counters(holder: &mut Channel) -> Option<String> {
    let counters = read(holder, &["/proc/net/snmp"]).await?.concat();
    let lines = str::from_utf8(&counters).ok()?.lines();
    let tcp = String::from_iter(lines.filter(|line| line.starts_with("Tcp:")));
    (!tcp.is_empty()).then_some(tcp)
}

/// The contents of files in a holder, or `None` if it does not answer.
async fn read(holder: &mut Channel, paths: &[&str]) -> Option<Vec<Vec<u8>>> {
    let calls = String::from_iter(paths.iter().map(|path| format!("show {path}\n")));
    let ask = async {
        holder.send(include_str!("namespace.sh")).await.ok()?;
        holder.send(&calls).await.ok()?;
        let mut shown = Vec::new();
        while memchr::memchr_iter(0, &shown).count() < paths.len() {
            if let Chunk::Stdout(bytes) = holder.output.next().await?.ok()? {
                shown.extend_from_slice(&bytes);
            }
        }
        let files = shown.split(|&byte| byte == 0).take(paths.len());
        Some(files.map(Vec::from).collect())
    };
    let answer = tokio::time::timeout(Duration::from_secs(10), ask).await;
    answer.ok()?
}
