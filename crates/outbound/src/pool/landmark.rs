//! Makes sure that a new connection leads to the cluster that its requests are meant for.
//!
//! An address can come to lead to another cluster that the same authority vouches for. So the first request on each
//! connection reads an object whose uid is known, and no other is sent before the answer.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http::header::AUTHORIZATION;
use http_body_util::{BodyExt, Either, Full, Limited};
use roadstead_model::json;

use super::connection::Connection;
use super::lease::for_http1;
use super::{Origin, RequestBody};
use crate::{CallError, NOT_PASSED_ON};

const PATIENCE: Duration = Duration::from_secs(30);
/// More than any object has.
const MAX_BYTES: usize = 4 << 20;

/// An object by which a cluster is recognized. A request carries it as an extension.
pub(crate) struct Landmark {
    /// Reads the object, once it has a credential.
    pub request: Request<Bytes>,
    pub uid: String,
}

/// The read of a [`Landmark`] that a new connection begins with.
#[derive(Clone)]
pub(super) struct Inspection {
    landmark: Arc<Landmark>,
    authorization: Option<http::HeaderValue>,
}

impl Inspection {
    /// The check that must come before this request, if it carries a landmark. It uses the request's credential.
    pub fn before(request: &Request<RequestBody>) -> Option<Self> {
        let landmark = request.extensions().get::<Arc<Landmark>>()?.clone();
        Some(Self { landmark, authorization: request.headers().get(AUTHORIZATION).cloned() })
    }

    /// Reads the object and compares its uid. A server that refuses to show it passes: a credential may lose the right
    /// to read it.
    pub async fn carry_out(&self, connection: &mut Connection, origin: &Origin) -> Result<(), CallError> {
        let found = tokio::time::timeout(PATIENCE, self.read_uid(connection, origin)).await;
        match found.unwrap_or(Err(CallError::Timeout(PATIENCE)))? {
            Some(uid) if uid != self.landmark.uid => Err(CallError::OtherCluster(uid)),
            _ => Ok(()),
        }
    }

    async fn read_uid(&self, connection: &mut Connection, origin: &Origin) -> Result<Option<String>, CallError> {
        let mut request = self.landmark.request.clone().map(|body| Either::Left(Full::new(body)));
        if let Some(authorization) = &self.authorization {
            request.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        let reply = match connection {
            Connection::Http1(sender) => sender.send_request(for_http1(request, origin)).await,
            Connection::Http2(shared) => shared.stream().sender.send_request(request).await,
        };

        let (head, body) = reply.map_err(|error| CallError::before_reply(&error))?.into_parts();
        let body = Limited::new(body, MAX_BYTES).collect().await.map_err(|error| CallError::before_reply(&*error))?;
        let object = json::parse_stored(&body.to_bytes()).unwrap_or_default();
        if head.headers.contains_key(NOT_PASSED_ON) {
            return Err(CallError::Transport(object["message"].str().into()));
        }
        let is_shown = head.status.is_success() && !object.uid().is_empty();
        Ok(is_shown.then(|| object.uid().to_owned()))
    }
}
