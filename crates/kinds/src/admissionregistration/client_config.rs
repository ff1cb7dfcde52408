//! How the server reaches a webhook.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

use crate::port;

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

/// Validates the review versions that a webhook says it understands.
pub(crate) fn validate_review_versions(versions: Cursor<'_>) {
    if !versions.needed("must specify one of v1, v1beta1") {
        return;
    }
    let mut seen = HashSet::new();
    for version in versions.each() {
        if version.check(seen.insert(version.str()), "duplicate version") {
            version.is(DNS_1035_LABEL);
        }
    }
    versions
        .check(REVIEW_VERSIONS.iter().any(|known| seen.contains(known)), "must include at least one of v1, v1beta1");
}

fn validate_url(url: Cursor<'_>) {
    use url::ParseError::{EmptyHost, RelativeUrlWithoutBase};
    const FORM: &str = "desired format: https://host[/path]";
    let text = url.str();
    match url::Url::parse(text) {
        _ if is_malformed(text) => {
            return url.missing(format_args!("url must be a valid URL: cannot be parsed; {FORM}"));
        }
        Ok(_) | Err(EmptyHost | RelativeUrlWithoutBase) => {}
        Err(error) => return url.missing(format_args!("url must be a valid URL: {error}; {FORM}")),
    }

    // The parts as written: the parser would supply the slashes that a client left out, and skip those too many.
    let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (scheme, rest) = rest.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("", rest));
    let authority = rest.strip_prefix("//").and_then(|rest| rest.split('/').next()).unwrap_or_default();
    let (user, host) = authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
    if !scheme.eq_ignore_ascii_case("https") {
        url.invalid_showing(
            scheme.to_ascii_lowercase(),
            format_args!("'https' is the only allowed URL scheme; {FORM}"),
        );
    }
    if host.is_empty() || host.starts_with(':') {
        url.invalid_showing(host, format_args!("host must be specified; {FORM}"));
    }
    if let Some(user) = user {
        url.invalid_showing(user, "user information is not permitted in the URL");
    }
    for (part, what) in [(fragment, "fragments"), (query, "query parameters")] {
        if !part.is_empty() {
            url.invalid_showing(part, format_args!("{what} are not permitted in the URL"));
        }
    }
}

/// Whether Kubernetes cannot parse this URL, although the `url` crate, which follows browsers, would repair it.
fn is_malformed(url: &str) -> bool {
    let bad_escape = |rest: &str| !rest.get(..2).is_some_and(|digits| digits.bytes().all(|it| it.is_ascii_hexdigit()));
    let mut segments = url.split('/');
    let first_segment = segments.next().unwrap_or_default();
    let host = segments.nth(1).unwrap_or_default();
    url.contains(|it: char| it.is_ascii_control())
        || host.contains(['{', '}'])
        || url.split('%').skip(1).any(bad_escape)
        || (first_segment.contains(':') && !url.starts_with(|first: char| first.is_ascii_alphabetic()))
}

fn validate_service(service: Cursor<'_>) {
    service.field("name").required();
    service.field("namespace").required();
    port::of_service(service.field("port"));
    let path = service.field("path");
    if matches!(path.str(), "" | "/") {
        return;
    }
    path.check(path.str().starts_with('/'), "must start with a '/'");
    // Kubernetes skips the first character, whatever it is.
    let segments = &path.str()[path.str().ceil_char_boundary(1)..];
    for (index, segment) in segments.strip_suffix('/').unwrap_or(segments).split('/').enumerate() {
        if path.check(!segment.is_empty(), format_args!("segment[{index}] may not be empty")) {
            for objection in DNS_SUBDOMAIN.objections(segment) {
                path.invalid(format_args!("segment[{index}]: {objection}"));
            }
        }
    }
}
