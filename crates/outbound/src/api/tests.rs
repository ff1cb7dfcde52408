use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use http::header::ACCEPT_ENCODING;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::value;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use super::*;
use crate::Kubeconfig;
use crate::testing::{LIMITS, Reply, Server};

fn client_with(server: &Server, mut cluster: Value, user: Value) -> ApiClient {
    cluster.set("server", server.url(""));
    cluster.set("insecure-skip-tls-verify", true);
    let text = value!({
        "contexts": [{"context": {"user": "a"}}],
        "clusters": [{"cluster": cluster}],
        "users": [{"name": "a", "user": user}],
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text.to_string()).unwrap();
    ApiClient::new(&Kubeconfig::load(Some(file.path())).unwrap().context(None).unwrap()).unwrap()
}

fn client(server: &Server) -> ApiClient {
    client_with(server, value!({}), value!({}))
}

/// Refuses its first requests with this code and `Retry-After`, and counts all.
async fn busy(refusals: usize, code: u16, retry_after: &'static str) -> (Server, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counted = requests.clone();
    let server = Server::start(move |_| {
        let is_refused = counted.fetch_add(1, Ordering::Relaxed) < refusals;
        async move {
            if is_refused { Reply::text("").code(code).header("retry-after", retry_after) } else { Reply::text("{}") }
        }
    });
    (server.await, requests)
}

#[tokio::test]
async fn retry_after_is_obeyed_ten_times_unless_a_write_may_have_been_applied() {
    for (method, refusals, code, retry_after, wanted) in [
        (Method::GET, 10, 429, "0", (None, 11)),
        (Method::GET, 11, 429, "0", (Some(429), 11)),
        (Method::GET, 1, 504, "0", (None, 2)),
        (Method::GET, 1, 500, "soon", (Some(500), 1)),
        (Method::GET, 1, 409, "0", (Some(409), 1)),
        (Method::GET, 1, 429, "3600", (Some(429), 1)),
        (Method::POST, 1, 429, "0", (None, 2)),
        (Method::POST, 1, 503, "0", (None, 2)),
        (Method::POST, 1, 500, "0", (Some(500), 1)),
        (Method::POST, 1, 504, "0", (Some(504), 1)),
    ] {
        let (server, requests) = busy(refusals, code, retry_after).await;
        let outcome = client(&server).call(method.clone(), "/", JSON, &value!({})).await;
        let seen = (outcome.err().map(|error| error.code().unwrap()), requests.load(Ordering::Relaxed));
        assert_eq!(seen, wanted, "{method} {code} {retry_after}");
    }
}

#[tokio::test]
async fn a_watch_waits_as_long_as_it_is_told_and_a_caller_keeps_its_429() {
    let (server, _) = busy(3, 429, "1").await;
    let client = client(&server);
    let (head, ()) = Request::new(()).into_parts();
    assert_eq!(client.relay(Relay::new(&head, head.uri.clone(), Bytes::new())).await.unwrap().status(), 429);
    assert_eq!(client.without_retries().get("/").await.unwrap_err().code(), Some(429));

    let began = Instant::now();
    client.watch("/").await.unwrap();
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_server_that_hangs_up_is_read_again_but_not_written_again() {
    let server = Server::by_hand("http/1.1", async |mut socket, number| {
        assert_ne!(socket.read(&mut [0; 1024]).await.unwrap(), 0);
        if number == 3 {
            socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}").await.unwrap();
        }
    })
    .await;
    let client = client(&server);
    assert!(client.delete("/", &Value::Null).await.is_err());
    assert_eq!(server.connections(), 1);
    assert_eq!(client.get("/").await.unwrap(), value!({}));
}

#[tokio::test]
async fn replies_travel_compressed_unless_the_kubeconfig_says_otherwise() {
    let server = Server::start(async |request| {
        if request.headers().get(ACCEPT_ENCODING).is_none_or(|coding| coding != "gzip") {
            return Reply::text(r#""plain""#);
        }
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(&br#""packed""#[..], Default::default()).read_to_end(&mut packed).unwrap();
        Reply::text(packed).header("content-encoding", "gzip")
    })
    .await;
    assert_eq!(client(&server).get("/").await.unwrap(), "packed");
    let plain = client_with(&server, value!({"disable-compression": true}), value!({}));
    assert_eq!(plain.get("/").await.unwrap(), "plain");
}

/// A plugin whose token is the number of its run, and a server that answers with the token that it is shown.
struct Signin {
    folder: TempDir,
    server: Server,
    client: ApiClient,
}

impl Signin {
    /// `script` runs first, with the number in `$run`. The server refuses a token if the path is `/refuse` or `/refuse-N`.
    async fn start(script: &str, lifetime: Option<SignedDuration>) -> Self {
        let server = Server::start(async |request| {
            let token = request.headers()[AUTHORIZATION].to_str().unwrap().trim_start_matches("Bearer ").to_owned();
            let is_refused = ["/refuse", &format!("/refuse-{token}")].contains(&request.uri().path());
            Reply::text(token).code(if is_refused { 401 } else { 200 })
        })
        .await;
        let folder = tempfile::tempdir().unwrap();
        let expiry = lifetime.map(|lifetime| Timestamp::now() + lifetime);
        let issued = value!({"status": {"token": "%d", "expirationTimestamp": expiry}});
        let script = format!("cd \"$0\"; echo >> runs; run=$(wc -l < runs); {script}; printf '{issued}' $run");
        let exec = value!({"command": "sh", "args": ["-c", script, folder.path().to_str().unwrap()]});
        let client = client_with(&server, value!({}), value!({"exec": exec}));
        Self { folder, server, client }
    }

    fn runs(&self) -> usize {
        std::fs::read(self.folder.path().join("runs")).unwrap_or_default().len()
    }

    /// Lets a plugin go on that is held by [`HOLD`].
    fn release(&self) {
        std::fs::write(self.folder.path().join("go"), "").unwrap();
    }

    /// Calls until `is_done` says so of an answer.
    async fn call_until(&self, path: &str, is_done: impl Fn(Result<Value>) -> bool) {
        let began = Instant::now();
        while !is_done(self.client.get(path).await) {
            assert!(began.elapsed() < LIMITS.timeout, "waited in vain");
            sleep(Duration::from_millis(10)).await;
        }
    }
}

const HOLD: &str = "while [ -e runs ] && [ ! -e go ]; do sleep 0.01; done";

#[tokio::test]
async fn a_slow_plugin_runs_once_for_all_and_outlasts_those_who_give_up() {
    let signin = Signin::start(HOLD, None).await;
    let hasty = signin.client.with_timeout(Duration::from_millis(1));
    for outcome in join_all((0..5).map(|_| hasty.get("/"))).await {
        assert!(matches!(outcome, Err(ApiError::NoReply(CallError::Timeout(_)))), "{outcome:?}");
    }
    signin.release();
    assert_eq!(signin.client.get("/").await.unwrap(), value!(1));
    signin.client.reconnect();
    assert_eq!(signin.client.get("/").await.unwrap(), value!(1));
    assert_eq!((signin.runs(), signin.server.connections()), (1, 2));
}

#[tokio::test]
async fn a_token_near_its_end_serves_while_the_next_is_fetched_and_the_connection_stays() {
    let signin = Signin::start(&format!("[ $run = 1 ] || {HOLD}"), Some(SignedDuration::from_secs(8))).await;
    signin.call_until("/", |answer| answer.unwrap() == value!(1) && signin.runs() == 2).await;
    assert_eq!(signin.client.get("/").await.unwrap(), value!(1));
    signin.release();
    signin.call_until("/", |answer| answer.unwrap() == value!(2)).await;
    assert_eq!(signin.server.connections(), 1);
}

#[tokio::test]
async fn a_refused_token_is_replaced_within_the_call() {
    let signin = Signin::start("true", None).await;
    signin
        .call_until("/refuse-1", |answer| {
            assert_eq!(answer.is_ok(), signin.runs() == 2, "{answer:?}");
            answer.is_ok()
        })
        .await;
}

#[tokio::test]
async fn a_plugin_is_not_run_for_each_call_when_it_fails_or_its_token_is_no_good() {
    let expired = Some(SignedDuration::from_secs(-60));
    for (script, lifetime, path, wanted) in [
        ("exit 1", None, "/", "failed with exit status: 1"),
        ("true", None, "/refuse", "401"),
        ("true", expired, "/", "Ok("),
    ] {
        let (signin, began) = (Signin::start(script, lifetime).await, Instant::now());
        for _ in 0..50 {
            let outcome = format!("{:?}", signin.client.get(path).await);
            assert!(outcome.contains(wanted), "{outcome}");
        }
        assert!(signin.runs() as u64 <= 1 + began.elapsed().as_secs(), "{script} {path}: {}", signin.runs());
    }
}
