//! Clients that read, write and watch a few keys, and record all of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::history::{Change, History, Id, KEYS, Listing, Operation, Outcome, Step, Stream, Swap, Version};
use crate::harness::{Client, Reply, Server, Value, eventually, eventually_some, value};

pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const WATCHERS: usize = 2;

/// What the keys are made of, and the requests that read and write them.
pub struct Workload {
    pub name: &'static str,
    pub writers: usize,
    pub list: fn(&Client) -> Option<Listing>,
    pub get: fn(&Client, usize) -> Option<Step>,
    pub swap: fn(&Client, usize, Option<Version>, Option<Id>) -> Option<Step>,
    pub follow: fn(&Client, &mut Stream) -> bool,
}

/// Each key is one config map.
pub const SINGLE_OBJECTS: Workload = Workload { name: "single objects", writers: 6, list, get, swap, follow };

#[derive(Default)]
struct Shared {
    last_id: AtomicU64,
    acknowledged: AtomicU64,
    /// How many watchers have listed.
    watching: AtomicUsize,
    writers_stop: AtomicBool,
    /// Once set, watchers stop when they have got this far.
    last_revision: AtomicU64,
}

pub struct Clients {
    pub workload: &'static Workload,
    shared: Arc<Shared>,
    reader: Client,
    writers: Vec<JoinHandle<Vec<Operation>>>,
    watchers: Vec<JoinHandle<Vec<Stream>>>,
}

impl Clients {
    /// A writer keeps to one server, so that a paused one does not hold up all. Watchers go from one to another.
    pub fn start(workload: &'static Workload, servers: &[Server], rng: &mut Rng) -> Self {
        let shared = Arc::new(Shared::default());
        let writers = servers.iter().cycle().take(workload.writers).map(|server| {
            let (client, shared, rng) = (server.admin(), shared.clone(), rng.fork());
            thread::spawn(move || write(workload, &client, &shared, rng))
        });
        let writers = writers.collect();
        let watchers = (0..WATCHERS).map(|_| {
            let clients: Vec<_> = servers.iter().map(|server| server.admin()).collect();
            let (shared, rng) = (shared.clone(), rng.fork());
            thread::spawn(move || watch(workload, &clients, &shared, rng))
        });
        let clients = Self { workload, watchers: watchers.collect(), shared, reader: servers[0].admin(), writers };
        eventually("the watchers have listed", || clients.shared.watching.load(SeqCst) == WATCHERS);
        clients
    }

    /// Waits until some more writes have been acknowledged.
    #[track_caller]
    pub fn make_progress(&self) {
        let enough = self.shared.acknowledged.load(SeqCst) + 20;
        eventually("writes are acknowledged", || self.shared.acknowledged.load(SeqCst) >= enough);
    }

    pub fn finish(mut self) -> History {
        self.shared.writers_stop.store(true, SeqCst);
        let mut operations: Vec<_> = self.writers.drain(..).flat_map(|writer| writer.join().unwrap()).collect();
        let last = eventually_some("a last list", || timed(|| (self.workload.list)(&self.reader).map(Step::List)));
        operations.push(last);
        let last_revision = last.versions().iter().map(|(_, version)| version.revision).max();
        self.shared.last_revision.store(last_revision.unwrap_or(1), SeqCst);
        eventually("every watch has had the last write", || self.watchers.iter().all(JoinHandle::is_finished));
        History { operations, streams: self.watchers.drain(..).flat_map(|watcher| watcher.join().unwrap()).collect() }
    }
}

/// A test that fails must not leave its clients knocking on ports that other tests will get.
impl Drop for Clients {
    fn drop(&mut self) {
        self.shared.writers_stop.store(true, SeqCst);
        self.shared.last_revision.store(1, SeqCst);
    }
}

fn timed(request: impl FnOnce() -> Option<Step>) -> Option<Operation> {
    let began = Instant::now();
    request().map(|step| Operation { began, ended: Instant::now(), step })
}

pub fn number(text: &str) -> Option<u64> {
    text.parse().ok()
}

pub fn version(map: &Value) -> Version {
    Version { id: number(map.at("data.id").str()).unwrap(), revision: number(map.resource_version()).unwrap() }
}

/// `None` if the server is gone, or says that it is unavailable.
pub fn read(client: &Client, path: &str) -> Option<Reply> {
    let reply = client.try_send("GET", path, "", "").ok()?;
    assert!(matches!(reply.code, 200 | 404 | 503), "{reply:?}");
    (reply.code != 503).then_some(reply)
}

