use std::convert::Infallible;
use std::net::SocketAddr;

use http_body_util::StreamBody;
use hyper::body::Frame;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::Options;

/// One end of a connection, on which the test plays the caller or the server.
struct End(BufReader<TcpStream>);

impl End {
    async fn say(&mut self, text: &str) {
        self.0.write_all(text.replace('\n', "\r\n").as_bytes()).await.unwrap();
    }

    /// Everything up to and with `last`, in lower case.
    async fn hear(&mut self, last: &str) -> String {
        let mut heard = String::new();
        while !heard.ends_with(last) {
            assert_ne!(self.0.read_line(&mut heard).await.unwrap(), 0, "closed after {heard:?}");
            heard = heard.replace('\r', "").to_lowercase();
        }
        heard
    }
}

async fn proxy_to(server: SocketAddr, request: Request<Incoming>) -> Response<Relayed> {
    let client = Client::new(&Options { allow_plain_http: true, ..Options::default() }).unwrap();
    let (head, body) = request.into_parts();
    let mut relay = Relay::new(&head, format!("http://{server}/there").parse().unwrap(), body);
    relay.headers_mut().insert("x-remote-group", "ours".parse().unwrap());
    match client.relay(relay).await {
        Ok(reply) if reply.status() == 101 => reply.map(|tunnel| {
            tokio::spawn(tunnel.count());
            stream::empty().boxed()
        }),
        Ok(reply) => reply,
        Err(_) => Response::builder().status(502).body(stream::empty().boxed()).unwrap(),
    }
}

/// Sends the start of a request through a proxy, and returns the caller, the server and the head that reached it.
async fn send(request: &str) -> (End, End, String) {
    let (front, back) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let mut caller = End(BufReader::new(TcpStream::connect(front.local_addr().unwrap()).await.unwrap()));
    let (socket, address) = (front.accept().await.unwrap().0, back.local_addr().unwrap());
    let service = service_fn(move |request| async move {
        Ok::<_, Infallible>(proxy_to(address, request).await.map(|body| StreamBody::new(body.map_ok(Frame::data))))
    });
    tokio::spawn(
        hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), service).with_upgrades(),
    );
    caller.say(request).await;
    let mut server = End(BufReader::new(back.accept().await.unwrap().0));
    let head = server.hear("\n\n").await;
    (caller, server, head)
}

#[tokio::test]
async fn only_the_identity_that_is_set_on_purpose_reaches_the_server() {
    let (_, _, head) = send(
        "GET / HTTP/1.1\nHost: secret\nAuthorization: Bearer secret\nProxy-Authorization: secret\n\
         Impersonate-User: secret\nImpersonate-Extra-A: secret\nX-Remote-User: secret\nX-Remote-Group: secret\n\
         Connection: X-Hop, X-Remote-Group\nX-Hop: secret\nAccept: a/b\n\
         Sec-WebSocket-Protocol: v5, base64url.bearer.authorization.k8s.io.secret\nSec-WebSocket-Protocol: v4\n\n",
    )
    .await;
    assert!(!head.contains("secret") && !head.contains("connection"), "{head}");
    for line in ["get /there", "accept: a/b\n", "x-remote-group: ours\n", "sec-websocket-protocol: v5, v4\n"] {
        assert!(head.contains(line), "{head}");
    }
}

#[tokio::test]
async fn bodies_pass_in_both_directions_before_they_end() {
    let (mut caller, mut server, _) = send("POST / HTTP/1.1\nTransfer-Encoding: chunked\n\n4\nup\n\n").await;
    server.hear("up\n").await;
    server.say("HTTP/1.1 202 Accepted\nKeep-Alive: 1\nX-Own: 1\nTransfer-Encoding: chunked\n\n6\ndown\n\n").await;
    let heard = caller.hear("down\n").await;
    assert!(heard.starts_with("http/1.1 202") && heard.contains("x-own") && !heard.contains("keep-alive"), "{heard}");
    drop(server);
    let mut rest = String::new();
    caller.0.read_to_string(&mut rest).await.ok();
    assert!(!rest.contains('0'), "a reply that was cut short must not end as if it were whole");
}

#[tokio::test]
async fn an_agreed_upgrade_joins_the_connections_until_both_have_finished() {
    for protocol in ["SPDY/3.1", "websocket"] {
        let upgrade = format!("Connection: Upgrade\nUpgrade: {protocol}\n\n");
        let (mut caller, mut server, head) = send(&format!("GET / HTTP/1.1\n{upgrade}")).await;
        assert!(head.contains(&format!("upgrade: {}", protocol.to_lowercase())), "{head}");
        server.say(&format!("HTTP/1.1 101 Switching Protocols\n{upgrade}early\n")).await;
        assert!(caller.hear("early\n").await.starts_with("http/1.1 101"));
        caller.say("input\n").await;
        caller.0.shutdown().await.unwrap();
        let mut input = String::new();
        server.0.read_to_string(&mut input).await.unwrap();
        assert_eq!(input, "input\r\n");
        server.say("late\n").await;
        caller.hear("late\n").await;
    }
}

#[tokio::test]
async fn an_upgrade_that_is_refused_or_was_not_asked_for_joins_nothing() {
    let switch = "101 Switching Protocols\nConnection: Upgrade\nUpgrade: h2c";
    for (asked, answer, code) in
        [("websocket", "400 Bad Request\nContent-Length: 0", 400), ("websocket", switch, 502), ("h2c", switch, 502)]
    {
        let (mut caller, mut server, head) =
            send(&format!("GET / HTTP/1.1\nConnection: Upgrade\nUpgrade: {asked}\n\n")).await;
        assert!(!head.contains("h2c"));
        server.say(&format!("HTTP/1.1 {answer}\n\n")).await;
        assert!(caller.hear("\n\n").await.starts_with(&format!("http/1.1 {code}")));
    }
}
