//! Seeded random transactions, reads, watches and reopenings, against a map that keeps every version of itself.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::{CommitError, Expect, Index, Snapshot};

const SEEDS: u64 = 12;
const STEPS: usize = 150;
const RESOURCES: &[&str] = &["nodes", "pods"];
const NAMESPACES: &[&str] = &["", "a", "a-b", "ab"];
const NAMES: &[&str] = &["x", "x-y", "y"];
const VALUES: &[&str] = &["", "1", "2"];
const FIELDS: &[&str] = &["spec.nodeName", "status.phase"];

/// Records by resource and `namespace/name`.
type Version = BTreeMap<(String, String), Record>;
type Seen = (Revision, Option<Record>, Option<Record>);

fn position(key: &Key) -> (String, String) {
    (key.resource.to_string(), format!("{}/{}", key.namespace, key.name))
}

fn in_scope(scope: &Scope, record: &Record) -> bool {
    let Key { resource, namespace, name } = record.key();
    let indexed = match &scope.index {
        None => true,
        Some(Index::Label(key, value)) => record.labels().any(|label| label == (key, value)),
        Some(Index::Field(key, value)) => record.fields().any(|field| field == (key, value)),
    };
    indexed
        && scope.resource == resource
        && scope.namespace.as_ref().unwrap_or(namespace) == namespace
        && scope.name.as_ref().unwrap_or(name) == name
}

struct Dice(Rng);

