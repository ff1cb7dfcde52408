//! Replies that are no success, and whether the API server itself or a proxy in front of it sent them.

use bytes::Bytes;
use http::{HeaderMap, Response, StatusCode};
use roadstead_model::{Status, json};

/// How much of a reply that is no `Status` is quoted.
const MAX_QUOTED_BYTES: usize = 256;

/// Whether the headers of a reply show that an API server made it, and not a proxy in front of one.
///
/// Since Kubernetes 1.22 every reply has an `Audit-Id`, even the plain "404 page not found" for a group that is not
/// served. A proxy may drop that header, so a reply without it is still the server's if its body is a `Status`.
/// [`refusal`] looks at both.
pub fn is_from_api_server(headers: &HeaderMap) -> bool {
    headers.contains_key("audit-id")
}

/// The `Status` of a reply that is not a success.
///
/// A 403 or 404 that is not the API server's own becomes 502. An ingress that has lost its route answers 404 to
/// everything, and that must not read as "the object is gone".
pub fn refusal(reply: &Response<Bytes>) -> Status {
    let body = json::parse(reply.body()).unwrap_or_default().value;
    if body["kind"] == "Status" && body["code"].is_set() {
        return Status::from_value(&body);
    }

    let code = reply.status();
    let quoted = String::from_utf8_lossy(&reply.body()[..reply.body().len().min(MAX_QUOTED_BYTES)]);
    let answered = |who: &str| format!("{who} answered {code}: {:?}", quoted.trim());
    match code {
        StatusCode::FORBIDDEN | StatusCode::NOT_FOUND if !is_from_api_server(reply.headers()) => {
            Status::new(502, "", answered("something other than the API server"))
        }
        StatusCode::NOT_FOUND => Status::no_route(),
        _ if code.is_client_error() || code.is_server_error() => Status::new(code.as_u16(), "", answered("the server")),
        _ => Status::new(502, "", answered("the server")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_api_server_can_say_that_something_is_missing_or_forbidden() {
        let status = r#"{"kind": "Status", "code": 404, "reason": "NotFound"}"#;
        for (code, header, body, wanted) in [
            (404, "audit-id", "404 page not found", 404),
            (404, "via", status, 404),
            (403, "audit-id", "no", 403),
            (404, "via", "404 page not found", 502),
            (404, "via", r#"{"message": "no route"}"#, 502),
            (403, "via", "<html>blocked</html>", 502),
            (401, "via", "sign in", 401),
            (302, "via", "", 502),
        ] {
            let reply = Response::builder().status(code).header(header, "1").body(body.into()).unwrap();
            assert_eq!(refusal(&reply).code, wanted, "{code} {header} {body}");
        }
    }
}
