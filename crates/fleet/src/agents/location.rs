//! Which replica has an agent's tunnel. The record is a hint: after a crash it stays until the agent calls again.

use std::convert::Infallible;
use std::time::Duration;

use roadstead_api::Api;
use roadstead_model::{Value, json};
use roadstead_store::{AGENT_KEYS, Envelope, Expect, Key, Revision, Snapshot, Txn};

use super::AuthenticatedAgent;

/// For each Cluster, what the replica with its tunnel has given as its [contact](super::AgentRelay::contact).
pub(super) const LOCATIONS: &str = "roadstead:agent-locations";

const RETRY: Duration = Duration::from_secs(1);

pub(super) fn key(cluster: &str) -> Key {
    Key::new(LOCATIONS, "", cluster)
}

/// The contact of the replica that has a Cluster's tunnel.
pub(super) fn find(snapshot: &Snapshot, cluster: &str) -> Option<Value> {
    json::parse_stored(snapshot.find(LOCATIONS, "", cluster)?.body()).ok()
}

/// Names this replica, and does so again whenever none is named, as after a second agent has left another replica.
/// `written` is the revision of its last write.
pub(super) async fn announce(agent: &AuthenticatedAgent, written: &mut Option<Revision>) -> Infallible {
    let Some(relay) = agent.fleet.0.agents.relay() else { return std::future::pending().await };
    let (api, cluster) = (agent.fleet.api(), agent.cluster());
    let contact = json::to_vec(&relay.contact().await);
    loop {
        let revision = api.store().revision();
        if written.is_some() && api.snapshot().get(&key(cluster)).is_some() {
            super::changed(api.store(), LOCATIONS, cluster, revision).await;
            continue;
        }

        let mut txn = Txn::new();
        // A record that came after the Cluster's deletion would stay for ever.
        txn.require(Key::new(AGENT_KEYS, "", cluster), Expect::Exists);
        txn.put(key(cluster), Envelope { body: &contact, ..Envelope::default() }.encode());
        match api.commit(txn).await {
            Ok(Some(revision)) => *written = Some(revision),
            Ok(None) | Err(_) => tokio::time::sleep(RETRY).await,
        }
    }
}

/// Deletes the record, unless a later tunnel has written it.
pub(super) async fn withdraw(api: &Api, cluster: &str, written: Revision) {
    let mut txn = Txn::new();
    txn.require(key(cluster), Expect::At(written)).delete(key(cluster));
    api.commit(txn).await.ok();
}
