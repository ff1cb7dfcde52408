//! The way of every request: route, authenticate, apply the concurrency limit, authorize, dispatch, audit.

mod forwarding;
mod impersonation;
mod paths;

use std::pin::{Pin, pin};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use roadstead_access::audit::AuditContext;
use roadstead_access::authz::BACKUP_PATH;
use roadstead_api::pace::WorkClass;
use roadstead_api::{Api, Call, Result};
use roadstead_model::{Status, User, time};
use roadstead_operations::kind::MAX_TIMEOUT_SECONDS;

use self::forwarding::Routing;
use crate::connect::StreamProxy;
use crate::documents::Documents;
use crate::fairness::{BulkQueue, Seat, Seats};
use crate::listener::Peer;
use crate::metrics::{Answered, Series};
use crate::outgoing::{Outgoing, SendOptions};
use crate::replicas::Replicas;
use crate::reply::{self, Body, Reply};
use crate::route::{Mount, Route, Verb};
use crate::server_info::ServerInfo;
use crate::shutdown::Shutdown;
use crate::websocket::WebSocketDelivery;
use crate::{Limits, aggregated_apis, audit, backup, incident, media, rest};

const PROBES: [&str; 3] = ["/healthz", "/livez", "/readyz"];

/// How long a server behind a `proxy` subresource has to begin its reply. A profile or a long poll takes minutes.
const PROXY_TIMEOUT: Duration = Duration::from_secs(4 * 3600);

/// The user of a request that has not authenticated.
static NOBODY: LazyLock<Arc<User>> = LazyLock::new(Arc::default);

pub(crate) struct Router {
    api: Api,
    server_info: ServerInfo,
    documents: Documents,
    stream_proxy: StreamProxy,
    fleet: rest::fleet::Routes,
    /// `None` unless there is a fleet, and the store is shared.
    replicas: Option<Arc<Replicas>>,
    reads: Arc<Seats>,
    writes: Arc<Seats>,
    watches: Arc<Seats>,
    pub timeout: Duration,
    shutdown: Shutdown,
}

/// One request on its way through the server.
pub(crate) struct RequestContext<'a> {
    pub head: &'a Parts,
    pub route: &'a Route<'a>,
    pub call: Call,
    /// The headers to add to the reply, even if that is a failure.
    pub headers: HeaderMap,
    seat: Option<Seat>,
}

impl RequestContext<'_> {
    /// The queue in which the caller's bulk work, such as a long list, takes turns.
    pub fn bulk_queue(&self) -> BulkQueue {
        self.seat.as_ref().map(|seat| seat.bulk_queue.clone()).unwrap_or_default()
    }
}

impl Router {
    pub fn new(
        api: Api,
        fleet: Option<roadstead_fleet::Fleet>,
        replicas: Option<Arc<Replicas>>,
        server_info: ServerInfo,
        stream_proxy: StreamProxy,
        limits: &Limits,
        shutdown: Shutdown,
    ) -> Self {
        Self {
            documents: Documents::new(api.clone()),
            fleet: rest::fleet::Routes::new(&api, fleet),
            replicas,
            api,
            server_info,
            stream_proxy,
            reads: Seats::new("reads", limits.reads),
            writes: Seats::new("writes", limits.writes),
            watches: Seats::new("watches", limits.watches),
            timeout: limits.request_timeout,
            shutdown,
        }
    }

