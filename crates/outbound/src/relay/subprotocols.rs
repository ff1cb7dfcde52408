//! The subprotocols that a request for a WebSocket offers.
//!
//! A browser cannot set `Authorization` on a WebSocket, so it offers its token as one of them. This is the one place that
//! tells the two apart, so that a token is neither echoed nor passed on.

use http::HeaderMap;
use http::header::SEC_WEBSOCKET_PROTOCOL;

use super::headers::{asked_protocol, list};

const TOKEN_PREFIX: &str = "base64url.bearer.authorization.k8s.io.";

/// Whether a request asks to become a WebSocket.
pub fn is_websocket(headers: &HeaderMap) -> bool {
    asked_protocol(headers).is_some_and(|asked| asked.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// The true subprotocols, best first.
pub fn offered(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    list(headers, SEC_WEBSOCKET_PROTOCOL).filter(|name| !name.is_empty() && !name.contains(TOKEN_PREFIX))
}

/// The tokens, still in base64.
pub fn tokens(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    list(headers, SEC_WEBSOCKET_PROTOCOL).filter_map(|name| name.strip_prefix(TOKEN_PREFIX))
}
