//! The agents that have called another replica.
//!
//! A replica opens one tunnel to each other that has agents. A connection in it names a Cluster, and the other replica
//! joins it to a connection in the tunnel of that Cluster's agent.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use http::Request;
use parking_lot::Mutex;
use roadstead_api::{Api, Result};
use roadstead_fleet::AgentRelay;
use roadstead_model::{Status, Value};
use roadstead_outbound::{Tunnel, TunnelRequest, TunnelSocket};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::link::{self, MAX_ADDRESSES};
use super::{Replicas, trust};
use crate::listener::Peer;
use crate::tls::Tls;

/// The path at which one replica asks another for a tunnel.
pub(crate) const RELAY_PATH: &str = "/replica/agents";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a failure to reach a replica is repeated to further callers.
const FAILURE_AGE: Duration = Duration::from_secs(2);

/// The tunnel to one replica, or why there is none. It is `None` while the tunnel is being made.
type Attempt = Option<Result<Tunnel, String>>;

/// The tunnels to other replicas, by their certificates.
pub(super) type ReplicaTunnels = Arc<Mutex<HashMap<String, watch::Receiver<Attempt>>>>;

impl AgentRelay for Replicas {
    fn contact(&self) -> BoxFuture<'_, Value> {
        Box::pin(async { link::contact(self.tls.replica_certificate(), &self.addresses.candidates().await) })
    }

    fn tunnel_to<'a>(&'a self, contact: &'a Value) -> BoxFuture<'a, io::Result<Option<Tunnel>>> {
        Box::pin(async move {
            if contact["certificate"].str().as_bytes() == self.tls.replica_certificate().identity.certificate {
                return Ok(None);
            }
            let mut attempt = self.attempt(contact);
            let outcome = attempt.wait_for(Option::is_some).await.map_err(io::Error::other)?.clone();
            outcome.transpose().map_err(|why| {
                io::Error::other(format!("the replica that its agent has called is out of reach: {why}"))
            })
        })
    }
}

impl Replicas {
    /// The attempt that all callers share. It runs in a task, so that it goes on if they give up.
    fn attempt(&self, contact: &Value) -> watch::Receiver<Attempt> {
        let certificate = contact["certificate"].str().to_owned();
        let mut tunnels = self.tunnels.lock();
        if let Some(attempt) = tunnels.get(&certificate) {
            return attempt.clone();
        }
        let (outcome, attempt) = watch::channel(None);
        tunnels.insert(certificate.clone(), attempt.clone());

        let (api, tls, contact, tunnels) = (self.api.clone(), self.tls.clone(), contact.clone(), self.tunnels.clone());
        self.api.spawn(async move {
            let opening = async {
                let socket = dial(&api, &tls, &contact).await?;
                Tunnel::over(socket).await.map_err(|error| error.to_string())
            };
            match opening.await {
                Ok((tunnel, working)) => {
                    outcome.send_replace(Some(Ok(tunnel)));
                    let cause = working.await;
                    tracing::debug!("a tunnel to another replica has ended: {cause}");
                }
                Err(why) => {
                    outcome.send_replace(Some(Err(why)));
                    sleep(FAILURE_AGE).await;
                }
            }
            tunnels.lock().remove(&certificate);
        });
        attempt
    }

    /// Takes note of the address at which an agent has reached this replica, since other replicas may reach it there.
    pub fn note_agent(&self, peer: &Peer) {
        self.addresses.note_reached_at(peer.local);
    }

    /// 401 unless the peer is a replica of this store.
    pub async fn require_replica(&self, peer: &Peer) -> Result<()> {
        let fingerprint = peer.replica.as_ref().ok_or_else(Status::unauthorized)?;
        if !trust::is_introduced(&self.api, fingerprint) {
            // It may have introduced itself a moment ago.
            self.api.latest().await?;
        }
        if trust::is_introduced(&self.api, fingerprint) { Ok(()) } else { Err(Status::unauthorized()) }
    }

    /// Leads another replica's connections to the agents that have called this one.
    pub async fn serve_agents(self: Arc<Self>, socket: TunnelSocket) {
        let serving = Tunnel::serve(socket, |request| {
            if let Some(tunnel) = self.fleet.agent_tunnel(request.destination()) {
                tokio::spawn(join(request, tunnel));
            }
        });
        tokio::select! {
            _ = serving => {}
            () = self.api.until_shut_down() => {}
        }
    }
}

async fn join(request: TunnelRequest, tunnel: Tunnel) -> Option<()> {
    let mut to_agent = tunnel.open(request.destination()).await.ok()?;
    let mut to_replica = request.accept()?;
    tokio::io::copy_bidirectional(&mut to_replica, &mut to_agent).await.ok().map(drop)
}

/// Asks for a tunnel at all of a replica's addresses, and takes the first. Otherwise says what is wrong with each.
async fn dial(api: &Api, tls: &Tls, contact: &Value) -> Result<TunnelSocket, String> {
    let own = tls.replica_certificate();
    trust::introduce(api, &own.fingerprint).await.map_err(|failure| failure.message.clone())?;
    let client = &link::client_for(contact, own)?;
    let try_at = |address: SocketAddr| async move {
        let request = Request::get(format!("https://{address}{RELAY_PATH}")).body(());
        match timeout(CONNECT_TIMEOUT, client.dial_tunnel(request.map_err(|error| error.to_string())?)).await {
            Ok(outcome) => outcome.map_err(|error| format!("{address}: {error}")),
            Err(_) => Err(format!("{address}: no answer within {CONNECT_TIMEOUT:?}")),
        }
    };

    let mut tries = FuturesUnordered::new();
    for address in contact["addresses"].items().iter().take(MAX_ADDRESSES) {
        tries.extend(address.str().parse().ok().map(try_at));
    }
    let mut failures = Vec::new();
    while let Some(outcome) = tries.next().await {
        match outcome {
            Ok(socket) => return Ok(socket),
            Err(why) => failures.push(why),
        }
    }
    Err(failures.join("; "))
}
