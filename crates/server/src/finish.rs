//! What happens to a body on its way out: indentation for people, and gzip for large replies.

use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, USER_AGENT, VARY};
use http::{HeaderMap, HeaderValue};
use roadstead_model::effort;

use crate::media::{self, Clause};
use crate::reply::{Body, Chunks, Reply};
use crate::route::Query;

/// A reply up to this size is sent whole and never compressed.
pub(crate) const LARGE: usize = 128 * 1024;

const INFALLIBLE: &str = "a vector accepts every write";

/// Indents and compresses as the request asks. Not for watches, whose events must not wait in a buffer.
pub(crate) fn finish(request: &HeaderMap, query: &Query<'_>, mut reply: Reply) -> Reply {
    let agent = media::text(request.get(USER_AGENT));
    let is_person = || ["curl", "Wget", "Mozilla"].iter().any(|name| agent.starts_with(name));
    if query.flag("pretty").unwrap_or_else(is_person)
        && media::text(reply.headers().get(CONTENT_TYPE)).starts_with("application/json")
    {
        let mut indenter = Indenter::default();
        reply = reply.map(|body| match body {
            Body::Whole(bytes) => indenter.feed(&bytes).into(),
            Body::Stream(chunks) => Body::Stream(chunks.map_ok(move |bytes| indenter.feed(&bytes).into()).boxed()),
        });
    }
    let is_small = matches!(reply.body(), Body::Whole(bytes) if bytes.len() <= LARGE);
    if is_small || !accepts_gzip(request) {
        return reply;
    }
    announce_gzip(&mut reply);
    reply.map(|body| match body {
        Body::Whole(bytes) => Body::Stream(gzip(stream::iter([Ok(bytes)]).boxed())),
        Body::Stream(chunks) => Body::Stream(gzip(chunks)),
    })
}

/// Compresses a watch, if the request asks for that. Each piece is a gzip member of its own, so no event waits in a
/// buffer, and an idle watch holds no compressor.
pub(crate) fn finish_watch(request: &HeaderMap, mut reply: Reply) -> Reply {
    if !accepts_gzip(request) {
        return reply;
    }
    announce_gzip(&mut reply);
    reply.map(|body| match body {
        Body::Whole(bytes) => gzip_member(&bytes).into(),
        Body::Stream(chunks) => Body::Stream(chunks.map_ok(|bytes| gzip_member(&bytes)).boxed()),
    })
}

fn gzip_member(bytes: &[u8]) -> Bytes {
    effort::spend(bytes.len());
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).expect(INFALLIBLE);
    // Go's reader holds back what a member's last block has until the next member begins, so that block must be empty.
    encoder.flush().expect(INFALLIBLE);
    encoder.finish().expect(INFALLIBLE).into()
}

fn announce_gzip(reply: &mut Reply) {
    reply.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    reply.headers_mut().append(VARY, HeaderValue::from_static("Accept-Encoding"));
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    let mut codings = media::text(request.get(ACCEPT_ENCODING)).split(',').map(Clause::parse);
    codings.any(|coding| coding.media_type == "gzip" && coding.parameter("q").is_none_or(|q| q.parse() != Ok(0.0)))
}

fn gzip(chunks: Chunks) -> Chunks {
    let start = Some((chunks, GzEncoder::new(Vec::new(), Compression::fast())));
    let step = |state: Option<(Chunks, GzEncoder<Vec<u8>>)>| async move {
        let Some((mut chunks, mut encoder)) = state else { return Ok(None) };
        while let Some(bytes) = chunks.try_next().await? {
            effort::spend(bytes.len());
            encoder.write_all(&bytes).expect(INFALLIBLE);
            if !encoder.get_ref().is_empty() {
                return Ok(Some((Bytes::from(std::mem::take(encoder.get_mut())), Some((chunks, encoder)))));
            }
        }
        Ok(Some((encoder.finish().expect(INFALLIBLE).into(), None)))
    };
    stream::try_unfold(start, step).boxed()
}

/// Indents compact JSON that arrives in pieces.
#[derive(Default)]
struct Indenter {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// A bracket has just opened, so its line break waits until it is known not to be empty.
    opened: bool,
}

impl Indenter {
    fn feed(&mut self, compact: &[u8]) -> Vec<u8> {
        effort::spend(compact.len());
        let mut out = Vec::with_capacity(compact.len() * 2);
        for &byte in compact {
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                out.push(byte);
                continue;
            }
            let closes = matches!(byte, b'}' | b']');
            self.depth -= usize::from(closes);
            if closes != std::mem::take(&mut self.opened) {
                self.break_line(&mut out);
            }
            out.push(byte);
            match byte {
                b'{' | b'[' => (self.depth, self.opened) = (self.depth + 1, true),
                b',' => self.break_line(&mut out),
                b':' => out.push(b' '),
                b'"' => self.in_string = true,
                _ => {}
            }
        }
        out
    }

    fn break_line(&self, out: &mut Vec<u8>) {
        out.push(b'\n');
        out.resize(out.len() + 2 * self.depth, b' ');
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn indenting_does_not_depend_on_where_the_pieces_end() {
        let compact = br#"{"a":[1,{}],"b":"\\\",{"}"#;
        for cut in 0..compact.len() {
            let mut indenter = super::Indenter::default();
            let pretty = [indenter.feed(&compact[..cut]), indenter.feed(&compact[cut..])].concat();
            assert_eq!(
                String::from_utf8(pretty).unwrap(),
                "{\n  \"a\": [\n    1,\n    {}\n  ],\n  \"b\": \"\\\\\\\",{\"\n}"
            );
        }
    }
}
