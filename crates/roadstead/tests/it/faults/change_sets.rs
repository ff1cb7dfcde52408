//! Keys that are three config maps each, which change sets write together.
//!
//! The key `2` with the id 7 is the maps `2-a`, `2-b` and `2-id7`. So one write updates two maps, creates one and deletes
//! one. A client that sees part of that fails at once, and what it sees whole is checked like the history of one map.

use std::collections::BTreeMap;

use super::clients::{MAPS, Workload, number, read, version};
use super::history::{Change, Id, KEYS, Listing, Outcome, Step, Stream, Swap, Version};
use crate::harness::{Client, Value, value};

pub const CHANGE_SETS: Workload = Workload { name: "change sets", writers: 3, list, get, swap, follow };

const CHANGES: &str = "/apis/roadstead.dev/v1/changerequests?fieldManager=faults&force=true";

fn names(key: usize, id: Id) -> [String; 3] {
    [format!("{key}-a"), format!("{key}-b"), format!("{key}-id{id}")]
}

fn key_of(map: &Value) -> usize {
    map.name().split('-').next().unwrap().parse().unwrap()
}

/// The version of a key in a list, or what is torn about it.
fn whole(maps: &[Value], key: usize) -> Result<Option<Version>, String> {
    let own: Vec<_> =
        maps.iter().filter(|map| key_of(map) == key).map(|map| (map.name().to_owned(), version(map))).collect();
    let Some(&(_, first)) = own.first() else { return Ok(None) };
    if own == names(key, first.id).map(|name| (name, first)) { Ok(Some(first)) } else { Err(format!("torn: {own:?}")) }
}

fn list(client: &Client) -> Option<Listing> {
    let list = read(client, &format!("{MAPS}?labelSelector=sets"))?.ok();
    let versions = std::array::from_fn::<_, KEYS, _>(|key| whole(list["items"].items(), key).unwrap());
    Some(Listing { revision: number(list.resource_version()).unwrap(), versions })
}

fn get(client: &Client, key: usize) -> Option<Step> {
    let reply = read(client, &format!("{MAPS}/{key}-b"))?;
    Some(Step::Get(key, (reply.code == 200).then(|| version(&reply.body))))
}

fn swap(client: &Client, key: usize, old: Option<Version>, to: Option<Id>) -> Option<Step> {
    let (from, revision) = (old.map(|old| old.id), old.map(|old| old.revision.to_string()));
    let target = |name: &String| value!({"apiVersion": "v1", "kind": "ConfigMap", "name": name});
    let map = |name: &String| {
        let metadata = value!({"name": name, "labels": {"sets": ""}});
        value!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"id": to.map(|id| id.to_string())}})
    };
    let mut spec = value!({"namespace": "default"});
    match (from.map(|id| names(key, id)), to.map(|id| names(key, id))) {
        (Some(old), Some(new)) => {
            spec.set("apply", Value::from_iter(new.iter().map(map)));
            spec.each_mut("apply")[1].set("metadata.resourceVersion", revision);
            spec.push("delete", target(&old[2]));
        }
        (Some(old), None) => {
            spec.set("delete", Value::from_iter(old.iter().map(target)));
            spec.each_mut("delete")[1].set("resourceVersion", revision);
        }
        // To take a deletion back is the one write of a change set that requires the name to be free.
        (None, new) => {
            for name in new.iter().flatten() {
                let mut before = map(name);
                before.set("metadata.uid", "earlier");
                spec.push("revert", value!({"action": "Delete", "target": target(name), "before": before}));
            }
        }
    }

    let outcome = match client.try_send("POST", CHANGES, "application/json", value!({"spec": spec}).to_string()) {
        Ok(reply) => match reply.code {
            201 => Outcome::Made(to.map(|_| number(reply.body.at("status.resourceVersion").str()).unwrap())),
            409 if !reply.header("retry-after").is_empty() => return None,
            404 | 409 => Outcome::Refused,
            503 => return None,
            504 => Outcome::Unknown,
            _ => panic!("{reply:?}"),
        },
        Err(_) => Outcome::Unknown,
    };
    Some(Step::Swap(Swap { key, from, to, outcome }))
}

/// The change that these events of one revision amount to, once they are all there.
fn assemble(events: &BTreeMap<String, Value>) -> Option<Change> {
    let first = &events.values().next()?["object"];
    let ids =
        |kind: &'static str| events.values().filter(move |it| it["type"] == kind).map(|it| version(&it["object"]).id);
    let (from, to) = (ids("DELETED").next(), ids("ADDED").next());
    let counts = ["DELETED", "MODIFIED", "ADDED"].map(|kind| ids(kind).count());
    let is_whole = [[3, 0, 0], [1, 2, 1], [0, 0, 3]].contains(&counts) && ids("MODIFIED").all(|id| Some(id) == to);
    is_whole.then(|| Change { revision: version(first).revision, key: key_of(first), from, to })
}

/// Goes on with a stream for a while, and tells whether the server's history does not reach back to it. Now and then it
/// hangs up in the middle of a commit, and resumes from the last version that it has seen, as an informer would.
fn follow(client: &Client, stream: &mut Stream) -> bool {
    let (mut seen, mut events) = (stream.end(), BTreeMap::new());
    'resuming: loop {
        let path = format!("{MAPS}?watch=true&labelSelector=sets&timeoutSeconds=1&resourceVersion={seen}");
        let Some(mut watch) = client.try_watch(&path) else { return false };
        while let Some(event) = watch.next_unless_broken() {
            if event["type"] == "ERROR" {
                assert_eq!(event.at("object.code").int(), 410, "{event}");
                return true;
            }
            let revision = version(&event["object"]).revision;
            if revision == stream.end() {
                continue;
            }
            assert!(events.is_empty() || revision == seen, "torn: revision {revision} follows {events:?}");
            seen = revision;

            // While etcd is full, a deletion is stored without the note that lets a watch resume within it.
            let hangs_up = events.is_empty() && revision.is_multiple_of(7) && event["type"] != "DELETED";
            events.insert(event["object"].name().to_owned(), event);
            if let Some(change) = assemble(&events) {
                stream.changes.push(change);
                events.clear();
                if stream.changes.len().is_multiple_of(50) {
                    return false;
                }
            } else if hangs_up {
                continue 'resuming;
            }
        }
        return false;
    }
}

#[test]
fn a_part_of_a_change_set_is_caught() {
    let map = |name: &str, id: &str| value!({"metadata": {"name": name, "resourceVersion": "9"}, "data": {"id": id}});
    let maps = [map("0-a", "7"), map("0-b", "7"), map("0-id7", "7")];
    assert_eq!(whole(&maps, 0), Ok(Some(Version { id: 7, revision: 9 })));
    assert!(whole(&maps[..2], 0).is_err());
    assert!(whole(&[map("0-a", "7"), map("0-b", "6"), map("0-id7", "7")], 0).is_err());

    let added =
        |maps: &[Value]| maps.iter().map(|it| (it.name().into(), value!({"type": "ADDED", "object": it}))).collect();
    assert_eq!(assemble(&added(&maps)), Some(Change { revision: 9, key: 0, from: None, to: Some(7) }));
    assert_eq!(assemble(&added(&maps[..2])), None);
}
