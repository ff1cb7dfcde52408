//! Who a request is from, and which server answers it.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::HeaderValue;
use http::request::Parts;
use hyper::body::Incoming;
use roadstead_api::{Api, Result};
use roadstead_model::User;

use super::{RequestContext, Router};
use crate::audit;
use crate::listener::Peer;
use crate::replicas::{Forwarded, ForwardedRequest, HANDLED, ReplicaRequest, Replicas};
use crate::reply::{self, Reply};
use crate::route::{Mount, Route};

pub(super) enum Routing {
    /// There is nothing left to do, or to audit.
    Answered(Reply),
    /// This server audits the request. It also answers it, unless `caller` or `body` is an error.
    Here { caller: Result<Arc<User>>, source: IpAddr, body: Result<Incoming> },
}

/// Audits a request that is dropped before it has reached the replica that would audit it.
struct Abandonment<'a> {
    api: &'a Api,
    request: &'a ForwardedRequest<'a>,
    route: &'a Route<'a>,
    is_ruled_out: bool,
}

impl Router {
    pub(super) async fn authenticate(&self, head: &Parts, body: Incoming, peer: &Peer) -> Routing {
        let caller = self.api().authenticator().authenticate(head.uri.path(), &head.headers, &peer.certificate).await;
        Routing::Here { caller, source: peer.address.ip(), body: Ok(body) }
    }

    /// Finds the caller of a request that comes from another replica, or that may have to be passed on to one.
    pub(super) async fn authenticate_or_forward(
        &self,
        replicas: &Arc<Replicas>,
        context: &mut RequestContext<'_>,
        audit_id: &HeaderValue,
        body: Incoming,
        peer: &Peer,
    ) -> Result<Routing> {
        let RequestContext { head, route, headers, seat, .. } = context;
        if let Some(received) = replicas.receive(peer, head, route).await? {
            headers.insert(HANDLED, HeaderValue::from_static("true"));
            return Ok(match received {
                ReplicaRequest::Probe => Routing::Answered(reply::new(200, "text/plain", Vec::new())),
                ReplicaRequest::Request { caller, source } => {
                    Routing::Here { caller: Ok(caller), source, body: Ok(body) }
                }
            });
        }
        let (caller, body) = match self.authenticate(head, body, peer).await {
            Routing::Here { caller: Ok(caller), body: Ok(body), .. } if route.mount != Mount::Hub => (caller, body),
            routing => return Ok(routing),
        };

        let request = ForwardedRequest { head, caller: &caller, peer, audit_id, is_sent: &AtomicBool::new(false) };
        let mut abandonment = Abandonment { api: self.api(), request: &request, route, is_ruled_out: false };
        let pass_on = async {
            *seat = self.seat(&caller, &caller, route, false)?;
            replicas.catch_up(route).await?;
            if route.is_for_holder() { replicas.pass_on(&request, body).await } else { Ok(Forwarded::Kept(body)) }
        };
        let passed = pass_on.await;
        abandonment.is_ruled_out = true;
        drop(abandonment);
        let body = match passed {
            Ok(Forwarded::Answered(reply)) => return Ok(Routing::Answered(reply)),
            Ok(Forwarded::Kept(body)) => Ok(body),
            Err(failure) => Err(failure),
        };
        *seat = None;
        Ok(Routing::Here { caller: Ok(caller), source: peer.address.ip(), body })
    }
}

impl Drop for Abandonment<'_> {
    fn drop(&mut self) {
        let ForwardedRequest { head, caller, peer, audit_id, is_sent } = self.request;
        if !self.is_ruled_out && !is_sent.load(Ordering::Relaxed) {
            let origin = || audit::origin(head, audit_id, peer.address.ip());
            drop(self.api.audit_log().begin(caller, &self.route.attributes(), origin));
        }
    }
}
