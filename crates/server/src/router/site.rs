//! One cluster as the router serves it: the server's own, or a virtual one that is awake.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::OnceLock;

use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Method};
use hyper::body::Incoming;
use roadstead_access::authz::BACKUP_PATH;
use roadstead_api::{Api, Result};
use roadstead_builtin::aggregation::AggregatedApi;
use roadstead_model::{Status, time};

use super::{RequestContext, class, paced, paths};
use crate::connect::StreamProxy;
use crate::documents::Documents;
use crate::reply::{Body, Reply};
use crate::rest::{permitted, query};
use crate::route::Route;
use crate::server_info::ServerInfo;
use crate::{aggregated_apis, audit, backup, media, rest};

type MakeStreamProxy = Box<dyn Fn(&Api) -> Result<StreamProxy> + Send + Sync>;

pub(super) struct Site {
    pub api: Api,
    pub server_info: ServerInfo,
    documents: Documents,
    /// It is made on first use, which most virtual clusters never see.
    stream_proxy: OnceLock<Result<StreamProxy>>,
    make_stream_proxy: MakeStreamProxy,
}

impl Site {
    pub fn new(api: Api, server_info: ServerInfo, documents: Documents, make_stream_proxy: MakeStreamProxy) -> Self {
        Self { api, server_info, documents, stream_proxy: OnceLock::new(), make_stream_proxy }
    }

    /// Authorizes and answers the request of a caller who is known, and has a seat.
    pub async fn answer(
        &self,
        context: &mut RequestContext<'_>,
        id: &HeaderValue,
        aggregated_api: Option<AggregatedApi>,
        body: Incoming,
        source: IpAddr,
    ) -> Result<Reply> {
        // An aggregated API may have a subresource of that name.
        if context.route.concerns_history() && !(aggregated_api.is_some() && context.route.is_purge()) {
            if aggregated_api.is_some() {
                return Err(Status::bad_request("the objects of an aggregated API have no history on this server"));
            }
            let (class, verb) = (class(&self.api, &context.call.user, context.route), context.route.verb);
            return paced(class, verb, Box::pin(rest::history::handle(&self.api, context, body)).as_mut()).await;
        }
        let RequestContext { head, route, call, .. } = context;
        let asked = route.attributes();
        let mut authorized = self.api.authorize_call(call, &asked).await;
        // Another replica may have acknowledged the grant a moment ago.
        let store = self.api.store();
        if is_forbidden(&authorized) && store.is_shared() && store.health().is_ok() && store.sync().await.is_ok() {
            authorized = self.api.authorize_call(call, &asked).await;
        }
        if is_forbidden(&authorized) && aggregated_api.is_none() && permitted::may_narrow(&self.api, &call.user, route)
        {
            call.annotate("authorization.k8s.io/decision", "allow");
            call.annotate("authorization.k8s.io/reason", "onlyPermitted: each namespace is authorized by itself");
        } else {
            authorized?;
        }
        query::refuse_on_deletion(route)?;
        if route.path == BACKUP_PATH && head.method == Method::GET {
            return backup::send(&self.api, &call.user, &self.server_info.metrics.backups).await;
        }
        if let Some(aggregated_api) = aggregated_api {
            return Box::pin(aggregated_apis::relay(&self.api, &aggregated_api, context, id, body, source)).await;
        }
        if route.resource.is_empty() {
            return self.answer_other(head, route).await;
        }
        if StreamProxy::is_asked_for(route) {
            if let Some(creation) = asked.implied_creation(self.api.features()) {
                self.api.authorize_call(call, &creation).await?;
            }
            let stream_proxy = self.stream_proxy.get_or_init(|| (self.make_stream_proxy)(&self.api));
            return Box::pin(stream_proxy.as_ref().map_err(Status::clone)?.answer(context, body, source)).await;
        }
        if let Some(text) = route.query.get("timeout").filter(|text| time::parse_duration(text).is_none())
            && !route.is_long_running()
        {
            return Err(Status::bad_request(format_args!("timeout must be a duration such as 30s, not {text:?}")));
        }
        let (class, verb) = (class(&self.api, &call.user, route), route.verb);
        if rest::changes::is_asked_for(route) {
            let origin = audit::origin(head, id, source);
            return paced(class, verb, Box::pin(rest::changes::answer(&self.api, context, origin, body)).as_mut())
                .await;
        }
        if rest::plans::is_asked_for(route, &body) {
            return paced(class, verb, Box::pin(rest::plans::answer(&self.api, context, body)).as_mut()).await;
        }
        paced(class, verb, pin!(rest::handle(&self.api, &self.server_info, context, body))).await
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
}

fn is_forbidden(outcome: &Result<()>) -> bool {
    outcome.as_ref().is_err_and(|refusal| refusal.code == 403)
}