    pub async fn handle(&self, request: Request<Incoming>, peer: &Peer) -> Response<Outgoing> {
        let started = Instant::now();
        let (mut head, body) = request.into_parts();
        let delivery = WebSocketDelivery::take_over(&self.api, &mut head, peer);
        let (route, id) = (Route::new(&head), audit::id(&head.headers));
        let under_way = (!route.is_long_running()).then(|| self.shutdown.begin_request());
        let mut context = RequestContext {
            head: &head,
            route: &route,
            call: Call::new(NOBODY.clone(), ""),
            headers: HeaderMap::new(),
            seat: None,
        };
        let is_write = !matches!(route.verb, Verb::Get | Verb::List);
        let _in_flight = (!route.is_long_running()).then(|| self.server_info.metrics.requests.in_flight(is_write));
        let answered = tokio::time::timeout(self.patience(&route), self.answer(&mut context, &id, body, peer)).await;
        let has_timed_out = answered.is_err();
        let mut outcome =
            answered.unwrap_or_else(|_| Err(Status::timeout("Timeout: the request did not complete in time")));
        if let Some(delivery) = delivery {
            outcome = outcome.map(|reply| delivery.carry(&head, reply));
        }

        let RequestContext { mut call, headers, seat, .. } = context;
        let mut audit = call.conclude(outcome.as_ref().map(|reply| reply.status().as_u16()));
        if let Some(audit) = audit.as_mut().filter(|_| route.is_long_running()) {
            audit.started();
        }
        if audit.is_some() && !is_probe(&route) {
            outcome = Box::pin(self.once_audited(outcome, &mut audit)).await;
        }
        let mut reply = outcome.unwrap_or_else(|status| {
            paths::page_not_found(&self.api, &route, &status).unwrap_or_else(|| reply::failure(&head.headers, &status))
        });
        reply.headers_mut().extend(headers);
        reply::add_warnings(&mut reply, call.take_warnings());
        reply.headers_mut().insert(audit::AUDIT_ID, id);
        self.observe(&head, &route, &call, &reply, started, has_timed_out);
        if let Some(expires) = peer.certificate_expires {
            self.server_info.metrics.requests.certificate_shown(expires);
        }
        let mut reply = incident::watch(&head, &call.user, reply);
        // hyper drops the body of a reply to HEAD only on HTTP/1; on HTTP/2 it is a protocol error.
        if head.method == Method::HEAD && head.version == http::Version::HTTP_2 {
            *reply.body_mut() = Vec::new().into();
        }
        let is_upgrade = reply.status() == StatusCode::SWITCHING_PROTOCOLS;
        let may_pause = route.is_stream() || (is_upgrade && route.verb != Verb::Watch);
        let terms = SendOptions {
            class: matches!(reply.body(), Body::Stream(_)).then(|| class(&call.user, &route)),
            patience: (!may_pause).then_some(self.timeout),
            _under_way: under_way,
        };
        let reply = reply.map(|body| match body.holding((seat, audit)) {
            // The body of a 101 is the upgraded connection at work, and hyper would drop it unread.
            Body::Stream(tunnel) if is_upgrade => {
                let class = class(&call.user, &route);
                self.shutdown.spawn_upgraded(async move { class.read(pin!(tunnel.for_each(|_| async {}))).await });
                Vec::new().into()
            }
            body => body,
        });
        reply.map(|body| Outgoing::new(body, terms))
    }

    /// Holds a reply back until its audit events are written. The last event of a stream follows when that ends.
    async fn once_audited(&self, outcome: Result<Reply>, audit: &mut Option<Box<AuditContext>>) -> Result<Reply> {
        if !outcome.as_ref().is_ok_and(|reply| matches!(reply.body(), Body::Stream(_))) {
            *audit = None;
        }
        if self.api.audit_log().flush(self.timeout).await {
            return outcome;
        }
        outcome.and(Err(Status::timeout("the request was carried out, but the audit log is stuck")))
    }

    /// The request's timeout. A client's `?timeout=` can only shorten the server's.
    fn patience(&self, route: &Route<'_>) -> Duration {
        // The parameters of a proxied request are for the server behind the proxy.
        if route.subresource == "proxy" {
            return PROXY_TIMEOUT;
        }
        let asked =
            route.query.get("timeout").and_then(time::parse_duration).and_then(|it| Duration::try_from(it).ok());
        let own = if route.is_wait() {
            self.timeout + Duration::from_secs(MAX_TIMEOUT_SECONDS.unsigned_abs())
        } else {
            self.timeout
        };
        asked.filter(|asked| !asked.is_zero()).map_or(own, |asked| asked.min(own))
    }

