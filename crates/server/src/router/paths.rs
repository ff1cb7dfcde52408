//! Which paths lead nowhere, and how Kubernetes says so.

use roadstead_api::Api;
use roadstead_model::Status;

use crate::reply::{self, Reply};
use crate::route::{Mount, Route};

/// The plain-text 404 that Kubernetes gives outside its own groups. Go's clients then word the error themselves, and
/// name the verb and the resource: that is how a missing CRD shows in an operator's log.
pub(super) fn page_not_found(api: &Api, route: &Route<'_>, failure: &Status) -> Option<Reply> {
    if route.mount != Mount::Hub || !failure.is_not_found() || failure.message != Status::no_route().message {
        return None;
    }
    let is_in_own_group = match route.path.splitn(4, '/').collect::<Vec<_>>()[..] {
        ["", "api", ..] => true,
        ["", "apis", group, ..] => !group.is_empty() && is_own_group(api, group),
        _ => false,
    };
    (!is_in_own_group).then(|| reply::new(404, "text/plain; charset=utf-8", b"404 page not found\n".to_vec()))
}

/// Whether the path names a namespace by the empty string, as a generated client does that was given none.
pub(super) fn lacks_namespace(route: &Route<'_>) -> bool {
    let segments: Vec<_> = route.path.splitn(8, '/').collect();
    matches!(segments[..], ["", "api", _, "namespaces", "", _, ..] | ["", "apis", _, _, "namespaces", "", _, ..])
}

/// Whether a path that is no resource answers `HEAD`. Those that Kubernetes describes in OpenAPI mostly do not.
pub(super) fn takes_head(api: &Api, route: &Route<'_>) -> bool {
    match route.path.trim_matches('/').splitn(4, '/').collect::<Vec<_>>()[..] {
        ["api" | "version" | "openid" | ".well-known", ..] => false,
        ["apis", group, _] => !is_own_group(api, group),
        _ => true,
    }
}

fn is_own_group(api: &Api, group: &str) -> bool {
    api.catalog().only(group).served().any(|resource| resource.crd_name().is_none())
}
