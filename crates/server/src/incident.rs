//! The log line for each 500, with the audit id by which a client's complaint is matched to it.

use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, TryStreamExt};
use http::request::Parts;
use http::{Method, StatusCode};
use roadstead_model::{Status, Str, User};

use crate::reply::{Body, Reply};
use crate::{audit, media};

/// The longest field of the log line. Paths, names and messages can quote whatever a client has sent.
const MAX_FIELD_BYTES: usize = 2048;

/// Why a reply has failed. It travels among the reply's extensions, and may say more than the client is told.
///
/// A streamed reply can fail after its head has gone, so the cause may be set at any time.
#[derive(Clone, Default)]
pub(crate) struct Cause(Arc<OnceLock<String>>);

impl Cause {
    pub fn new(text: String) -> Self {
        Self(Arc::new(text.into()))
    }

    /// Keeps the message of a failure, if that is the server's own fault.
    pub fn note(&self, failure: &Status) {
        if failure.code == 500 {
            self.0.get_or_init(|| failure.message.clone());
        }
    }
}

/// One request whose reply has failed, or may yet. It is logged when it is dropped with a cause.
struct Incident {
    audit_id: String,
    method: Method,
    /// The path without the query, which may hold a command or a token.
    path: String,
    user: Str,
    cause: Cause,
}

/// Logs a reply that is a 500, or has it logged if its stream ends in one.
pub(crate) fn watch(head: &Parts, user: &User, mut reply: Reply) -> Reply {
    let has_failed = reply.status() == StatusCode::INTERNAL_SERVER_ERROR;
    if !has_failed && matches!(reply.body(), Body::Whole(_)) {
        return reply;
    }
    let incident = Incident {
        audit_id: cut(media::text(reply.headers().get(audit::AUDIT_ID))).into(),
        method: head.method.clone(),
        path: cut(head.uri.path()).into(),
        user: user.name.clone(),
        cause: reply.extensions_mut().remove().unwrap_or_default(),
    };
    if has_failed {
        incident.cause.0.get_or_init(|| "the server that the request was passed on to has answered with 500".into());
        return reply;
    }
    reply.map(|body| match body {
        Body::Stream(chunks) => Body::Stream(chunks.inspect_err(move |failure| incident.note(failure)).boxed()),
        whole => whole,
    })
}

impl Incident {
    fn note(&self, failure: &Status) {
        self.cause.note(failure);
    }
}

impl Drop for Incident {
    fn drop(&mut self) {
        let Some(cause) = self.cause.0.get() else { return };
        tracing::error!(
            audit_id = ?self.audit_id,
            method = ?cut(self.method.as_str()),
            path = ?self.path,
            user = ?cut(&self.user),
            cause = ?cut(cause),
            "a request has failed with 500"
        );
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_FIELD_BYTES)]
}