    async fn answer(
        &self,
        context: &mut RequestContext<'_>,
        id: &HeaderValue,
        body: Incoming,
        peer: &Peer,
    ) -> Result<Reply> {
        let routing =
            match self.replicas.as_ref().filter(|_| context.route.mount != Mount::Hub || peer.replica.is_some()) {
                Some(replicas) => Box::pin(self.authenticate_or_forward(replicas, context, id, body, peer)).await?,
                None => self.authenticate(context.head, body, peer).await,
            };
        let (caller, source, body) = match routing {
            Routing::Answered(reply) => return Ok(reply),
            Routing::Here { caller, source, body } => (caller, source, body),
        };
        let RequestContext { head, route, call, seat, .. } = context;
        let asked = route.attributes();
        let origin = || audit::origin(head, id, source);
        call.audit = self.api.audit_log().begin(caller.as_ref().unwrap_or(&NOBODY), &asked, origin)?;
        // Probes do not wait for the audit log: a stuck log must not get the server killed.
        if let Some(audit) = call.audit.as_mut().filter(|_| !is_probe(route)) {
            Box::pin(audit.admitted()).await?;
        }
        let caller = caller?;
        let impersonation = match self.api.authorizer().wanted_user(&head.headers)? {
            Some(wanted) => Some(Box::pin(impersonation::authorize(&self.api, &caller, wanted, route)).await?),
            None => None,
        };
        call.act_as(&caller, impersonation);
        let body = body?;
        let aggregated_api = aggregated_apis::find(&self.api, route).filter(|_| route.mount == Mount::Hub);
        *seat = self.seat(&caller, &call.user, route, aggregated_api.is_some())?;
        if route.mount != Mount::Hub {
            let (class, verb) = (class(&call.user, route), route.verb);
            return paced(class, verb, Box::pin(self.fleet.handle(context, id, body)).as_mut()).await;
        }
        if let Err(refusal) = self.api.authorize_call(call, &asked).await {
            // Another replica may have acknowledged the grant a moment ago.
            let store = self.api.store();
            if refusal.code != 403 || !store.is_shared() || store.health().is_err() || store.sync().await.is_err() {
                return Err(refusal);
            }
            self.api.authorize_call(call, &asked).await?;
        }
        if route.path == BACKUP_PATH && head.method == Method::GET {
            return backup::send(&self.api, &call.user, &self.server_info.metrics.backups).await;
        }
        if let Some(aggregated_api) = aggregated_api {
            return Box::pin(aggregated_apis::relay(&self.api, &aggregated_api, context, id, body, peer.address.ip()))
                .await;
        }
        if route.resource.is_empty() {
            return self.answer_other(head, route).await;
        }
        if StreamProxy::is_asked_for(route) {
            if let Some(creation) = asked.implied_creation(self.api.features()) {
                self.api.authorize_call(call, &creation).await?;
            }
            return Box::pin(self.stream_proxy.answer(context, body, peer.address.ip())).await;
        }
        if let Some(text) = route.query.get("timeout").filter(|text| time::parse_duration(text).is_none())
            && !route.is_long_running()
        {
            return Err(Status::bad_request(format_args!("timeout must be a duration such as 30s, not {text:?}")));
        }
        let (class, verb) = (class(&call.user, route), route.verb);
        paced(class, verb, pin!(rest::handle(&self.api, &self.server_info, context, body))).await
    }

    /// Takes a seat under the request's concurrency limit. It counts against whoever authenticated, so that
    /// impersonating many users gains no further share.
    fn seat(&self, caller: &User, acting: &User, route: &Route<'_>, is_relayed: bool) -> Result<Option<Seat>> {
        let user = if caller.is_in(User::MASTERS) { acting } else { caller };
        let seats = match route.verb {
            _ if user.is_in(User::MASTERS) || is_probe(route) => return Ok(None),
            // An aggregated API server that hangs must not use up the seats of other groups' reads and writes.
            _ if route.is_long_running() || is_relayed => &self.watches,
            Verb::Get | Verb::List => &self.reads,
            _ => &self.writes,
        };
        seats.take(&user.name).map(Some)
    }

