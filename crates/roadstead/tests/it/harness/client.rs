//! A blocking HTTPS client that speaks JSON.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Request, Version};
use http_body_util::BodyExt;
use hyper::body::Frame;
use roadstead_model::{Value, json};
use roadstead_outbound::{CallError, Identity, Limits, Options, Proxy, ReplyBody};
use tokio::runtime::Runtime;

use super::{Certificate, PATIENCE};

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Runs a future to its end.
#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await }).expect("waited in vain")
}

/// Talks to one server, over HTTP/2 unless told otherwise. Each `with_…` gives a changed copy.
#[derive(Clone)]
pub struct Client {
    url: String,
    options: Options,
    pool: roadstead_outbound::Client,
    headers: HeaderMap,
}

impl Client {
    /// A client without credentials that trusts these PEM certificates.
    pub fn new(url: &str, trust: &str) -> Self {
        let options = Options { ca_bundle: Some(trust.into()), proxy: Proxy::Direct, ..Options::default() };
        let pool = roadstead_outbound::Client::new(&options).unwrap();
        let plain = Self { url: url.into(), options, pool, headers: HeaderMap::new() };
        plain.with_header("user-agent", "test").with_header("accept", "application/json")
    }

    /// A client of an `http` URL. It is given an authority only so that it does not look for the system's.
    pub fn plain(url: &str) -> Self {
        Self::new(url, &Certificate::authority("unused").pem()).with_options(|options| options.allow_plain_http = true)
    }

    /// Sets a header, in place of an earlier value.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        self.with_headers(name, &[value])
    }

    /// Sends a header once for each value.
    pub fn with_headers(&self, name: &str, values: &[&str]) -> Self {
        let (mut copy, name) = (self.clone(), HeaderName::try_from(name).unwrap());
        copy.headers.remove(&name);
        for value in values {
            copy.headers.append(&name, value.as_bytes().try_into().unwrap());
        }
        copy
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    pub fn with_certificate(&self, shown: &Certificate) -> Self {
        let identity = Identity { certificate: shown.pem().into(), key: shown.key_pem().into() };
        self.with_options(|options| options.identity = Some(identity))
    }

    pub fn with_http1(&self) -> Self {
        self.with_options(|options| options.http1_only = true)
    }

    /// Changes how connections are made, and so makes new ones.
    pub fn with_options(&self, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = self.options.clone();
        change(&mut options);
        Self { pool: roadstead_outbound::Client::new(&options).unwrap(), options, ..self.clone() }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "", "")
    }

    #[track_caller]
    pub fn post(&self, path: &str, object: &Value) -> Reply {
        self.send("POST", path, "application/json", json::to_vec(object))
    }

    #[track_caller]
    pub fn put(&self, path: &str, object: &Value) -> Reply {
        self.send("PUT", path, "application/json", json::to_vec(object))
    }

    /// `kind` is `json`, `merge`, `strategic-merge` or `apply`.
    #[track_caller]
    pub fn patch(&self, kind: &str, path: &str, patch: &Value) -> Reply {
        let format = if kind == "apply" { "yaml" } else { "json" };
        self.send("PATCH", path, &format!("application/{kind}-patch+{format}"), json::to_vec(patch))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "", "")
    }

    /// Any request. An empty `content_type` is not sent.
    #[track_caller]
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: impl Into<Vec<u8>>) -> Reply {
        match self.try_send(method, path, content_type, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    /// Any request, to a server that may be gone.
    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: impl Into<Vec<u8>>,
    ) -> Result<Reply, CallError> {
        let mut request = self.request(method, path, body.into());
        if !content_type.is_empty() {
            request.headers_mut().insert("content-type", content_type.parse().unwrap());
        }
        let limits = Limits { timeout: PATIENCE, reply_bytes: usize::MAX };
        let (head, bytes) = RUNTIME.block_on(self.pool.send(request, limits))?.into_parts();
        let body = json::parse(&bytes).map(|parsed| parsed.value).unwrap_or_default();
        let asked = format!("{method} {path}");
        Ok(Reply { asked, code: head.status.as_u16(), version: head.version, headers: head.headers, body, bytes })
    }

    /// The `userInfo` that the server sees, or `None` after a 401.
    #[track_caller]
    pub fn whoami(&self) -> Option<Value> {
        let reply = self.post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &Value::object());
        (reply.code != 401).then(|| reply.ok().take("status.userInfo"))
    }

    /// Opens a watch. The path holds `?watch=true`.
    #[track_caller]
    pub fn watch(&self, path: &str) -> Watch {
        let reply = block_on(self.pool.open(self.request("GET", path, Vec::new()))).unwrap();
        assert_eq!(reply.status(), 200, "GET {path}");
        Watch { body: reply.into_body(), unread: Vec::new() }
    }

    /// Opens a watch, unless the server is gone or refuses.
    pub fn try_watch(&self, path: &str) -> Option<Watch> {
        let reply = block_on(self.pool.open(self.request("GET", path, Vec::new()))).ok()?;
        (reply.status() == 200).then(|| Watch { body: reply.into_body(), unread: Vec::new() })
    }

    fn request(&self, method: &str, path: &str, body: Vec<u8>) -> Request<Bytes> {
        let mut request = Request::builder().method(method).uri([&self.url, path].concat()).body(body.into()).unwrap();
        *request.headers_mut() = self.headers.clone();
        request
    }
}

/// What a server answered.
#[must_use = "a refusal goes unnoticed"]
pub struct Reply {
    asked: String,
    pub code: u16,
    pub version: Version,
    pub headers: HeaderMap,
    /// Null unless the reply is JSON.
    pub body: Value,
    pub bytes: Bytes,
}

impl Reply {
    /// Expects success, and returns the body.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.code), "{self:?}");
        self.body
    }

    /// Expects this code, with `part` in the `Status`'s message or else in the text, and returns the body.
    #[track_caller]
    pub fn refused(self, code: u16, part: &str) -> Value {
        let says = self.body["message"].str().contains(part) || self.text().contains(part);
        assert!(self.code == code && says, "wanted {code} and {part:?}: {self:?}");
        self.body
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into()
    }

    /// The first value of a header, or `""`.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl std::fmt::Debug for Reply {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} answered {}: {:.2000}", self.asked, self.code, self.text())
    }
}

/// An open watch. As an iterator it ends when the server ends it in order, and fails if the connection breaks.
pub struct Watch {
    body: ReplyBody,
    unread: Vec<u8>,
}

impl Watch {
    /// The next event, which must come.
    #[track_caller]
    pub fn event(&mut self) -> Value {
        self.next().expect("the watch has ended")
    }

    /// The next event, however long it takes, unless the server goes.
    pub fn next_unless_broken(&mut self) -> Option<Value> {
        self.read(|body| RUNTIME.block_on(body.frame())?.ok())
    }

    fn read(&mut self, frame: impl Fn(&mut ReplyBody) -> Option<Frame<Bytes>>) -> Option<Value> {
        loop {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                return Some(json::parse(self.unread.drain(..=end).as_slice()).unwrap().value);
            }
            self.unread.extend(frame(&mut self.body)?.into_data().unwrap_or_default());
        }
    }
}

impl Iterator for Watch {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        self.read(|body| block_on(body.frame()).map(Result::unwrap))
    }
}
