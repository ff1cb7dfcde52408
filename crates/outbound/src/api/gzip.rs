//! Compressed replies. An API server compresses those above 128 KiB, to about a tenth.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH};
use http::{HeaderMap, HeaderValue, Response};

use crate::CallError;

/// Adds `Accept-Encoding: gzip` unless the caller has chosen an encoding itself. Returns whether it did.
pub(super) fn ask(headers: &mut HeaderMap) -> bool {
    if headers.contains_key(ACCEPT_ENCODING) {
        return false;
    }
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    true
}

/// The reply as it would be without compression, if that has at most `max_bytes`.
pub(super) async fn inflate(reply: Response<Bytes>, max_bytes: usize) -> Result<Response<Bytes>, CallError> {
    let coding = reply.headers().get(CONTENT_ENCODING);
    if reply.body().is_empty() || !coding.is_some_and(|coding| coding.as_bytes().eq_ignore_ascii_case(b"gzip")) {
        return Ok(reply);
    }
    let (mut head, packed) = reply.into_parts();
    head.headers.remove(CONTENT_ENCODING);
    head.headers.remove(CONTENT_LENGTH);

    // Even a few kilobytes can inflate to many megabytes, so none of it is done on a thread that serves connections.
    let inflating = tokio::task::spawn_blocking(move || {
        let mut plain = Vec::new();
        let mut decoder = MultiGzDecoder::new(&packed[..]).take((max_bytes as u64).saturating_add(1));
        match decoder.read_to_end(&mut plain) {
            Ok(length) if length > max_bytes => Err(CallError::TooLarge(max_bytes)),
            Ok(_) => Ok(plain),
            Err(error) => Err(CallError::Transport(format!("the reply is not valid gzip: {error}"))),
        }
    });
    let plain = inflating.await.map_err(|error| CallError::transport(&error))??;
    Ok(Response::from_parts(head, plain.into()))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::GzEncoder;

    use super::*;

    #[tokio::test]
    async fn the_limit_holds_for_the_inflated_reply_and_a_cut_one_is_refused() {
        let mut packed = Vec::new();
        GzEncoder::new(&[b' '; 10_000][..], Compression::fast()).read_to_end(&mut packed).unwrap();
        let reply = |body: &[u8]| Response::builder().header(CONTENT_ENCODING, "gzip").body(body.to_vec().into());

        let whole = inflate(reply(&packed).unwrap(), 10_000).await.unwrap();
        assert!(whole.body().len() == 10_000 && whole.headers().is_empty());
        assert!(matches!(inflate(reply(&packed).unwrap(), 9_999).await, Err(CallError::TooLarge(9_999))));
        let cut = inflate(reply(&packed[..packed.len() - 1]).unwrap(), 10_000).await;
        assert!(cut.unwrap_err().to_string().contains("not valid gzip"));
    }
}
