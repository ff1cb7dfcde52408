//! From a request to what answers it.

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use roadstead_api::Api;
use roadstead_api::authn::Authenticator;
use roadstead_model::{Status, json};

use crate::listener::Peer;
use crate::support::Support;

pub(crate) struct Router {
    authenticator: Authenticator,
    support: Support,
}

impl Router {
    pub fn new(_: Api, authenticator: Authenticator, support: Support) -> Self {
        Self { authenticator, support }
    }

    pub async fn handle(&self, request: Request<Incoming>, peer: &Peer) -> Response<Full<Bytes>> {
        let (head, _) = request.into_parts();
        let user = self.authenticator.authenticate(&head.headers, peer.user.as_ref()).await;
        let answer =
            || self.support.answer(head.uri.path(), head.uri.query().unwrap_or("")).ok_or_else(Status::no_route);
        user.and_then(|_| answer()).map(|reply| reply.map(Full::new)).unwrap_or_else(|status| {
            let mut reply = Response::new(json::to_vec(&status.to_value()).into());
            *reply.status_mut() = StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            reply
        })
    }
}
