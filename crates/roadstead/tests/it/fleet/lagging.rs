//! A member whose watch is behind or broken, and which is newer than its hub.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use roadstead_model::{json, protobuf, schema};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::{MAPS, await_reason, brief, map, version};
use crate::harness::{Certificate, Mock, Server, Value, eventually, standalone_kubeconfig, value};

type Stream = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;

#[derive(Clone, Copy, PartialEq)]
enum Watches {
    StaySilent,
    Fail,
    AreNotOffered,
    /// They stay silent, and each connection takes one request.
    EndTheirConnection,
}

/// A hub whose member `slow` has one ConfigMap, `m`, and never reports a change of it.
struct Lagging {
    hub: Server,
    object: Arc<Mutex<Value>>,
    /// Whether new watches send a bookmark.
    has_recovered: Arc<AtomicBool>,
    _member: Runtime,
}

impl Lagging {
    fn start(watches: Watches) -> Self {
        let mut object = map("m", "1");
        object.set("metadata", value!({"name": "m", "namespace": "default", "uid": "m", "resourceVersion": "1"}));
        object.set("future", "unknown to the hub");
        let (object, authority, member) =
            (Arc::new(Mutex::new(object)), Certificate::authority("m"), Runtime::new().unwrap());
        let listener = member.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let (acceptor, served) = (TlsAcceptor::from(Mock::tls(&authority.server())), object.clone());
        let has_recovered = Arc::new(AtomicBool::new(false));
        let recovery = has_recovered.clone();
        let service =
            service_fn(move |request| answer(request, served.clone(), watches, recovery.load(Ordering::SeqCst)));
        member.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (handshake, service) = (acceptor.accept(socket), service.clone());
                tokio::spawn(async move {
                    http1::Builder::new()
                        .keep_alive(watches != Watches::EndTheirConnection)
                        .serve_connection(TokioIo::new(handshake.await.ok()?), service)
                        .await
                        .ok()
                });
            }
        });
        let hub = Server::start();
        hub.store_kubeconfig("slow", &standalone_kubeconfig(&url, &authority.pem(), "token"));
        hub.add_cluster("slow", value!({}));
        await_reason(&hub, "slow", "Reachable");
        Self { hub, object, has_recovered, _member: member }
    }

    /// Changes the object on the member.
    fn change(&self) {
        let mut object = self.object.lock().unwrap();
        object.set("data.rank", "changed");
        advance(&mut object);
    }
}

fn advance(object: &mut Value) {
    let next = version(object) + 1;
    object.set("metadata.resourceVersion", next.to_string());
}

async fn answer(
    request: Request<Incoming>,
    object: Arc<Mutex<Value>>,
    watches: Watches,
    has_recovered: bool,
) -> hyper::Result<Response<Either<Full<Bytes>, Stream>>> {
    let (head, body) = request.into_parts();
    let sent = json::parse(&body.collect().await?.to_bytes()).unwrap_or_default().value;
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    if is_watch && matches!(watches, Watches::StaySilent | Watches::EndTheirConnection) {
        let metadata = value!({"resourceVersion": object.lock().unwrap().resource_version()});
        let bookmark = format!("{}\n", value!({"type": "BOOKMARK", "object": {"metadata": metadata}}));
        let frames = stream::iter(has_recovered.then(|| Ok(Frame::data(Bytes::from(bookmark)))));
        return Ok(Response::new(Either::Right(StreamBody::new(frames.chain(stream::pending()).boxed()))));
    }
    let mut object = object.lock().unwrap();
    let failure = |code: u16| (code, value!({"kind": "Status", "code": code, "message": "no"}));
    let verbs = if watches == Watches::AreNotOffered { value!(["list"]) } else { value!(["list", "watch"]) };
    let resource = value!({"name": "configmaps", "kind": "ConfigMap", "namespaced": true, "verbs": verbs});
    let (code, body) = match head.uri.path() {
        _ if is_watch => failure(500),
        "/api" => (200, value!({"versions": ["v1"]})),
        "/api/v1" => (200, value!({"resources": [resource]})),
        "/api/v1/configmaps" | MAPS => {
            let metadata = value!({"resourceVersion": object.resource_version()});
            (200, value!({"kind": "ConfigMapList", "metadata": metadata, "items": [object.clone()]}))
        }
        _ if head.method == Method::PUT && sent.resource_version() != object.resource_version() => failure(409),
        _ if head.method == Method::PUT => {
            *object = sent;
            advance(&mut object);
            (200, object.clone())
        }
        path if path.starts_with(MAPS) => (200, object.clone()),
        _ => (200, value!({"metadata": {"uid": "slow"}})),
    };
    let reply = Response::builder().status(code).header("content-type", "application/json");
    Ok(reply.body(Either::Left(Full::new(json::to_vec(&body).into()))).unwrap())
}

