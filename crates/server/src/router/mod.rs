//! The way of every request: route, authenticate, apply the concurrency limit, authorize, dispatch, audit.

mod agents;
mod forwarding;
mod impersonation;
mod import_upload;
mod neighbours;
mod observation;
mod paths;
mod site;
mod virtual_clusters;

use std::pin::{Pin, pin};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::future::Either;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use roadstead_access::audit::{AuditContext, RequestOrigin};
use roadstead_api::pace::WorkClass;
use roadstead_api::{Api, Call, Result};
use roadstead_model::{Status, User, time};
use roadstead_operations::kind::MAX_TIMEOUT_SECONDS;
use roadstead_virtual::VirtualClusters;

use self::forwarding::Routing;
use self::neighbours::Neighbourhood;
use self::site::Site;
use self::virtual_clusters::{SiteVisit, VirtualSites};
use crate::connect::{StreamClients, StreamProxy};
use crate::documents::Documents;
use crate::fairness::{BulkQueue, Seat, Seats};
use crate::listener::Peer;
use crate::outgoing::{Outgoing, SendOptions};
use crate::replicas::Replicas;
use crate::reply::{self, Body, Reply};
use crate::route::{Mount, Route, Verb, VirtualPath};
use crate::server_info::ServerInfo;
use crate::shutdown::Shutdown;
use crate::websocket::WebSocketDelivery;
use crate::{Limits, aggregated_apis, audit, incident, rest};

const PROBES: [&str; 3] = ["/healthz", "/livez", "/readyz"];

/// How long a server behind a `proxy` subresource has to begin its reply. A profile or a long poll takes minutes.
const PROXY_TIMEOUT: Duration = Duration::from_secs(4 * 3600);

/// The user of a request that has not authenticated.
static NOBODY: LazyLock<Arc<User>> = LazyLock::new(Arc::default);

pub(crate) struct Router {
    own: Site,
    virtual_sites: Option<VirtualSites>,
    neighbourhood: Neighbourhood,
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
    /// The queue for the bulk work of a caller who has no seat, if they are to take turns all the same.
    shared_queue: Option<BulkQueue>,
}

impl RequestContext<'_> {
    /// The queue in which the caller's bulk work, such as a long list, takes turns.
    pub fn bulk_queue(&self) -> BulkQueue {
        self.seat.as_ref().map(|seat| &seat.bulk_queue).or(self.shared_queue.as_ref()).cloned().unwrap_or_default()
    }
}

