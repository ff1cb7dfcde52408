//! No route is open by mistake.

use crate::harness::{Client, Server, Value};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

const PUBLIC: [&str; 5] = ["/healthz", "/livez", "/readyz", "/version", "/version/"];

/// Paths that the root may not list.
const OTHERS: [&str; 8] = [
    "/",
    "/version/",
    "/metrics",
    "/readyz/ping",
    "/openapi/v3/api/v1",
    "/openid/v1/jwks",
    "/.well-known/openid-configuration",
    "/no/such/path",
];

/// What every user who is signed in may create.
const OWN_REVIEWS: [&str; 3] = [
    "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
];

/// Every path of an entry in discovery, and its watches.
fn paths_of(version: &str, resource: &Value) -> Vec<String> {
    let name = resource["name"].str();
    let namespace = if resource["namespaced"].is_true() { "/namespaces/default" } else { "" };
    match name.split_once('/') {
        Some((parent, subresource)) => vec![format!("{version}{namespace}/{parent}/default/{subresource}")],
        None => vec![
            format!("{version}/{name}"),
            format!("{version}/{name}?watch=true"),
            format!("{version}{namespace}/{name}"),
            format!("{version}{namespace}/{name}/default"),
            format!("{version}/watch{namespace}/{name}"),
        ],
    }
}

fn check(client: &Client, method: &str, path: &str, is_open: bool) {
    let reply = client.send(method, path, "", "");
    assert_eq!(reply.code != 403, is_open, "{reply:?}");
}

#[test]
fn a_caller_without_a_grant_is_refused_on_all_but_the_public_routes() {
    let server = Server::start();
    let (admin, alice, anonymous) = (server.admin(), server.alice(), server.anonymous());
    let mut versions = vec!["/api/v1".to_owned()];
    for group in admin.get("/apis").ok()["groups"].items() {
        versions.extend(group["versions"].items().iter().map(|it| format!("/apis/{}", it["groupVersion"].str())));
    }

    let mut paths = Vec::new();
    for version in &versions {
        paths.extend(admin.get(version).ok()["resources"].items().iter().flat_map(|it| paths_of(version, it)));
    }
    paths.sort();
    paths.dedup();
    assert!(paths.contains(&"/api/v1/namespaces/default/pods/default/exec".into()) && paths.len() > 300);
    for (path, method) in paths.iter().flat_map(|path| METHODS.map(|method| (path, method))) {
        let is_own_review = OWN_REVIEWS.iter().any(|review| path.starts_with(review));
        let is_own_request = is_own_review
            || ["/changerequests", "/manifestrequests", "/orphanreviews", "/propagationplans"]
                .iter()
                .any(|it| path.contains(it));
        // What a user may do with operations has tests of its own.
        if !path.contains("/operations") {
            check(&alice, method, path, method == "POST" && is_own_request && !path.contains("/watch/"));
        }
        check(&anonymous, method, path, false);
    }

    let root = admin.get("/").ok();
    for path in root["paths"].strs().chain(versions.iter().map(String::as_str)).chain(PUBLIC).chain(OTHERS) {
        let is_discovery = ["/api", "/openapi"].iter().any(|prefix| path.starts_with(prefix));
        for method in METHODS {
            check(&alice, method, path, method == "GET" && (PUBLIC.contains(&path) || is_discovery));
            check(&anonymous, method, path, method == "GET" && PUBLIC.contains(&path));
        }
    }
}