impl Dice {
    fn pick(&mut self, from: &[&'static str]) -> &'static str {
        from[self.0.usize(..from.len())]
    }

    fn key(&mut self) -> Key {
        Key::new(self.pick(RESOURCES), self.pick(NAMESPACES), self.pick(NAMES))
    }

    fn payload(&mut self) -> Payload {
        Envelope {
            labels: &[("app", self.pick(VALUES))][..self.0.usize(..2)],
            fields: &[(FIELDS[0], self.pick(VALUES)), (FIELDS[1], self.pick(VALUES))],
            owners: &[self.pick(VALUES), self.pick(VALUES)][..self.0.usize(..3)],
            body: &self.0.u64(..).to_le_bytes(),
            ..Envelope::default()
        }
        .encode()
    }

    fn scope(&mut self) -> Scope {
        let mut scope = Scope::resource(self.pick(RESOURCES));
        scope.namespace = self.0.bool().then(|| self.pick(NAMESPACES).into());
        scope.name = (self.0.u8(..4) == 0).then(|| self.pick(NAMES).into());
        match self.0.u8(..3) {
            0 => scope,
            1 => scope.with_label("app", self.pick(VALUES)),
            _ => scope.with_field(self.pick(FIELDS), self.pick(VALUES)),
        }
    }
}

struct Run {
    dice: Dice,
    store: Store,
    /// Every version in history.
    versions: Vec<(Revision, Version)>,
    /// Each with the index of the last version that it has reported.
    watches: Vec<(Scope, Watch, usize)>,
}

impl Run {
    fn latest(&self) -> (Revision, Version) {
        self.versions.last().unwrap().clone()
    }

    async fn commit(&mut self) {
        let (before, old) = self.latest();
        let mut txn = Txn::new();
        let mut conflict = None;
        if self.dice.0.bool() {
            let key = self.dice.key();
            let written = old.get(&position(&key)).map(Record::revision);
            let (expect, holds) = match self.dice.0.u8(..4) {
                0 => (Expect::Absent, written.is_none()),
                1 => (Expect::Exists, written.is_some()),
                2 => (Expect::At(before), written == Some(before)),
                _ => (Expect::At(written.unwrap_or(before)), written.is_some()),
            };
            conflict = (!holds).then(|| CommitError::Conflict(key.clone()));
            txn.require(key, expect);
        }
        let writes: Vec<_> = (0..self.dice.0.u8(1..4))
            .map(|_| (self.dice.key(), (self.dice.0.u8(..4) > 0).then(|| self.dice.payload())))
            .collect();
        for (key, payload) in writes.clone() {
            match payload {
                Some(payload) => txn.put(key, payload),
                None => txn.delete(key),
            };
        }

        let outcome = self.store.commit(txn).await;
        assert_eq!(outcome.clone().err(), conflict);
        let Ok(revision) = outcome else { return };
        let mut new = old.clone();
        for (key, payload) in writes {
            match payload {
                Some(payload) => new.insert(position(&key), Record::new(key, revision, payload)),
                None => new.remove(&position(&key)),
            };
        }
        assert_eq!(revision > before, new != old);
        if new != old {
            self.versions.push((revision, new));
        }
    }

    fn check_scan(&mut self, snapshot: &Snapshot, index: usize, scope: &Scope) {
        let after = self.dice.0.bool().then(|| Key { resource: scope.resource.clone(), ..self.dice.key() });
        let (revision, version) = &self.versions[index];
        let expected: Vec<_> = (version.values())
            .filter(|record| in_scope(scope, record) && Some(position(record.key())) > after.as_ref().map(position))
            .cloned()
            .collect();
        assert_eq!(snapshot.revision(), *revision);
        assert_eq!(snapshot.scan(scope, after.as_ref()).collect::<Vec<_>>(), expected, "{scope:?} after {after:?}");
        assert_eq!(snapshot.count(scope, after.as_ref()), expected.len());

        let changed = self.changes(&Scope::resource(&scope.resource), 0, index).pop();
        assert_eq!(snapshot.changed_at(&scope.resource), changed.map_or(self.versions[0].0, |(at, ..)| at));
    }

    fn check_reads(&mut self) {
        let scope = self.dice.scope();
        self.check_scan(&self.store.snapshot(), self.versions.len() - 1, &scope);

        let index = self.dice.0.usize(..self.versions.len());
        let (revision, version) = self.versions[index].clone();
        self.check_scan(&self.store.snapshot_of(&scope.resource, revision).unwrap(), index, &scope);
        let snapshot = self.store.snapshot_at(revision).unwrap();
        self.check_scan(&snapshot, index, &scope);
        let (key, owner) = (self.dice.key(), self.dice.pick(VALUES));
        assert_eq!(snapshot.get(&key).as_ref(), version.get(&position(&key)));
        let owned = version.into_values().filter(|record| record.owners().any(|uid| uid == owner));
        assert_eq!(paths(snapshot.dependents(owner)), paths(owned));
    }

    /// The differences in scope from one version to a later one.
    fn changes(&self, scope: &Scope, from: usize, to: usize) -> Vec<Seen> {
        let mut seen = Vec::new();
        for [(_, old), (revision, new)] in self.versions[from..=to].array_windows() {
            let mut places: Vec<_> = old.keys().chain(new.keys()).filter(|at| old.get(*at) != new.get(*at)).collect();
            places.sort();
            places.dedup();
            let pairs = places.into_iter().map(|place| (old.get(place), new.get(place)));
            let wanted = pairs.filter(|(old, new)| old.iter().chain(new).any(|record| in_scope(scope, record)));
            seen.extend(wanted.map(|(old, new)| (*revision, old.cloned(), new.cloned())));
        }
        seen
    }

    fn start_watch(&mut self) {
        let (scope, index) = (self.dice.scope(), self.dice.0.usize(..self.versions.len()));
        let watch = self.store.watch(scope.clone(), self.versions[index].0).unwrap();
        self.watches.push((scope, watch, index));
    }

    fn check_watches(&mut self) {
        let last = self.versions.len() - 1;
        for (scope, mut watch, index) in std::mem::take(&mut self.watches) {
            let events = drain(&mut watch);
            let seen = events.iter().map(|event| (event.revision, event.previous.clone(), event.current.clone()));
            assert_eq!(seen.collect::<Vec<_>>(), self.changes(&scope, index, last), "{scope:?}");
            assert_eq!(watch.progress(), self.versions[last].0);
            if self.dice.0.u8(..5) > 0 {
                self.watches.push((scope, watch, last));
            }
        }
    }
}

/// What a store has when it is opened again.
#[derive(Clone, Copy, PartialEq)]
enum Keeps {
    Nothing,
    Records,
    History,
}

async fn check(seed: u64, open: impl Fn() -> Store, keeps: Keeps) {
    println!("seed {seed}");
    let versions = vec![(Revision::FIRST, Version::new())];
    let mut run = Run { dice: Dice(Rng::with_seed(seed)), store: open(), versions, watches: Vec::new() };
    for _ in 0..STEPS {
        match run.dice.0.u8(..50) {
            0 if keeps != Keeps::Nothing => {
                run.check_watches();
                run.watches.clear();
                run.store.close().await;
                run.store = open();
                if keeps == Keeps::Records {
                    run.versions = vec![run.latest()];
                }
            }
            0..25 => run.commit().await,
            25..40 => run.check_reads(),
            40..46 => run.start_watch(),
            _ => run.check_watches(),
        }
    }
    run.check_watches();
}

#[tokio::test]
async fn the_memory_store_follows_the_model() {
    for seed in 0..SEEDS {
        check(seed, || Store::in_memory(Options::default()), Keeps::Nothing).await;
    }
}

#[tokio::test]
async fn the_embedded_store_follows_the_model_across_reopenings() {
    for seed in SEEDS..2 * SEEDS {
        let dir = tempfile::tempdir().unwrap();
        check(
            seed,
            || Store::open(dir.path(), Options { fsync: false, ..Options::default() }).unwrap(),
            Keeps::Records,
        )
        .await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_store_in_etcd_follows_the_model_and_keeps_its_history_across_reopenings() {
    let member = member::Member::start(&[]);
    for seed in 0..SEEDS / 3 {
        let etcd = crate::EtcdOptions { prefix: format!("/seed-{seed}"), ..member.options() };
        check(seed, || member::open_now(etcd.clone(), Options::default()), Keeps::History).await;
    }
}
