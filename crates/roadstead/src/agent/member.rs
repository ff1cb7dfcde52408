//! Passes the hub's requests on to the member, with the agent's credential and as the user whom the hub names.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use http_body_util::StreamBody;
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use roadstead_kinds::roadstead::cluster::{KUBE_SYSTEM, PROBE_HEADER};
use roadstead_model::{Status, User, json};
use roadstead_outbound::{ApiClient, ApiError, CallError, NOT_PASSED_ON, Relay, Relayed, TunnelStream};
use tokio::sync::{Notify, OnceCell};
use tokio::time::{Instant, timeout};

/// How long the member has to answer a probe. It is shorter than the hub's patience, so that the hub learns the cause.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a credential that the member refuses is tried before its files are read again.
const REFUSED_CREDENTIAL_AGE: Duration = Duration::from_secs(10);

/// The member, for the length of one tunnel.
///
/// The hub checks which cluster is behind each of its own connections, but cannot see the agent's. So a tunnel leads to
/// one cluster only: the agent checks each new connection against the first, and ends the tunnel if they differ.
pub struct MemberProxy {
    client: ApiClient,
    made: Instant,
    /// Set once the client is tied to the cluster that has answered first.
    tied: OnceCell<()>,
    outdated: Notify,
}

impl MemberProxy {
    pub fn new(client: ApiClient) -> Self {
        Self { client, made: Instant::now(), tied: OnceCell::new(), outdated: Notify::new() }
    }

    /// Waits until only a new tunnel, with a new client, can go on.
    pub async fn outdated(&self) {
        self.outdated.notified().await;
    }

    /// Answers the requests on one of the hub's connections.
    pub async fn serve(self: Arc<Self>, connection: TunnelStream) {
        let service = service_fn(move |request| {
            let proxy = self.clone();
            async move {
                let reply = proxy.answer(request).await;
                Ok::<_, Infallible>(reply.map(|body| StreamBody::new(body.map_ok(Frame::data))))
            }
        });
        let mut http = http1::Builder::new();
        // The hub closes the connections that it no longer needs.
        http.header_read_timeout(None);
        http.serve_connection(TokioIo::new(connection), service).with_upgrades().await.ok();
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<Relayed> {
        let is_probe = request.headers().contains_key(PROBE_HEADER) || request.uri() == KUBE_SYSTEM;
        let outcome = if is_probe { self.probe(request).await } else { self.relay(request).await };
        match outcome {
            // The body of a 101 is the upgraded connection at work, and hyper would drop it unread.
            Ok(reply) if reply.status() == StatusCode::SWITCHING_PROTOCOLS => reply.map(|upgraded| {
                tokio::spawn(upgraded.for_each(|_| async {}));
                stream::empty().boxed()
            }),
            Ok(reply) => reply,
            Err(error) => {
                if let ApiError::NoReply(CallError::OtherCluster(_)) = error {
                    self.outdated.notify_one();
                }
                failure(error)
            }
        }
    }

    /// Relays one of the hub's checks, and mends what a client on the hub would mend after one that has failed.
    async fn probe(&self, request: Request<Incoming>) -> Result<Response<Relayed>, ApiError> {
        let Ok(outcome) = timeout(PROBE_TIMEOUT, self.relay(request)).await else {
            // The connections may have died in silence.
            self.client.reconnect();
            return Err(CallError::Timeout(PROBE_TIMEOUT).into());
        };
        let code = outcome.as_ref().map_or_else(ApiError::code, |reply| Some(reply.status().as_u16()));
        if code == Some(401) && self.made.elapsed() > REFUSED_CREDENTIAL_AGE {
            self.outdated.notify_one();
        }
        outcome
    }

    async fn relay(&self, request: Request<Incoming>) -> Result<Response<Relayed>, ApiError> {
        self.tied.get_or_try_init(|| self.tie_to_cluster()).await?;
        let (head, body) = request.into_parts();
        let client = match impersonated(&head.headers) {
            Some(user) => self.client.acting_as(user),
            None => self.client.clone(),
        };
        client.relay(Relay::new(&head, head.uri.clone(), body)).await
    }

    async fn tie_to_cluster(&self) -> Result<(), ApiError> {
        match self.client.without_retries().get(KUBE_SYSTEM).await {
            Ok(namespace) => self.client.expect_object(KUBE_SYSTEM, namespace.uid()),
            Err(error) if matches!(error.code(), Some(403 | 404)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// The user whom the hub impersonates. It gives only a name and groups.
fn impersonated(headers: &HeaderMap) -> Option<User> {
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).as_ref().into();
    Some(User {
        name: text(headers.get("impersonate-user")?),
        groups: headers.get_all("impersonate-group").iter().map(text).collect(),
        ..User::default()
    })
}

/// A failed call, with the code that it would have had on the hub.
fn failure(error: ApiError) -> Response<Relayed> {
    let is_unanswered = error.code().is_none();
    let mut status = Status::from(error);
    status.message = format!("its agent cannot reach it: {}", status.message);
    let body = Bytes::from(json::to_vec(&status.to_value()));

    let mut reply = Response::new(stream::iter([Ok(body)]).boxed());
    *reply.status_mut() = StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if is_unanswered {
        reply.headers_mut().insert(NOT_PASSED_ON, HeaderValue::from_static("true"));
    }
    reply
}
