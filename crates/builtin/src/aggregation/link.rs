//! Calls to an aggregated API server, in a user's name.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri};
use parking_lot::Mutex;
use roadstead_api::webhook::ServicePort;
use roadstead_api::{Api, Result};
use roadstead_model::{Status, User, Value, json};
use roadstead_outbound::{CallError, Client, Limits, Options, Relay, Relayed, name_user, refusal};
use tokio::sync::Notify;

use super::front_proxy::HEADER_PREFIX;
use super::{AggregatedApi, Availability, FrontProxy};
use crate::settings::host;

/// The limits of the calls that the server makes by itself.
const LIMITS: Limits = Limits { timeout: Duration::from_secs(10), reply_bytes: 32 << 20 };

/// Where an aggregated API server is, and the connections to it.
pub(super) struct ServerLink {
    pub service: ServicePort,
    /// Notified when the server is suspected to be down, which brings the next check forward.
    pub suspected: Notify,
    options: Options,
    /// The client, with the certificates that it was made from.
    client: Mutex<Option<(Arc<FrontProxy>, Client)>>,
}

impl ServerLink {
    /// From the valid `spec` of an APIService.
    pub fn new(spec: &Value) -> Self {
        let service = ServicePort::new(&spec["service"]);
        let options = Options {
            ca_bundle: BASE64_STANDARD.decode(spec["caBundle"].str()).ok().filter(|bundle| !bundle.is_empty()),
            server_name: Some(service.host_name()),
            insecure: spec["insecureSkipTLSVerify"].is_true(),
            proxy: service.proxy(),
            ..Options::default()
        };
        Self { service, suspected: Notify::new(), options, client: Mutex::default() }
    }

    fn client(&self, api: &Api) -> Result<Client> {
        api.outbound().check().map_err(Status::unavailable)?;
        let (current, mut kept) = (host(api).front_proxy.borrow().clone(), self.client.lock());
        if let Some((_, client)) = kept.as_ref().filter(|(shown, _)| Arc::ptr_eq(shown, &current)) {
            return Ok(client.clone());
        }
        let options = Options { identity: current.identity.clone(), ..self.options.clone() };
        let client = Client::new(&options).map_err(Status::unavailable)?;
        Ok(kept.insert((current, client)).1.clone())
    }

    /// A request without a body for one endpoint, and the client that sends it.
    pub fn request(
        &self,
        api: &Api,
        endpoint: &str,
        user: &User,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
    ) -> Result<(Client, Request<Bytes>)> {
        headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        name_user(&mut headers, HEADER_PREFIX, Some(user))?;
        let mut request = Request::new(Bytes::new());
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, url(endpoint, path)?, headers);
        Ok((self.client(api)?, request))
    }
}

fn url(endpoint: &str, path: &str) -> Result<Uri> {
    format!("https://{endpoint}{path}").parse().map_err(Status::bad_request)
}

impl AggregatedApi {
    /// Where a request for this path and query should go now.
    pub fn url(&self, api: &Api, path: &str) -> Result<Uri> {
        url(&self.endpoint(api)?, path)
    }

    /// Passes on the request of a user who has been authorized, and returns once the reply begins.
    pub async fn relay(&self, api: &Api, user: &User, mut relay: Relay) -> Result<Response<Relayed>> {
        api.settings().authentication.request_headers.remove_from(relay.headers_mut());
        name_user(relay.headers_mut(), HEADER_PREFIX, Some(user))?;
        let reply = self.link.client(api)?.relay(relay).await.map_err(|error| self.suspect(&error))?;
        // A client would follow a redirect with its credentials.
        if reply.status().is_redirection() && reply.headers().contains_key(LOCATION) {
            return Err(Status::new(502, "", "the backend attempted to redirect this request, which is not permitted"));
        }
        Ok(reply)
    }

    /// The JSON at a path.
    pub async fn get(&self, api: &Api, user: &User, path: &str) -> Result<Value> {
        decode(self.send(api, user, Method::GET, path, HeaderMap::new(), Bytes::new()).await?).await
    }

    /// Deletes what a path names, with these `DeleteOptions`.
    pub async fn delete(&self, api: &Api, user: &User, path: &str, options: &Value) -> Result<Value> {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        decode(self.send(api, user, Method::DELETE, path, headers, json::to_vec(options).into()).await?).await
    }

    pub(super) async fn send(
        &self,
        api: &Api,
        user: &User,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Bytes>> {
        let (client, request) = self.link.request(api, &self.endpoint(api)?, user, method, path, headers)?;
        client.send(request.map(|_| body), LIMITS).await.map_err(|error| self.suspect(&error))
    }

    fn endpoint(&self, api: &Api) -> Result<String> {
        if let Availability::Failed(reason, _) = self.availability {
            return Err(self.unavailable(reason));
        }
        let endpoints = self.link.service.locate(&api.store().snapshot()).map_err(|error| self.unavailable(error))?;
        Ok(fastrand::choice(endpoints).expect("a Service that is located has an endpoint"))
    }

    fn suspect(&self, error: &CallError) -> Status {
        self.link.suspected.notify_one();
        self.unavailable(error)
    }
}

/// The JSON of a successful reply, which may be long.
pub(super) async fn decode(reply: Response<Bytes>) -> Result<Value> {
    if !reply.status().is_success() {
        let mut status = refusal(&reply);
        // An aggregated API server is called at its own endpoint, so even a plain 404 comes from that server.
        if reply.status() == StatusCode::NOT_FOUND && !status.is_not_found() {
            status = Status::no_route();
        }
        return Err(status);
    }
    let parsed = tokio::task::spawn_blocking(move || json::parse(reply.body())).await.map_err(Status::internal)?;
    parsed.map(|it| it.value).map_err(|error| Status::new(502, "", format_args!("the reply is not JSON: {error}")))
}
