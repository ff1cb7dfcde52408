//! `/fleet` on a store that several servers share. Its mirrors and versions belong to one of them, the holder, and the others
//! pass their requests on.
//!
//! The replica that a caller reaches authenticates them. The holder does all the rest, impersonation and audit included.

mod addresses;
mod agents;
mod link;
mod locate;
mod trust;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Method};
use hyper::body::Incoming;
use roadstead_api::{Api, Result};
use roadstead_fleet::{Fleet, Holder};
use roadstead_model::{Status, User};

pub(crate) use self::addresses::ReplicaAddresses;
pub(crate) use self::agents::RELAY_PATH;
use self::agents::ReplicaTunnels;
pub(crate) use self::link::HANDLED;
use self::link::{ALIVE_PATH, READY_PATH, Unanswered};
use self::locate::{Located, Place};
use crate::listener::Peer;
use crate::reply::Reply;
use crate::route::{Mount, Route};
use crate::tls::Tls;

/// How often a request looks for the holder, which may change under it.
const TRIES: usize = 3;

pub(crate) struct Replicas {
    api: Api,
    fleet: Fleet,
    tls: Arc<Tls>,
    addresses: ReplicaAddresses,
    /// Locked while the holder is looked for.
    located: tokio::sync::Mutex<Located>,
    tunnels: ReplicaTunnels,
}

/// A request of a caller whom a replica has authenticated.
pub(crate) struct ForwardedRequest<'a> {
    pub head: &'a Parts,
    pub caller: &'a User,
    pub peer: &'a Peer,
    pub audit_id: &'a HeaderValue,
    /// Set while the holder has the request.
    pub is_sent: &'a AtomicBool,
}

/// What has become of a request for `/fleet`.
pub(crate) enum Forwarded {
    /// The holder has answered the request, and audits it.
    Answered(Reply),
    /// This server is to answer the request, whose body this is.
    Kept(Incoming),
}

/// What another replica wants.
pub(crate) enum ReplicaRequest {
    /// To check that this server holds `/fleet`.
    Probe,
    Request {
        caller: Arc<User>,
        source: IpAddr,
    },
}

impl Replicas {
    pub fn new(api: &Api, fleet: &Fleet, tls: Arc<Tls>, addresses: ReplicaAddresses) -> Arc<Self> {
        let (located, tunnels) = Default::default();
        let replicas = Arc::new(Self { api: api.clone(), fleet: fleet.clone(), tls, addresses, located, tunnels });
        fleet.relay_agents_through(Arc::<Self>::downgrade(&replicas));
        replicas
    }

    /// Waits until this server knows every grant, Cluster and holder that any replica has acknowledged. While etcd is out of
    /// reach, only what needs no new version goes on.
    pub async fn catch_up(&self, route: &Route<'_>) -> Result<()> {
        let may_be_stale = !route.is_for_holder() || route.query.get("resourceVersion") == Some("0");
        if may_be_stale && self.api.store().health().is_err() {
            return Ok(());
        }
        self.api.latest().await.map(drop).or_else(|failure| if may_be_stale { Ok(()) } else { Err(failure) })
    }

    /// Has the holder answer a request, unless that is this server.
    pub async fn pass_on(self: &Arc<Self>, request: &ForwardedRequest<'_>, body: Incoming) -> Result<Forwarded> {
        self.addresses.note_reached_at(request.peer.local);
        let is_read = matches!(request.head.method, Method::GET | Method::HEAD);
        let mut failure = Unanswered::NotHandled;
        for _ in 0..TRIES {
            let Place::There(link) = self.locate().await? else { return Ok(Forwarded::Kept(body)) };
            // A write is sent only once, so a holder that has just died must be noticed first.
            let outcome = match is_read {
                true => link.send(request, Bytes::new()).await,
                false => match link.probe(ALIVE_PATH).await {
                    Ok(()) => {
                        let outcome = link.send(request, body).await;
                        return outcome.map(Forwarded::Answered).map_err(Unanswered::into_status_of_write);
                    }
                    Err(failure) => Err(failure),
                },
            };
            match outcome {
                Ok(reply) => return Ok(Forwarded::Answered(reply)),
                Err(why) => failure = why,
            }
            link.suspect();
        }
        Err(Status::unavailable(format_args!("the replica that serves /fleet does not answer: {failure}"))
            .retry_after(1))
    }

    /// Takes in a request from another replica. `None` unless the peer is a replica of this store, and 421 unless this
    /// server is the holder.
    pub async fn receive(&self, peer: &Peer, head: &Parts, route: &Route<'_>) -> Result<Option<ReplicaRequest>> {
        let Some(fingerprint) = &peer.replica else { return Ok(None) };
        // The peer may have introduced itself a moment ago.
        let caught_up = match &*route.path {
            _ if route.mount == Mount::Fleet => self.catch_up(route).await,
            READY_PATH => self.api.latest().await.map(drop),
            _ => Ok(()),
        };
        if !trust::is_introduced(&self.api, fingerprint) {
            return Ok(None);
        }
        caught_up?;
        if !matches!(self.fleet.holder(), Holder::Here) {
            return Err(Status::new(421, "", "this replica does not serve /fleet"));
        }
        match route.mount {
            Mount::Fleet => trust::read_caller(&head.headers).map(Some),
            Mount::Hub if [READY_PATH, ALIVE_PATH].contains(&&*route.path) => Ok(Some(ReplicaRequest::Probe)),
            _ => Ok(None),
        }
    }
}
