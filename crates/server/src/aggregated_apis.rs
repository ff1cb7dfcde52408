//! The routes that an aggregated API server answers.

use std::net::IpAddr;

use http::HeaderValue;
use hyper::body::Incoming;
use roadstead_api::{Api, Result};
use roadstead_builtin::aggregation;
use roadstead_builtin::aggregation::AggregatedApi;
use roadstead_model::Status;
use roadstead_outbound::{Relay, escape};

use crate::audit::AUDIT_ID;
use crate::reply::{self, Reply};
use crate::route::Route;
use crate::router::RequestContext;

/// The aggregated API server whose resource, list of resources or OpenAPI v3 document the route names.
pub(crate) fn find(api: &Api, route: &Route<'_>) -> Option<AggregatedApi> {
    // A path that the router could not read has no group, so what is relayed is what was authorized.
    if !route.group.is_empty() {
        return aggregation::find(api, &route.group, &route.version);
    }
    let (group, version) = route.path.strip_prefix("/openapi/v3/apis/")?.split_once('/')?;
    aggregation::find(api, group, version)
}

/// Passes on an authorized request.
pub(crate) async fn relay(
    api: &Api,
    aggregated_api: &AggregatedApi,
    RequestContext { head, route, call, .. }: &RequestContext<'_>,
    id: &HeaderValue,
    body: Incoming,
    caller: IpAddr,
) -> Result<Reply> {
    // The aggregated API server might resolve these, and so answer for a path that was not authorized.
    if route.path.split('/').any(|segment| matches!(segment, "." | "..")) {
        return Err(Status::bad_request("the path may not have the segments . and .."));
    }
    // An OpenAPI document is asked for without its hash: the aggregated API server would answer an old one with a redirect.
    let whole = head.uri.path_and_query().filter(|_| !route.group.is_empty());
    let mut path = whole.map_or(head.uri.path(), |it| it.as_str()).to_owned();
    // A list in the unnamed namespace is authorized as one across all. The aggregated API server might read it otherwise.
    if route.path.starts_with(&format!("/apis/{}/{}/namespaces//", route.group, route.version)) {
        let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let [group, version, resource] = [&route.group, &route.version, &route.resource].map(|part| escape(part));
        path = format!("/apis/{group}/{version}/{resource}{query}");
    }
    let url = aggregated_api.url(api, &path)?;
    let mut relay = Relay::new(head, url, body).forwarded(head, caller);
    relay.headers_mut().insert(AUDIT_ID, id.clone());
    aggregated_api.relay(api, &call.user, relay).await.map(reply::relayed)
}
