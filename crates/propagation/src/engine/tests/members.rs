//! Members in memory, which know just enough of apply, delete and watch for the engine.

use std::collections::{BTreeMap, HashMap};
use std::future::ready;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use http::{Method, Request, Response};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use roadstead_model::{Status, Value, json, value};
use roadstead_outbound::{ApiClient, ApiError, Event, EventKind};
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::marks::MANAGER;
use crate::remote::{Transport, WatchedObjects};

#[derive(Default)]
pub struct FakeMembers {
    by_name: Mutex<HashMap<String, FakeMember>>,
}

#[derive(Default)]
pub struct FakeMember {
    /// By path.
    objects: BTreeMap<String, Value>,
    version: u64,
    /// Each with the kind that it is for.
    watches: Vec<(String, mpsc::UnboundedSender<Event>)>,
    /// Every write that it was sent, refused or not.
    pub writes: Vec<ReceivedWrite>,
    /// The status code with which it refuses writes.
    pub refusal: Option<u16>,
    /// Whether its watches stay open and bring nothing.
    pub drops_events: bool,
    /// Whether it never answers a list.
    pub hangs_on_lists: bool,
}

pub struct ReceivedWrite {
    pub at: Instant,
    pub method: Method,
    pub path: String,
}

impl FakeMembers {
    pub fn member(&self, name: &str) -> MappedMutexGuard<'_, FakeMember> {
        MutexGuard::map(self.by_name.lock(), |members| members.entry(name.into()).or_default())
    }
}

impl FakeMember {
    /// The object at a path, or null.
    pub fn object(&self, path: &str) -> Value {
        self.objects.get(path).cloned().unwrap_or_default()
    }

    pub fn count(&self) -> usize {
        self.objects.len()
    }

    /// Stores an object as somebody on the member would.
    pub fn put(&mut self, path: &str, mut object: Value) -> Value {
        self.version += 1;
        object.set("metadata.resourceVersion", self.version.to_string());
        object.set_default("metadata.uid", format!("uid-{}", self.version));
        self.objects.insert(path.into(), object.clone());
        self.notify(EventKind::Modified, &object);
        object
    }

    pub fn edit(&mut self, path: &str, change: impl FnOnce(&mut Value)) {
        let mut object = self.objects[path].clone();
        change(&mut object);
        self.put(path, object);
    }

    pub fn delete(&mut self, path: &str) -> Option<Value> {
        let mut object = self.objects.remove(path)?;
        self.version += 1;
        object.set("metadata.resourceVersion", self.version.to_string());
        self.notify(EventKind::Deleted, &object);
        Some(object)
    }

    fn notify(&self, kind: EventKind, object: &Value) {
        for (watched, events) in &self.watches {
            if object["kind"] == watched.as_str() && !self.drops_events {
                events.send(Event { kind, object: object.clone() }).ok();
            }
        }
    }

    fn write(&mut self, request: &Request<Bytes>) -> Result<Value, Status> {
        let path = request.uri().path();
        self.writes.push(ReceivedWrite { at: Instant::now(), method: request.method().clone(), path: path.into() });
        if let Some(code) = self.refusal {
            return Err(Status::new(code, "", "the member refuses"));
        }
        if request.method() == Method::DELETE {
            return self.delete(path).ok_or_else(Status::no_route);
        }

        let mut object = json::parse(request.body()).unwrap().value;
        let old = self.object(path);
        object.copy_from(&old, "status");
        object.set("metadata.generation", old.generation() + 1);
        let fields = value!({"f:metadata": {"f:labels": {}, "f:annotations": {}}, "f:data": {}, "f:spec": {}});
        object.set("metadata.managedFields", value!([{"manager": MANAGER, "operation": "Apply", "fieldsV1": fields}]));
        Ok(self.put(path, object))
    }
}

type PendingReply<'a, T> = BoxFuture<'a, Result<T, ApiError>>;

impl Transport for FakeMembers {
    fn get<'a>(&'a self, cluster: &'a str, _: &'a ApiClient, path: &'a str) -> PendingReply<'a, Value> {
        let found = self.member(cluster).objects.get(path).cloned();
        ready(found.ok_or_else(|| Status::no_route().into())).boxed()
    }

    fn send<'a>(
        &'a self,
        cluster: &'a str,
        _: &'a ApiClient,
        request: Request<Bytes>,
    ) -> PendingReply<'a, Response<Bytes>> {
        let (code, body) = match self.member(cluster).write(&request) {
            Ok(object) => (200, object),
            Err(refusal) => (refusal.code, refusal.to_value()),
        };
        ready(Ok(Response::builder().status(code).body(json::to_vec(&body).into()).unwrap())).boxed()
    }

    fn list<'a>(
        &'a self,
        cluster: &'a str,
        objects: &'a WatchedObjects,
        take: &'a mut (dyn FnMut(Value) + Send),
    ) -> PendingReply<'a, String> {
        let member = self.member(cluster);
        if member.hangs_on_lists {
            return std::future::pending().boxed();
        }
        let kind = objects.kind.api_resource.kind.as_str();
        member.objects.values().filter(|object| object["kind"] == kind).cloned().for_each(take);
        ready(Ok(member.version.to_string())).boxed()
    }

    /// No task runs between a list and its watch, so there is no history to replay.
    fn watch<'a>(
        &'a self,
        cluster: &'a str,
        objects: &'a WatchedObjects,
        _: &'a str,
    ) -> PendingReply<'a, BoxStream<'static, Event>> {
        let (sender, mut events) = mpsc::unbounded_channel();
        self.member(cluster).watches.push((objects.kind.api_resource.kind.to_string(), sender));
        ready(Ok(stream::poll_fn(move |task| events.poll_recv(task)).boxed())).boxed()
    }
}
