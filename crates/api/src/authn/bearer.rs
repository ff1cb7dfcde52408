//! Where a request carries its bearer token.

use std::borrow::Cow;

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use http::header::{AUTHORIZATION, SEC_WEBSOCKET_PROTOCOL};

/// A browser cannot set headers on a WebSocket, so it offers the token as a subprotocol.
const WEBSOCKET_PREFIX: &str = "base64url.bearer.authorization.k8s.io.";

/// The digest by which a token is looked up, so that the time a comparison takes says nothing about the token.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Fingerprint([u8; SHA256_OUTPUT_LEN]);

impl Fingerprint {
    pub fn of(token: &[u8]) -> Self {
        Self(digest(&SHA256, token).as_ref().try_into().expect("SHA-256 has a fixed length"))
    }
}

/// The request's token. Another scheme, or an empty token, is no credential.
pub(super) fn token(headers: &HeaderMap) -> Option<Cow<'_, [u8]>> {
    in_authorization(headers).map(Cow::Borrowed).or_else(|| in_subprotocol(headers).map(Cow::Owned))
}

fn in_authorization(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.as_bytes().trim_ascii().split_at_checked("bearer ".len())?;
    let token = token.split(|byte| *byte == b' ').next()?;
    (scheme.eq_ignore_ascii_case(b"bearer ") && !token.is_empty()).then_some(token)
}

fn in_subprotocol(headers: &HeaderMap) -> Option<Vec<u8>> {
    let lists = headers.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|list| list.to_str().ok());
    let encoded = lists.flat_map(|list| list.split(',')).find_map(|name| name.trim().strip_prefix(WEBSOCKET_PREFIX))?;
    // A token that does not decode was still shown: as the empty token it matches nobody.
    Some(BASE64_URL_SAFE_NO_PAD.decode(encoded).unwrap_or_default())
}
