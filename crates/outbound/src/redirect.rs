//! Redirects, followed as Go's HTTP client follows them, except that none leads away from TLS.

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, LOCATION};
use http::{Method, Request, Response, StatusCode, Uri};
use url::{Position, Url};

use crate::{CallError, Client, Limits};

/// How many requests one call may make.
const MAX_REQUESTS: usize = 10;

impl Client {
    /// Sends a request, follows redirects, and reads the whole last reply. The timeout is for all requests together.
    pub async fn follow(&self, mut request: Request<Bytes>, limits: Limits) -> Result<Response<Bytes>, CallError> {
        let call = async {
            for _ in 0..MAX_REQUESTS {
                let reply = self.send(request.clone(), limits).await?;
                let is_redirect = matches!(reply.status().as_u16(), 301..=303 | 307 | 308);
                let Some(location) = reply.headers().get(LOCATION).filter(|_| is_redirect) else { return Ok(reply) };

                let location = String::from_utf8_lossy(location.as_bytes());
                redirect(&mut request, reply.status(), &location).ok_or_else(|| {
                    CallError::Transport(format!("it redirects to \"{location:.200}\", which is not an https URL"))
                })?;
            }
            Err(CallError::Transport(format!("stopped after {MAX_REQUESTS} redirects")))
        };
        tokio::time::timeout(limits.timeout, call).await.unwrap_or(Err(CallError::Timeout(limits.timeout)))
    }
}

/// Turns a request into the one that a redirect asks for.
fn redirect(request: &mut Request<Bytes>, status: StatusCode, location: &str) -> Option<()> {
    // A Service is dialed at an endpoint's address, and knows itself only by the name in `Host`.
    let dialed = request.uri().authority()?.to_string();
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or(&dialed);
    let from = Url::parse(&format!("https://{host}{}", request.uri().path())).ok()?;
    let to = from.join(location).ok().filter(|to| to.scheme() == "https")?;

    let authority = if to.origin() == from.origin() {
        &dialed
    } else {
        request.headers_mut().remove(HOST);
        request.headers_mut().remove(AUTHORIZATION);
        &to[Position::BeforeHost..Position::AfterPort]
    };
    let rest = &to[Position::BeforePath..Position::AfterQuery];
    *request.uri_mut() = format!("https://{authority}{rest}").parse::<Uri>().ok()?;

    if !matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT) {
        *request.method_mut() = Method::GET;
        *request.body_mut() = Bytes::new();
        request.headers_mut().remove(CONTENT_TYPE);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The method, the URL and the names of the headers with which a post to a Service goes on.
    fn next(code: u16, location: &str) -> Option<String> {
        let request = Request::post("https://192.0.2.1:8443/a/b?c").header(HOST, "hook.shop.svc:443");
        let mut request = request.header(AUTHORIZATION, "Bearer t").body(Bytes::new()).unwrap();
        redirect(&mut request, code.try_into().unwrap(), location)?;

        let headers: Vec<_> = request.headers().keys().collect();
        Some(format!("{} {} {headers:?}", request.method(), request.uri()))
    }

    #[test]
    fn the_address_and_the_credential_stay_only_for_the_same_host() {
        let same = r#"POST https://192.0.2.1:8443/a/d ["host", "authorization"]"#;
        assert_eq!(next(307, "d").unwrap(), same);
        assert_eq!(next(308, "https://hook.shop.svc/a/d#e").unwrap(), same);
        assert_eq!(next(302, "//user@other.example/d?e").unwrap(), "GET https://other.example/d?e []");
        assert_eq!(next(307, "http://hook.shop.svc/d"), None);
    }
}
