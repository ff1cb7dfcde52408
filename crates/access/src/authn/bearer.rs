//! Where a request carries its bearer token.

use std::borrow::Cow;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::HeaderMap;
use http::header::AUTHORIZATION;
use roadstead_outbound::subprotocols;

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
    let mut tokens = subprotocols::tokens(headers);
    let encoded = tokens.next().filter(|encoded| !encoded.is_empty() && subprotocols::is_websocket(headers))?;
    // A browser insists that the server picks one of its subprotocols, and the token must not be that one.
    let is_usable = tokens.next().is_none() && subprotocols::offered(headers).next().is_some();
    // A token that cannot be used was still shown: as the empty token it matches nobody.
    Some(BASE64_URL_SAFE_NO_PAD.decode(encoded).ok().filter(|_| is_usable).unwrap_or_default())
}
