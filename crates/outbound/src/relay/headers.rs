//! Which headers cross a proxy.

use std::net::IpAddr;

use http::header::{CONNECTION, HOST, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::subprotocols;

/// These describe one connection (RFC 9110, section 7.6.1), as do `Proxy-*` and those that `Connection` names.
const HOP_BY_HOP: [&str; 6] = ["connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"];
/// These are worked out again for the new request.
const DERIVED: [&str; 3] = ["content-length", "expect", "host"];
/// The prefixes of the headers that say who is asking.
const IDENTITY: [&str; 3] = ["authorization", "impersonate-", "x-remote-"];

pub(super) fn list(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers
        .get_all(name)
        .into_iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|it| it.split(','))
        .map(str::trim)
}

fn copy(headers: &HeaderMap, is_wanted: impl Fn(&str) -> bool) -> HeaderMap {
    let named: std::collections::HashSet<_> = list(headers, CONNECTION).map(str::to_ascii_lowercase).collect();
    let crosses = |name: &str| !HOP_BY_HOP.contains(&name) && !name.starts_with("proxy-") && !named.contains(name);
    let kept = headers.iter().filter(|(name, _)| crosses(name.as_str()) && is_wanted(name.as_str()));
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}

pub(super) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    copy(headers, |_| true)
}

pub(super) fn of_request(headers: &HeaderMap) -> HeaderMap {
    let mut kept = copy(headers, |name| {
        !DERIVED.contains(&name) && name != SEC_WEBSOCKET_PROTOCOL && !IDENTITY.iter().any(|it| name.starts_with(it))
    });
    let protocols: Vec<_> = subprotocols::offered(headers).collect();
    if let (false, Ok(protocols)) = (protocols.is_empty(), HeaderValue::try_from(protocols.join(", "))) {
        kept.insert(SEC_WEBSOCKET_PROTOCOL, protocols);
    }
    kept
}

/// The upgrade that a request asks for, if it is SPDY or WebSocket. Any other is ignored: `h2c` would carry requests
/// that nobody has checked.
pub(super) fn asked_protocol(headers: &HeaderMap) -> Option<&HeaderValue> {
    let is_known = |asked: &&HeaderValue| {
        ["spdy/3.1", "websocket"].iter().any(|it| it.as_bytes().eq_ignore_ascii_case(asked.as_bytes()))
    };
    let asked = headers.get(UPGRADE).filter(is_known)?;
    list(headers, CONNECTION).any(|option| option.eq_ignore_ascii_case("upgrade")).then_some(asked)
}

pub(super) fn set_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, protocol);
}

pub(super) fn set_forwarded(headers: &mut HeaderMap, head: &Parts, caller: IpAddr) {
    let caller = caller.to_string();
    let chain: Vec<_> = list(&head.headers, HeaderName::from_static("x-forwarded-for")).chain([&*caller]).collect();
    let host = head.uri.authority().map(|it| it.as_str()).or_else(|| list(&head.headers, HOST).next());
    for (name, text) in [
        ("x-forwarded-for", &*chain.join(", ")),
        ("x-forwarded-host", host.unwrap_or_default()),
        ("x-forwarded-proto", "https"),
        ("x-forwarded-uri", head.uri.path()),
    ] {
        headers.insert(name, HeaderValue::from_bytes(text.as_bytes()).expect("it is made of a request's headers"));
    }
}