#[test]
fn an_answer_has_a_version_of_the_hub_that_lists_and_watches_agree_with() {
    let fleet = Lagging::start(Watches::StaySilent);
    let (admin, all) = (fleet.hub.admin(), format!("/fleet{MAPS}"));
    let before = admin.get(&all).ok();
    fleet.change();
    let object = admin.get(&format!("{all}/m@slow")).ok();
    assert!(version(&object) > version(&before));
    assert_eq!(admin.get(&all).ok()["items"][0]["metadata"], object["metadata"]);

    let mut watch = admin.watch(&format!("{all}?watch=true&resourceVersion={}", object.resource_version()));
    admin.put(&format!("{all}/m@slow"), &object).ok();
    assert_eq!(brief(&mut watch, 1), "MODIFIED m@slow");
}

#[test]
fn a_list_that_must_be_current_is_refused_while_the_mirror_trails() {
    let fleet = Lagging::start(Watches::StaySilent);
    let (admin, strict) = (fleet.hub.admin(), format!("/fleet{MAPS}?requireAll=true"));
    admin.get(&strict).ok();
    fleet.change();
    admin.get(&strict).refused(503, "the hub's watch of it is behind");

    eventually("the member is listed again, and named while its watch is silent", || {
        let listed = admin.get(&format!("/fleet{MAPS}"));
        listed.header("warning").contains("is behind") && *listed.body["items"][0].at("data.rank") == "changed"
    });
}

#[test]
fn a_member_is_current_again_once_a_new_watch_works() {
    let fleet = Lagging::start(Watches::StaySilent);
    let (admin, strict) = (fleet.hub.admin(), format!("/fleet{MAPS}?requireAll=true"));
    admin.get(&strict).ok();
    fleet.change();
    fleet.has_recovered.store(true, Ordering::SeqCst);
    assert_eq!(admin.get(&strict).code, 503);
    eventually("the list is current", || admin.get(&strict).code == 200);
}

#[test]
fn without_a_watch_versions_still_rise_and_guard_writes() {
    let fleet = Lagging::start(Watches::Fail);
    let (admin, path) = (fleet.hub.admin(), format!("/fleet{MAPS}/m@slow"));
    let first = admin.get(&path).ok();
    let second = admin.put(&path, &first).ok();
    assert!(version(&second) > version(&first));
    assert_eq!(admin.put(&path, &first).code, 409);
    assert!(version(&admin.put(&path, &second).ok()) > version(&second));
}

#[test]
fn so_do_those_in_a_list_of_a_resource_that_cannot_be_watched() {
    let fleet = Lagging::start(Watches::AreNotOffered);
    let (admin, path) = (fleet.hub.admin(), format!("/fleet{MAPS}/m@slow"));
    let listed = || admin.get(&format!("/fleet{MAPS}")).ok()["items"][0].clone();
    let first = listed();
    assert_eq!(version(&admin.get(&path).ok()), version(&first));
    fleet.change();
    assert_eq!(admin.put(&path, &first).code, 409);
    let second = listed();
    assert!(version(&second) > version(&first));
    admin.put(&path, &second).ok();
}

#[test]
fn an_update_in_protobuf_keeps_the_fields_that_only_the_member_knows() {
    let fleet = Lagging::start(Watches::Fail);
    let (admin, path) = (fleet.hub.admin(), format!("/fleet{MAPS}/m@slow"));
    let (mut object, mut bytes) = (admin.get(&path).ok(), Vec::new());
    object.set("data.rank", "2");
    protobuf::encode(&schema::of_kind("", "v1", "ConfigMap").unwrap(), "v1", "ConfigMap", &object, &mut bytes);
    admin.send("PUT", &path, "application/vnd.kubernetes.protobuf", bytes).ok();
    let stored = fleet.object.lock().unwrap();
    assert_eq!([stored.at("data.rank").str(), stored["future"].str()], ["2", "unknown to the hub"]);
}

#[test]
fn the_check_of_a_new_connection_does_not_use_up_one_that_takes_a_single_request() {
    let fleet = Lagging::start(Watches::EndTheirConnection);
    let (admin, path) = (fleet.hub.admin(), format!("/fleet{MAPS}/m@slow"));
    admin.put(&path, &admin.get(&path).ok()).ok();
}