    /// The paths that are no resource.
    async fn answer_other(&self, head: &Parts, route: &Route<'_>) -> Result<Reply> {
        if paths::lacks_namespace(route) {
            return Err(Status::bad_request("Namespace parameter required."));
        }
        if let Some(page) = self.server_info.zpages.answer(&route.path, &head.headers)? {
            return if matches!(head.method, Method::GET | Method::HEAD) {
                Ok(page)
            } else {
                Err(rest::wrong_method())
            };
        }
        let reply = match self.server_info.answer(&route.path, head.uri.query().unwrap_or_default()).await? {
            Some(reply) if media::text(reply.headers().get(CONTENT_TYPE)).ends_with("json") => {
                media::require(&head.headers, media::text(reply.headers().get(CONTENT_TYPE)))?;
                reply.map(Body::from)
            }
            Some(reply) => reply.map(Body::from),
            None => self.documents.answer(head, route).await?,
        };
        match head.method {
            Method::GET => Ok(reply),
            Method::HEAD if paths::takes_head(&self.api, route) => Ok(reply),
            _ => Err(rest::wrong_method()),
        }
    }

    /// Counts an answered request in the metrics. Only what the catalog has becomes a label, so that made-up paths
    /// cannot add series.
    fn observe(
        &self,
        head: &Parts,
        route: &Route<'_>,
        call: &Call,
        reply: &Reply,
        started: Instant,
        has_timed_out: bool,
    ) {
        // A probe must not wait while the catalog takes in a large CRD.
        let catalog = (route.mount == Mount::Hub && !route.resource.is_empty()).then(|| self.api.catalog());
        let resource = catalog.as_ref().and_then(|it| it.find(&route.group, &route.version, &route.resource));
        let known =
            resource.is_some_and(|it| route.subresource.is_empty() || it.subresource(&route.subresource).is_some());
        let is_apply = || media::text(head.headers.get(CONTENT_TYPE)).starts_with("application/apply-patch");
        let verb = match route.verb {
            Verb::Patch if is_apply() => "APPLY",
            // As a GET, each wait that times out would count against the server's availability.
            _ if route.is_wait() => "WATCH",
            _ if route.is_stream() => "CONNECT",
            verb => verb.metric_label(),
        };
        let series = match PROBES.iter().find(|probe| route.path == **probe) {
            _ if known => Series::of(verb, route),
            probe => Series::of_path(verb, probe.unwrap_or(&"")),
        };
        let dry_run = if route.query.get("dryRun") == Some("All") { "All" } else { "" };
        let (code, elapsed) = (reply.status().as_u16(), started.elapsed());
        let own_time = (!route.is_long_running()).then(|| elapsed.saturating_sub(call.webhook_time.total()));
        // An eviction's 429 is the answer of a disruption budget.
        let was_terminated = has_timed_out || (code == 429 && route.subresource != "eviction");
        self.server_info.metrics.requests.observe(Answered {
            series,
            dry_run,
            code,
            elapsed,
            own_time,
            was_terminated,
        });
    }
}

fn is_probe(route: &Route<'_>) -> bool {
    route.mount == Mount::Hub && PROBES.iter().any(|path| route.path.starts_with(path))
}

/// The request's class of work: one user's long requests with the same verb and resource wait for each other.
fn class(user: &User, route: &Route<'_>) -> WorkClass {
    WorkClass::of((user.name.as_str(), route.resource.as_str(), route.verb as u8))
}

async fn paced(class: WorkClass, verb: Verb, work: Pin<&mut impl Future<Output = Result<Reply>>>) -> Result<Reply> {
    if matches!(verb, Verb::Get | Verb::List | Verb::Watch) { class.read(work).await } else { class.write(work).await }
}
