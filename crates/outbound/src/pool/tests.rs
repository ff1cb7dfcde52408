use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http::{Method, Request, Response};
use hyper::body::Incoming;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::*;
use crate::testing::{LIMITS, MAX_STREAMS, Reply, Server, get, trusting};
use crate::{Client, Relay, Relayed};

/// `/watch` never ends, `/flood` never ends or pauses, and `/deaf` does not read its request.
async fn answer(request: Request<Incoming>) -> Reply {
    match request.uri().path() {
        "/watch" => Reply::stream(stream::pending().boxed()),
        "/flood" => Reply::stream(stream::repeat(Bytes::from_static(&[0; 16 << 10])).boxed()),
        "/deaf" => Reply::stream(stream::pending().map(move |()| Bytes::from(request.uri().to_string())).boxed()),
        _ => {
            http_body_util::BodyExt::collect(request.into_body()).await.unwrap();
            Reply::text("ok")
        }
    }
}

async fn open(client: &Client, url: &str) -> Response<ReplyBody> {
    timeout(LIMITS.timeout, client.open(Request::get(url).body(Bytes::new()).unwrap())).await.unwrap().unwrap()
}

async fn relay(client: &Client, url: &str, body: Bytes) -> Response<Relayed> {
    let (head, ()) = Request::post(url).body(()).unwrap().into_parts();
    timeout(LIMITS.timeout, client.relay(Relay::new(&head, head.uri.clone(), body))).await.unwrap().unwrap()
}

async fn call(client: &Client, method: Method, url: &str) -> Result<Response<Bytes>, CallError> {
    client.send(Request::builder().method(method).uri(url).body(Bytes::new()).unwrap(), LIMITS).await
}

#[tokio::test]
async fn watches_beyond_the_servers_limit_get_further_connections_and_leave_room_for_calls() {
    let (server, client) = (Server::start(answer).await, trusting());
    let (url, per_connection) = (server.url("/watch"), MAX_STREAMS * 4 / 5);
    let watches = join_all((0..5 * per_connection).map(|_| open(&client, &url))).await;
    let needed = server.connections();
    assert!((5..=6).contains(&needed), "{needed}");
    assert_eq!(get(&client, &server.url("/")).await.unwrap(), "ok");

    drop(watches);
    join_all((0..5 * per_connection).map(|_| open(&client, &url))).await;
    assert_eq!(server.connections(), needed);
}

