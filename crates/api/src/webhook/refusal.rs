//! What a reply that is no success means, in client-go's words.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use roadstead_model::json;

/// How much of a failed reply is shown to the caller.
const MAX_QUOTED_CHARS: usize = 2048;

/// How long to wait before asking again, if the reply invites that.
pub(super) fn pause(reply: &Response<Bytes>) -> Option<Duration> {
    let is_passing = reply.status() == 429 || reply.status().is_server_error();
    let seconds = reply.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    is_passing.then(|| Duration::from_secs(seconds))
}

pub(super) fn explain(reply: &Response<Bytes>) -> String {
    let quoted = |text: &str| text.trim().chars().take(MAX_QUOTED_CHARS).collect::<String>();
    let body = json::parse(reply.body()).map(|parsed| parsed.value).unwrap_or_default();
    if body["kind"] == "Status" && body["status"] == "Failure" {
        return quoted(body["message"].str());
    }

    let is_text = reply.headers().get(CONTENT_TYPE).is_none_or(|format| format.as_bytes().starts_with(b"text/"));
    let said = if is_text { quoted(&String::from_utf8_lossy(reply.body())) } else { "unknown".into() };
    let sentence = match reply.status().as_u16() {
        400 => "the server rejected our request for an unknown reason",
        401 => "the server has asked for the client to provide credentials",
        403 | 415 => return said,
        404 => "the server could not find the requested resource",
        405 => "the server does not allow this method on the requested resource",
        409 => "the server reported a conflict",
        422 => "the server rejected our request due to an error in our request",
        429 => "the server has received too many requests and has asked us to try again later",
        503 => "the server is currently unable to handle the request",
        504 => {
            "the server was unable to return a response in the time allotted, but may still be processing the request"
        }
        500.. => return format!("an error on the server ({said:?}) has prevented the request from succeeding"),
        code => return format!("the server responded with the status code {code} but did not return more information"),
    };
    sentence.into()
}