impl Router {
    pub fn new(
        api: Api,
        fleet: Option<roadstead_fleet::Fleet>,
        replicas: Option<Arc<Replicas>>,
        server_info: ServerInfo,
        stream_clients: StreamClients,
        limits: &Limits,
        shutdown: Shutdown,
    ) -> Self {
        let stream_clients = Arc::new(stream_clients);
        let virtual_sites = VirtualClusters::of(&api).map(|clusters| VirtualSites {
            clusters,
            documents: Arc::default(),
            stream_clients: stream_clients.clone(),
            stopping: shutdown.announced.clone(),
        });
        let stream_proxy = move |api: &Api| Ok(StreamProxy::new(api.clone(), stream_clients.clone()));
        Self {
            fleet: rest::fleet::Routes::new(&api, fleet),
            own: Site::new(api.clone(), server_info, Documents::new(api), Box::new(stream_proxy)),
            virtual_sites,
            neighbourhood: Neighbourhood::new(),
            replicas,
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
        VirtualPath::split_off(&mut head);
        let delivery = WebSocketDelivery::take_over(self.api(), &mut head, peer);
        let (route, id) = (Route::new(&head), audit::id(&head.headers));
        let under_way = (!route.is_long_running()).then(|| self.shutdown.begin_request());
        let mut context = RequestContext {
            head: &head,
            route: &route,
            call: Call::new(NOBODY.clone(), ""),
            headers: HeaderMap::new(),
            seat: None,
            shared_queue: None,
        };
        let is_write = !matches!(route.verb, Verb::Get | Verb::List);
        let requests = &self.own.server_info.metrics.requests;
        let _in_flight = (!route.is_long_running()).then(|| requests.in_flight(is_write));
        let mut visit = None;
        let answer = match route.virtual_path {
            Some(path) => Either::Left(self.answer_virtual(path, &mut context, &mut visit, &id, body, peer)),
            None => Either::Right(self.answer(&mut context, &id, body, peer)),
        };
        let answered = tokio::time::timeout(self.patience(&route), answer).await;
        let site = visit.as_ref().map_or(&self.own, SiteVisit::site);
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
            paths::page_not_found(&site.api, &route, &status).unwrap_or_else(|| reply::failure(&head.headers, &status))
        });
        reply.headers_mut().extend(headers);
        reply::add_warnings(&mut reply, call.take_warnings());
        reply.headers_mut().insert(audit::AUDIT_ID, id);
        for site in [&self.own].into_iter().chain(visit.as_ref().map(SiteVisit::site)) {
            site.observe(&head, &route, &call, &reply, started, has_timed_out);
        }
        if let Some(expires) = peer.certificate_expires {
            requests.certificate_shown(expires);
        }
        let mut reply = incident::watch(&head, &call.user, reply);
        // hyper drops the body of a reply to HEAD only on HTTP/1; on HTTP/2 it is a protocol error.
        if head.method == Method::HEAD && head.version == http::Version::HTTP_2 {
            *reply.body_mut() = Vec::new().into();
        }
        let is_upgrade = reply.status() == StatusCode::SWITCHING_PROTOCOLS;
        let may_pause = route.is_stream() || (is_upgrade && route.verb != Verb::Watch);
        let class = matches!(reply.body(), Body::Stream(_)).then(|| class(&site.api, &call.user, &route));
        let terms = SendOptions { class, patience: (!may_pause).then_some(self.timeout), _under_way: under_way };
        let reply = reply.map(|body| match (body.holding((seat, audit, visit)), class) {
            // The body of a 101 is the upgraded connection at work, and hyper would drop it unread.
            (Body::Stream(tunnel), Some(class)) if is_upgrade => {
                self.shutdown.spawn_upgraded(async move { class.read(pin!(tunnel.for_each(|_| async {}))).await });
                Vec::new().into()
            }
            (body, _) => body,
        });
        reply.map(|body| Outgoing::new(body, terms))
    }

    /// Holds a reply back until its audit events are written. The last event of a stream follows when that ends.
    async fn once_audited(&self, outcome: Result<Reply>, audit: &mut Option<Box<AuditContext>>) -> Result<Reply> {
        if !outcome.as_ref().is_ok_and(|reply| matches!(reply.body(), Body::Stream(_))) {
            *audit = None;
        }
        if self.api().audit_log().flush(self.timeout).await {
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
        self.neighbourhood.note_request_for_host();
        if let Some(request) = self.agent_request(context.route, peer) {
            return Box::pin(self.answer_agent(request, context, id, peer)).await;
        }
        let routing =
            match self.replicas.as_ref().filter(|_| context.route.mount != Mount::Hub || peer.replica.is_some()) {
                Some(replicas) => Box::pin(self.authenticate_or_forward(replicas, context, id, body, peer)).await?,
                None => self.authenticate(context.head, body, peer).await,
            };
        let (caller, source, body) = match routing {
            Routing::Answered(reply) => return Ok(reply),
            Routing::Here { caller, source, body } => (caller, source, body),
        };
        let (api, head, route) = (self.api(), context.head, context.route);
        let caller = Self::identify(api, context, caller, || audit::origin(head, id, source)).await?;
        let body = body?;
        let aggregated_api = aggregated_apis::find(api, route).filter(|_| route.mount == Mount::Hub);
        context.seat = self.seat(&caller, &context.call.user, route, aggregated_api.is_some())?;
        if route.mount != Mount::Hub {
            let class = class(api, &context.call.user, route);
            return paced(class, route.verb, Box::pin(self.fleet.handle(context, id, body)).as_mut()).await;
        }
        self.own.answer(context, id, aggregated_api, body, peer.address.ip()).await
    }

    /// Begins the request's audit event, and gives its call the rights of the caller, or of whom they impersonate.
    /// Returns the caller.
    async fn identify(
        api: &Api,
        RequestContext { head, route, call, .. }: &mut RequestContext<'_>,
        caller: Result<Arc<User>>,
        origin: impl FnOnce() -> RequestOrigin,
    ) -> Result<Arc<User>> {
        call.audit = api.audit_log().begin(caller.as_ref().unwrap_or(&NOBODY), &route.attributes(), origin)?;
        // Probes do not wait for the audit log: a stuck log must not get the server killed.
        if let Some(audit) = call.audit.as_mut().filter(|_| !is_probe(route)) {
            Box::pin(audit.admitted()).await?;
        }
        let caller = caller?;
        let impersonation = match api.authorizer().wanted_user(&head.headers)? {
            Some(wanted) => Some(Box::pin(impersonation::authorize(api, &caller, wanted, route)).await?),
            None => None,
        };
        call.act_as(&caller, impersonation);
        Ok(caller)
    }

    /// Takes a seat under the request's concurrency limit. It counts against whoever authenticated, so that
    /// impersonating many users gains no further share.
    fn seat(&self, caller: &User, acting: &User, route: &Route<'_>, is_relayed: bool) -> Result<Option<Seat>> {
        let user = if caller.is_in(User::MASTERS) { acting } else { caller };
        if user.is_in(User::MASTERS) || is_probe(route) {
            return Ok(None);
        }
        self.seats_for(route, is_relayed).take(&user.name).map(Some)
    }

    fn seats_for(&self, route: &Route<'_>, is_relayed: bool) -> &Arc<Seats> {
        match route.verb {
            // An aggregated API server that hangs must not use up the seats of other groups' reads and writes.
            _ if route.is_long_running() || is_relayed => &self.watches,
            Verb::Get | Verb::List => &self.reads,
            _ => &self.writes,
        }
    }

    fn api(&self) -> &Api {
        &self.own.api
    }
}

fn is_probe(route: &Route<'_>) -> bool {
    route.is_for_own_cluster() && PROBES.iter().any(|path| route.path.starts_with(path))
}

/// The request's class of work: one user's long requests with the same verb and resource wait for each other.
fn class(api: &Api, user: &User, route: &Route<'_>) -> WorkClass {
    let is_write = !matches!(route.verb, Verb::Get | Verb::List | Verb::Watch);
    api.work_class(is_write, (user.name.as_str(), route.resource.as_str(), route.verb as u8))
}

async fn paced(class: WorkClass, verb: Verb, work: Pin<&mut impl Future<Output = Result<Reply>>>) -> Result<Reply> {
    if matches!(verb, Verb::Get | Verb::List | Verb::Watch) { class.read(work).await } else { class.write(work).await }
}