#[tokio::test]
async fn replies_that_nobody_reads_do_not_hold_up_others_on_their_connection() {
    let (server, client) = (Server::start(answer).await, trusting());
    let mut stalled = Vec::new();
    for _ in 0..6 {
        stalled.push(relay(&client, &server.url("/flood"), Bytes::new()).await);
    }
    // The server sends in turns, so the others' windows are full long before this much has arrived.
    let mut read = relay(&client, &server.url("/flood"), Bytes::new()).await.into_body();
    let mut received = 0;
    while received < 8 << 20 {
        received += timeout(LIMITS.timeout, read.next()).await.unwrap().unwrap().unwrap().len();
    }
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn uploads_that_the_server_does_not_read_hold_up_no_other_write() {
    let (server, client) = (Server::start(answer).await, trusting());
    let long = Bytes::from(vec![0; 16 << 20]);
    let url = server.url("/deaf");
    let _stalled = join_all((0..3).map(|_| relay(&client, &url, long.clone()))).await;

    assert_eq!(relay(&client, &server.url("/"), long.slice(..2 << 20)).await.status(), 200);
    let own = Request::post(server.url("/")).body(long.slice(..2 << 20)).unwrap();
    assert_eq!(client.send(own, LIMITS).await.unwrap().body(), "ok");
}

#[tokio::test]
async fn unused_connections_are_closed_and_a_quiet_watch_keeps_its_own() {
    let (server, client) = (Server::start(answer).await, trusting());
    let pool = &client.relays;
    let url = server.url("/watch");
    let mut watches = join_all((0..2 * MAX_STREAMS).map(|_| relay(&client, &url, Bytes::new()))).await;
    let open_connections = || pool.state.lock().hosts.values().map(|host| host.shared.len()).sum::<usize>();
    let sweep_now = || pool.state.lock().hosts.retain(|_, host| host.sweep(Duration::ZERO));
    assert!(open_connections() >= 3);

    watches.truncate(1);
    sweep_now();
    assert_eq!(open_connections(), 1);
    watches.clear();
    sweep_now();
    assert!(pool.state.lock().hosts.is_empty());
}

/// An HTTP/2 frame.
fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Answers each request with 200, except the second: for its stream it sends `fault`, and hangs up.
async fn failing_once(fault: fn(u32) -> Vec<u8>) -> (Server, Arc<AtomicUsize>) {
    let requests = Arc::new(AtomicUsize::new(0));
    let counted = requests.clone();
    let server = Server::by_hand("h2", move |mut socket, _| {
        let requests = counted.clone();
        async move {
            socket.read_exact(&mut [0; 24]).await.unwrap();
            socket.write_all(&frame(4, 0, 0, &[])).await.unwrap();
            let mut head = [0; 9];
            while socket.read_exact(&mut head).await.is_ok() {
                let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
                socket.read_exact(&mut vec![0; length as usize]).await.unwrap();
                let stream = u32::from_be_bytes(head[5..].try_into().unwrap());
                let is_request = head[3] == 1;
                if is_request && requests.fetch_add(1, Ordering::Relaxed) == 1 {
                    socket.write_all(&fault(stream)).await.unwrap();
                    socket.shutdown().await.unwrap();
                } else if is_request {
                    // HEADERS that end the stream, with `:status: 200` from HPACK's static table.
                    socket.write_all(&frame(1, 5, stream, &[0x88])).await.unwrap();
                }
            }
        }
    });
    (server.await, requests)
}

#[tokio::test]
async fn a_write_is_sent_again_only_if_the_server_has_promised_that_it_was_not_applied() {
    type Fault = fn(u32) -> Vec<u8>;
    fn go_away(last: u32, reason: u8) -> Vec<u8> {
        frame(7, 0, 0, &[last.to_be_bytes(), [0, 0, 0, reason]].concat())
    }
    let faults: [(&str, Fault, bool, bool); 6] = [
        ("GOAWAY before it", |stream| go_away(stream - 2, 0), true, true),
        ("REFUSED_STREAM", |stream| frame(3, 0, stream, &[0, 0, 0, 7]), true, true),
        ("GOAWAY after it", |stream| go_away(stream, 0), true, false),
        ("GOAWAY after it, with an error", |stream| go_away(stream, 2), true, false),
        ("no word", |_| Vec::new(), true, false),
        ("INTERNAL_ERROR", |stream| frame(3, 0, stream, &[0, 0, 0, 2]), false, false),
    ];
    for (name, fault, repeats_read, repeats_write) in faults {
        for (method, repeats) in [(Method::GET, repeats_read), (Method::DELETE, repeats_write)] {
            let ((server, requests), client) = (failing_once(fault).await, trusting());
            get(&client, &server.url("/")).await.unwrap();
            let outcome = call(&client, method.clone(), &server.url("/")).await;
            let seen = (outcome.is_ok(), requests.load(Ordering::Relaxed));
            assert_eq!(seen, (repeats, if repeats { 3 } else { 2 }), "{method} and {name}: {outcome:?}");
        }
    }
}

#[tokio::test]
async fn a_read_outlives_an_idle_connection_that_closes_under_it_and_a_write_does_not() {
    let server = Server::by_hand("http/1.1", async |socket, number| {
        let mut socket = BufReader::new(socket);
        let mut heard = String::new();
        while !heard.ends_with("\r\n\r\n") {
            socket.read_line(&mut heard).await.unwrap();
        }
        socket.write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n{number}").as_bytes()).await.unwrap();
        socket.read_line(&mut heard).await.ok();
    });
    let (url, client) = (server.await.url("/"), trusting());
    assert_eq!(get(&client, &url).await.unwrap(), "1");
    assert_eq!(get(&client, &url).await.unwrap(), "2");
    assert!(matches!(call(&client, Method::POST, &url).await, Err(CallError::Disconnected(_))));
}
