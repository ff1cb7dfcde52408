//! How a replica gets a connection to an agent: through its own tunnel, or else through the replica that has one.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::BoxFuture;
use roadstead_model::{Str, Value};
use roadstead_outbound::{Dialer, Tunnel, TunnelStream};

use super::credential::accepting;
use super::location::{self, LOCATIONS};
use super::session::TunnelSlot;
use crate::{Fleet, Member};

/// How long a connection waits for a tunnel. An agent that calls again within this time was never unreachable.
const PATIENCE: Duration = Duration::from_secs(4);

/// The way to the agents that have called other replicas.
pub trait AgentRelay: Send + Sync {
    /// What another replica needs in order to reach this one.
    fn contact(&self) -> BoxFuture<'_, Value>;

    /// A tunnel to the replica of that contact, in which a destination is the uid of a Cluster. `None` for this replica.
    fn tunnel_to<'a>(&'a self, contact: &'a Value) -> BoxFuture<'a, io::Result<Option<Tunnel>>>;
}

impl Fleet {
    /// Lets this replica reach the agents of others, and announce its own. Only the first call counts.
    pub fn relay_agents_through(&self, relay: Weak<dyn AgentRelay>) {
        self.0.agents.relay.get_or_init(|| relay);
    }

    /// The tunnel that the agent of the Cluster with this uid has to this replica.
    pub fn agent_tunnel(&self, cluster_uid: &str) -> Option<Tunnel> {
        tunnel_in(self, &*self.0.agents.find(cluster_uid)?)
    }

    /// Makes the connections of a member that dials in.
    pub(crate) fn agent_dialer(&self, member: &Member) -> Dialer {
        let route = Arc::new(AgentRoute {
            // The fleet holds the member, and that holds the dialer.
            fleet: Arc::downgrade(&self.0),
            slot: self.0.agents.slot(&member.uid),
            name: member.name.clone(),
            uid: member.uid.clone(),
        });
        Dialer::new(move || route.clone().open())
    }
}

/// A tunnel stays in its slot for a moment after its credential was revoked, and must not pass for that of a new one.
fn tunnel_in(fleet: &Fleet, slot: &TunnelSlot) -> Option<Tunnel> {
    let open = slot.borrow().clone()?;
    accepting(&fleet.api().snapshot(), &open.token).map(|_| open.tunnel.clone())
}

struct AgentRoute {
    fleet: Weak<crate::Parts>,
    slot: Arc<TunnelSlot>,
    name: Str,
    uid: Str,
}

impl AgentRoute {
    async fn open(self: Arc<Self>) -> io::Result<TunnelStream> {
        let fleet = self.fleet.upgrade().map(Fleet).ok_or_else(|| io::Error::other("the hub has stopped"))?;
        let store = fleet.api().store();
        let mut failure = not_connected();
        let tries = async {
            let mut arrivals = self.slot.subscribe();
            loop {
                let revision = store.revision();
                let mut moved = std::pin::pin!(async {
                    tokio::select! {
                        _ = arrivals.changed() => {}
                        () = super::changed(store, LOCATIONS, &self.name, revision) => {}
                    }
                });
                tokio::select! {
                    biased;
                    outcome = self.try_once(&fleet) => match outcome {
                        Ok(stream) => return stream,
                        Err(error) => failure = error,
                    },
                    // A try on a dead tunnel would hang, although the agent has a new one.
                    () = &mut moved => continue,
                }
                moved.await;
            }
        };
        let outcome = tokio::time::timeout(PATIENCE, tries).await;
        outcome.map_err(|_| failure)
    }

    async fn try_once(&self, fleet: &Fleet) -> io::Result<TunnelStream> {
        let tunnel = match tunnel_in(fleet, &self.slot) {
            Some(own) => own,
            None => {
                let relay = fleet.0.agents.relay().ok_or_else(not_connected)?;
                let contact = location::find(&fleet.api().snapshot(), &self.name).ok_or_else(not_connected)?;
                relay.tunnel_to(&contact).await?.ok_or_else(not_connected)?
            }
        };
        tunnel.open(&self.uid).await.map_err(|_| not_connected())
    }
}

fn not_connected() -> io::Error {
    io::Error::other("its agent is not connected")
}
