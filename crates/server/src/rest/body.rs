//! A request's body: read within its limit, and decoded as its `Content-Type` says.

use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use roadstead_api::catalog::Form;
use roadstead_api::{MAX_OBJECT_BYTES, Patch, Result, unrecognized};
use roadstead_model::json::{self, Parsed};
use roadstead_model::{Status, protobuf, yaml};

use crate::media::{self, Clause, Encoding};
use crate::route::Query;

/// How far beyond its limit an oversized body is read and dropped. A client that is still sending would see a broken
/// connection rather than the 413.
const MAX_DISCARDED: usize = 15 * MAX_OBJECT_BYTES;

pub(crate) fn read(body: Incoming) -> impl Future<Output = Result<Bytes>> {
    read_up_to(body, MAX_OBJECT_BYTES)
}

pub(super) async fn read_up_to(mut body: Incoming, limit: usize) -> Result<Bytes> {
    let (mut chunks, mut length) = (Vec::new(), 0);
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    while length.max(announced) <= limit + MAX_DISCARDED
        && let Some(frame) = body.frame().await
    {
        let frame = frame.map_err(|error| Status::bad_request(format_args!("the body could not be read: {error}")))?;
        let chunk = frame.into_data().unwrap_or_default();
        length += chunk.len();
        match length {
            _ if chunks.is_empty() && length == announced && length <= limit => return Ok(chunk),
            _ if length <= limit => chunks.extend_from_slice(&chunk),
            _ => {}
        }
    }
    if length.max(announced) > limit {
        return Err(Status::too_large(format_args!("Request entity too large: limit is {limit}")));
    }
    Ok(chunks.into())
}

fn media_type(headers: &HeaderMap) -> &str {
    Clause::parse(media::text(headers.get(CONTENT_TYPE))).media_type
}

fn unsupported(accepted: &[&str]) -> Status {
    let accepted = accepted.join(", ");
    Status::unsupported_media_type(format_args!(
        "the body of the request was in an unknown format - accepted media types include: {accepted}"
    ))
}

/// The encoding of an object in a body; JSON unless it says.
pub(super) fn encoding(headers: &HeaderMap) -> Result<Encoding> {
    match media_type(headers) {
        "" => Ok(Encoding::Json),
        named => Encoding::named(named).ok_or_else(|| unsupported(&Encoding::ALL.map(Encoding::media_type))),
    }
}

pub(super) fn decode(encoding: Encoding, bytes: &[u8], form: &Form) -> Result<Parsed> {
    parse(encoding, bytes, form).map_err(|why| unrecognized(form, why))
}

pub(super) fn parse(encoding: Encoding, bytes: &[u8], form: &Form) -> Result<Parsed, String> {
    match encoding {
        Encoding::Json => {
            json::parse_body(bytes).map_err(|why| format!("couldn't get version/kind; json parse error: {why}"))
        }
        Encoding::Yaml => yaml::parse(bytes).map_err(|why| why.to_string()),
        Encoding::Protobuf => {
            let shape_for = |_: &str, kind: &str| (kind.is_empty() || kind == form.kind).then(|| form.shape.clone());
            protobuf::decode(bytes, shape_for).map(Parsed::from).map_err(|error| error.to_string())
        }
    }
}

pub(super) fn patch_type(headers: &HeaderMap, query: &Query<'_>, form: &Form) -> Result<Patch> {
    named_patch(headers, query, form.is_builtin()).map(|(_, patch)| patch)
}

/// The media type of a patch's body, and the kind of patch that it stands for.
pub(super) fn named_patch(
    headers: &HeaderMap,
    query: &Query<'_>,
    has_strategic: bool,
) -> Result<(&'static str, Patch)> {
    let known = [
        ("application/json-patch+json", Patch::Json),
        ("application/merge-patch+json", Patch::Merge),
        ("application/strategic-merge-patch+json", Patch::Strategic),
        ("application/apply-patch+yaml", Patch::Apply { force: query.flag("force") == Some(true) }),
    ];
    let offered = || known.iter().filter(|(_, patch)| *patch != Patch::Strategic || has_strategic);
    let found = offered().find(|(name, _)| name.eq_ignore_ascii_case(media_type(headers)));
    found.copied().ok_or_else(|| unsupported(&offered().map(|(name, _)| *name).collect::<Vec<_>>()))
}

pub(super) fn decode_patch(patch: Patch, bytes: &[u8]) -> Result<Parsed> {
    match patch {
        Patch::Apply { .. } => {
            yaml::parse(bytes).map_err(|why| patch.undecodable(format_args!("error converting YAML to JSON: {why}")))
        }
        _ => json::parse_body(bytes).map_err(|why| patch.undecodable(why)),
    }
}