fn list(client: &Client) -> Option<Listing> {
    let list = read(client, &format!("{MAPS}?labelSelector=faults"))?.ok();
    let find = |key: usize| list["items"].items().iter().find(|map| map.name() == key.to_string()).map(version);
    Some(Listing { revision: number(list.resource_version()).unwrap(), versions: std::array::from_fn(find) })
}

fn get(client: &Client, key: usize) -> Option<Step> {
    read(client, &format!("{MAPS}/{key}"))
        .map(|reply| Step::Get(key, (reply.code == 200).then(|| version(&reply.body))))
}

fn swap(client: &Client, key: usize, old: Option<Version>, to: Option<Id>) -> Option<Step> {
    let (from, revision) = (old.map(|old| old.id), old.map(|old| old.revision.to_string()));
    let text = |id: Option<Id>| id.map(|id| id.to_string()).unwrap_or_default();
    let metadata = value!({"name": key.to_string(), "labels": {"faults": ""}, "resourceVersion": revision.clone()});
    let map = value!({"metadata": metadata, "data": {"id": text(to), "from": text(from)}});
    let (method, path, body) = match (from, to) {
        (None, _) => ("POST", MAPS.into(), map),
        (_, Some(_)) => ("PUT", format!("{MAPS}/{key}"), map),
        (_, None) => ("DELETE", format!("{MAPS}/{key}"), value!({"preconditions": {"resourceVersion": revision}})),
    };
    let outcome = match client.try_send(method, &path, "application/json", body.to_string()) {
        Ok(reply) => match reply.code {
            200 | 201 => Outcome::Made(to.map(|_| version(&reply.body).revision)),
            404 | 409 => Outcome::Refused,
            503 => return None,
            504 => Outcome::Unknown,
            _ => panic!("{reply:?}"),
        },
        Err(_) => Outcome::Unknown,
    };
    Some(Step::Swap(Swap { key, from, to, outcome }))
}

fn write(workload: &Workload, client: &Client, shared: &Shared, mut rng: Rng) -> Vec<Operation> {
    let Workload { list, get, swap, .. } = workload;
    let mut operations = Vec::new();
    while !shared.writers_stop.load(SeqCst) {
        thread::sleep(Duration::from_millis(rng.u64(..20)));
        let key = rng.usize(..KEYS);
        let Some(read) = timed(|| if rng.bool() { get(client, key) } else { list(client).map(Step::List) }) else {
            continue;
        };
        let old = read.read_of(key).flatten();
        let to = (old.is_none() || rng.u8(..5) > 0).then(|| shared.last_id.fetch_add(1, SeqCst));
        let written = timed(|| swap(client, key, old, to));
        let is_made = written.and_then(|it| it.swap()).is_some_and(|swap| matches!(swap.outcome, Outcome::Made(_)));
        shared.acknowledged.fetch_add(is_made.into(), SeqCst);
        operations.extend([read].into_iter().chain(written));
    }
    operations
}

fn watch(workload: &Workload, clients: &[Client], shared: &Shared, mut rng: Rng) -> Vec<Stream> {
    let Workload { list, follow, .. } = workload;
    let (mut streams, mut must_list) = (Vec::<Stream>::new(), true);
    while !(1..=streams.last().map_or(1, Stream::end)).contains(&shared.last_revision.load(SeqCst)) {
        thread::sleep(Duration::from_millis(rng.u64(..50)));
        let client = &clients[rng.usize(..clients.len())];
        if must_list {
            let Some(start) = list(client) else { continue };
            shared.watching.fetch_add(streams.is_empty().into(), SeqCst);
            streams.push(Stream { start, changes: Vec::new() });
        }
        must_list = follow(client, streams.last_mut().unwrap());
    }
    streams
}

/// Goes on with a stream for a second, and tells whether the server's history does not reach back to it.
fn follow(client: &Client, stream: &mut Stream) -> bool {
    let path = format!("{MAPS}?watch=true&labelSelector=faults&timeoutSeconds=1&resourceVersion={}", stream.end());
    let Some(mut watch) = client.try_watch(&path) else { return false };
    while let Some(event) = watch.next_unless_broken() {
        let map = &event["object"];
        if event["type"].str() == "ERROR" {
            assert_eq!(map["code"].int(), 410, "{event}");
            return true;
        }
        let Version { id, revision } = version(map);
        let (from, to) = match event["type"].str() {
            "ADDED" => (None, Some(id)),
            "MODIFIED" => (number(map.at("data.from").str()), Some(id)),
            _ => (Some(id), None),
        };
        stream.changes.push(Change { revision, key: map.name().parse().unwrap(), from, to });
    }
    false
}
