//! Sends a request, and sends it again if a connection failed it and that is safe.
//!
//! It is safe if the server has not acted on the request: it was never written, or the server refused its stream, or
//! left it out of a GOAWAY. It is also safe for a request that changes nothing, which is tried again if an old
//! connection breaks under it. A write that may have been applied is never sent twice.

use std::sync::Arc;
use std::time::Duration;

use http::header::UPGRADE;
use http::{Request, Response};
use http_body_util::Either;

use super::landmark::Inspection;
use super::{Pool, ReplyBody, RequestBody, Span};
use crate::CallError;
use crate::error::causes;

/// The pause before each further try.
const PAUSES_MILLIS: [u64; 5] = [0, 0, 20, 100, 500];

impl Pool {
    /// Returns once the reply begins.
    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<RequestBody>,
        span: Span,
    ) -> Result<Response<ReplyBody>, CallError> {
        // A GET that asks for an upgrade can run a command.
        let changes_nothing = request.method().is_safe() && !request.headers().contains_key(UPGRADE);
        let url = request.uri().clone();
        let inspection = Inspection::before(&request);
        let mut pauses = PAUSES_MILLIS.into_iter().map(Duration::from_millis);
        loop {
            let mut lease = self.lease(&url, span, inspection.as_ref()).await?;
            let spare = copy(&request);
            let mut failure = match lease.send(request).await {
                Ok(reply) => return Ok(reply.map(|body| ReplyBody::new(body, lease))),
                Err(failure) => failure,
            };

            let unsent = failure.take_message();
            let is_untouched = unsent.is_some() || was_turned_away(failure.error());
            let error = CallError::before_reply(failure.error());
            if !is_untouched && !matches!(error, CallError::Disconnected(_)) {
                return Err(error);
            }
            let may_repeat = is_untouched || (changes_nothing && lease.is_reused);
            lease.retire();
            let (true, Some(again), Some(pause)) = (may_repeat, spare.or(unsent), pauses.next()) else {
                return Err(error);
            };
            request = again;
            *request.uri_mut() = url.clone();
            tokio::time::sleep(pause).await;
        }
    }
}

/// A copy of the request for another try. `None` if its body is still arriving, as that can be read only once.
fn copy(request: &Request<RequestBody>) -> Option<Request<RequestBody>> {
    let Either::Left(body) = request.body() else { return None };
    let mut copy = Request::new(Either::Left(body.clone()));
    *copy.method_mut() = request.method().clone();
    *copy.headers_mut() = request.headers().clone();
    Some(copy)
}

/// Whether an HTTP/2 server has promised that it did not process the request (RFC 9113, section 8.7).
fn was_turned_away(error: &hyper::Error) -> bool {
    let mut from_server =
        causes(error).filter_map(|cause| cause.downcast_ref::<h2::Error>()).filter(|it| it.is_remote());
    from_server.any(|error| error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
}
