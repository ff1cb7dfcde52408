//! From a request to what answers it: route, authenticate, authorize, dispatch.

use std::time::{Duration, Instant};

use http::request::Parts;
use http::{Method, Request};
use hyper::body::Incoming;
use roadstead_api::{Api, Call, Result};
use roadstead_model::Status;

use crate::documents::Documents;
use crate::listener::Peer;
use crate::reply::{self, Body, Reply};
use crate::rest;
use crate::route::{Route, Verb};
use crate::support::Support;

/// How long a request has to arrive and to be answered. A watch or a list may then stream for longer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Router {
    api: Api,
    support: Support,
    documents: Documents,
}

impl Router {
    pub fn new(api: Api, support: Support) -> Self {
        Self { documents: Documents::new(api.clone()), api, support }
    }

    pub async fn handle(&self, request: Request<Incoming>, peer: &Peer) -> Reply {
        let started = Instant::now();
        let (head, body) = request.into_parts();
        let route = Route::new(&head);
        let answered = tokio::time::timeout(REQUEST_TIMEOUT, self.answer(&head, &route, body, peer)).await;
        let outcome =
            answered.unwrap_or_else(|_| Err(Status::timeout("Timeout: the request did not complete in time")));
        let reply = outcome.unwrap_or_else(|status| reply::failure(&head.headers, &status));
        self.observe(&route, &reply, started);
        reply
    }

    async fn answer(&self, head: &Parts, route: &Route<'_>, body: Incoming, peer: &Peer) -> Result<Reply> {
        let caller = self.api.authenticate(&head.headers, &peer.certificate).await?;
        let user = self.api.impersonate(&caller, &head.headers)?.unwrap_or(caller);
        self.api.authorize(&user, &route.attributes())?;
        if route.resource.is_empty() {
            return self.answer_other(head, route).await;
        }
        let mut call = Call::new(user, "");
        let outcome = rest::handle(&self.api, &self.support.metrics, &mut call, head, route, body).await;
        let mut reply = outcome.unwrap_or_else(|status| reply::failure(&head.headers, &status));
        reply::add_warnings(&mut reply, call.take_warnings());
        Ok(reply)
    }

    /// The paths that are no resource.
    async fn answer_other(&self, head: &Parts, route: &Route<'_>) -> Result<Reply> {
        let reply = match self.support.answer(&route.path, head.uri.query().unwrap_or_default()) {
            Some(reply) => reply.map(Body::from),
            None => self.documents.answer(head, route).await?,
        };
        if matches!(head.method, Method::GET | Method::HEAD) { Ok(reply) } else { Err(rest::wrong_method()) }
    }

    /// Only what the catalog has becomes a label, so that made-up paths cannot grow the metrics.
    fn observe(&self, route: &Route<'_>, reply: &Reply, started: Instant) {
        let catalog = self.api.catalog();
        let resource = catalog.find(&route.group, &route.version, &route.resource);
        let known =
            resource.is_some_and(|it| route.subresource.is_empty() || it.subresource(&route.subresource).is_some());
        let [group, version, resource, subresource] =
            [&route.group, &route.version, &route.resource, &route.subresource]
                .map(|part| if known { part } else { "" });
        let scope = match route.verb {
            _ if !known => "",
            Verb::Create => "resource",
            _ if !route.name.is_empty() => "resource",
            _ if !route.namespace.is_empty() => "namespace",
            _ => "cluster",
        };
        let (verb, code) = (route.verb.metric_label(), reply.status().as_u16());
        self.support.metrics.observe(verb, group, version, resource, subresource, scope, code, started.elapsed());
    }
}
