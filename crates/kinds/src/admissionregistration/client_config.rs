//! How the server reaches a webhook.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

/// The versions of a review that the server can send.
const REVIEW_VERSIONS: [&str; 2] = ["v1", "v1beta1"];

pub(crate) fn apply_defaults(config: &mut Value) {
    if let Some(service) = config.at_mut("service") {
        service.set_default("port", 443);
    }
}

pub(crate) fn validate(config: Cursor<'_>) {
    match (config.field("url").present(), config.field("service").present()) {
        (Some(url), None) => validate_url(url),
        (None, Some(service)) => validate_service(service),
        _ => config.missing("exactly one of url or service is required"),
    }
}

/// The versions of a review that a webhook understands.
pub(crate) fn validate_review_versions(versions: Cursor<'_>) {
    if !versions.required() {
        return;
    }
    let mut seen = HashSet::new();
    for version in versions.each() {
        let _ = version.check(seen.insert(version.str()), "duplicate version") && version.is(DNS_1035_LABEL);
    }
    versions.check(REVIEW_VERSIONS.iter().any(|known| seen.contains(known)), "must include v1 or v1beta1");
}

fn validate_url(url: Cursor<'_>) {
    use url::ParseError::{EmptyHost, RelativeUrlWithoutBase};
    if is_malformed(url.str()) {
        return url.missing("must be a valid URL");
    }
    match url::Url::parse(url.str()) {
        Ok(parsed) => {
            // The parser would supply the slashes that a client left out, and skip those too many.
            let has_host = url.str().split_once("://").is_some_and(|(_, rest)| !rest.starts_with('/'));
            url.check(parsed.scheme() == "https" && has_host, "must start with https:// and a host");
            url.check(parsed.username().is_empty() && parsed.password().is_none(), "may not hold a user or password");
            url.check(parsed.fragment().is_none_or(str::is_empty), "may not have a fragment");
            url.check(parsed.query().is_none_or(str::is_empty), "may not have a query");
        }
        Err(EmptyHost | RelativeUrlWithoutBase) => url.invalid("must start with https:// and a host"),
        Err(error) => url.missing(format_args!("must be a valid URL: {error}")),
    }
}

/// What Kubernetes cannot read as a URL, although the parser, which follows browsers, would mend it.
fn is_malformed(url: &str) -> bool {
    let bad_escape = |rest: &str| !rest.get(..2).is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()));
    let mut segments = url.split('/');
    let (first_segment, host) = (segments.next().unwrap_or_default(), segments.nth(1).unwrap_or_default());
    url.contains(|it: char| it.is_ascii_control())
        || host.contains(['{', '}'])
        || url.split('%').skip(1).any(bad_escape)
        || (first_segment.contains(':') && !url.starts_with(|first: char| first.is_ascii_alphabetic()))
}

fn validate_service(service: Cursor<'_>) {
    service.field("name").required();
    service.field("namespace").required();
    service.field("port").within(1..=65_535);
    let path = service.field("path");
    if !matches!(path.str(), "" | "/") {
        let segments = path.str().strip_prefix('/').map(|rest| rest.strip_suffix('/').unwrap_or(rest).split('/'));
        let holds = segments.is_some_and(|mut segments| segments.all(|segment| DNS_SUBDOMAIN.accepts(segment)));
        path.check(holds, "must start with '/', and each segment must be a lowercase RFC 1123 subdomain");
    }
}
