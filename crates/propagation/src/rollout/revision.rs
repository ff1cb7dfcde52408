//! A revision: a policy's spec with all its sources.
//!
//! It is stored as one record that lists the sources, and one for each state of a source. Revisions that have the same
//! state share its record.

use std::collections::BTreeMap;
use std::sync::Arc;

use roadstead_model::{Str, User, Value, value};
use roadstead_store::{Key, Payload, Record, Revision, Snapshot, stored};

use crate::hub::{AS_HOOK, PolicyClaim};
use crate::ledger::{body, payload};
use crate::policy::ParsedPolicy;
use crate::{fingerprint, render};

/// The name in the store of policies' revisions and of the sources in them, which may be Secrets.
pub const REVISIONS: &str = "roadstead:revisions";

/// The fields of a spec that say where and when copies go. They take effect at once, whatever a cluster's revision.
const LIVE_FIELDS: [&str; 6] = ["clusterSelector", "failover", "paused", "placement", "replicas.weights", "rollout"];

/// A fingerprint of the part of a spec that belongs to a revision.
pub(crate) fn edition_of(policy: &ParsedPolicy) -> Str {
    let mut spec = policy.spec.clone();
    for field in LIVE_FIELDS {
        spec.take(field);
    }
    fingerprint::of_value(&spec)
}

/// Whether a source is part of its policy's revisions. A Helm hook is not: Helm waits for it before it writes the rest.
pub(crate) fn is_in_revisions(claim: &PolicyClaim) -> bool {
    claim.selector != AS_HOOK
}

/// A fingerprint of what is copied of a source. Its status, its managers and the hub's notes on it make no difference.
pub(crate) fn content_of<'a>(source: &'a Record, claim: &PolicyClaim) -> &'a Str {
    struct Content(Str);

    let read = |source: &Record| {
        let mut object = stored::decode(source).unwrap_or_default();
        object.set("kind", &claim.resource.form.kind);
        Content(fingerprint::of([source.uid(), &*fingerprint::of_value(&render::copied_part(&object))]))
    };
    &source.digest(read).0
}

/// One source in a revision.
#[derive(Clone, PartialEq)]
pub(crate) struct Part {
    pub uid: Str,
    /// Its [fingerprint](content_of), which also names its record.
    pub content: Str,
    /// The version in which its copies are written.
    pub api_version: Str,
    pub kind: Str,
    /// How the policy had selected it.
    pub selector: Str,
}

/// A policy and its sources at one moment, which may become a revision.
pub(crate) struct Capture {
    /// A fingerprint of it all. Revisions that have the same one put the same copies on a cluster.
    pub content: Str,
    pub sources: BTreeMap<Key, (Part, Record)>,
    policy: Arc<ParsedPolicy>,
    at: Revision,
}

impl Capture {
    pub fn new(policy: &Arc<ParsedPolicy>, at: Revision, sources: impl Iterator<Item = (Record, PolicyClaim)>) -> Self {
        let with_part = |(record, claim): (Record, PolicyClaim)| {
            let part = Part {
                uid: record.uid().into(),
                content: content_of(&record, &claim).clone(),
                api_version: claim.resource.form.api_version.as_str().into(),
                kind: claim.resource.form.kind.as_str().into(),
                selector: claim.selector,
            };
            (record.key().clone(), (part, record))
        };
        let sources: BTreeMap<_, _> = sources.filter(|(_, claim)| is_in_revisions(claim)).map(with_part).collect();
        let edition = edition_of(policy);
        let of_sources = sources.values().flat_map(|(part, _)| [&part.content, &part.api_version]);
        Self { content: fingerprint::of(of_sources.chain([&edition])), sources, policy: policy.clone(), at }
    }

    /// The records of its sources that are not stored yet.
    pub fn missing_records(&self, snapshot: &Snapshot) -> impl Iterator<Item = (Key, Payload)> {
        let sources = self.sources.values();
        let records = sources.map(|(part, record)| (source_key(&self.policy, part), record.payload().clone()));
        records.filter(|(key, _)| snapshot.get(key).is_none())
    }

    /// The record that makes it the revision with this number.
    pub fn list_record(&self, number: i64) -> (Key, Payload) {
        let source = |(key, (part, _)): (&Key, &(Part, Record))| {
            value!({
                "resource": &key.resource,
                "name": &key.name,
                "uid": &part.uid,
                "content": &part.content,
                "apiVersion": &part.api_version,
                "kind": &part.kind,
                "selector": &part.selector,
            })
        };
        let stored = value!({
            "spec": &self.policy.spec,
            "status": {"author": self.policy.author.to_value()},
            "since": self.at.0,
            "sources": self.sources.iter().map(source).collect::<Value>(),
        });
        (list_key(&self.policy, number), payload(&stored))
    }
}

/// The key of a policy's record. All of those lie together, behind the key for the empty name.
pub(super) fn key_of(namespace: &str, policy_uid: &str, name: &str) -> Key {
    Key::new(REVISIONS, namespace, &format!("{policy_uid}/{name}"))
}

pub(super) fn list_key(policy: &ParsedPolicy, number: i64) -> Key {
    key_of(&policy.key.namespace, &policy.uid, &format!("revision-{number}"))
}

pub(super) fn source_key(policy: &ParsedPolicy, part: &Part) -> Key {
    key_of(&policy.key.namespace, &policy.uid, &part.content)
}

/// A stored revision.
pub(crate) struct PolicyRevision {
    pub parts: BTreeMap<Key, Part>,
    /// The [fingerprint](edition_of) of its spec.
    pub edition: Str,
    /// The store's revision at which the policy and its sources were so.
    pub captured_at: Revision,
    /// The policy as it was, without its metadata.
    policy: ParsedPolicy,
}

impl PolicyRevision {
    pub fn find(snapshot: &Snapshot, policy: &ParsedPolicy, number: i64) -> Option<Arc<Self>> {
        let record = snapshot.get(&list_key(policy, number))?;
        Some(record.digest(|record| Arc::new(Self::read(&policy.key, &body(record)))).clone())
    }

    fn read(policy: &Key, stored: &Value) -> Self {
        let part = |source: &Value| {
            let part = Part {
                uid: source["uid"].str().into(),
                content: source["content"].str().into(),
                api_version: source["apiVersion"].str().into(),
                kind: source["kind"].str().into(),
                selector: source["selector"].str().into(),
            };
            (Key::new(source["resource"].str(), &policy.namespace, source["name"].str()), part)
        };
        let parts = stored["sources"].items().iter().map(part).collect();
        let policy = ParsedPolicy::new(policy, stored);
        let captured_at = Revision(stored["since"].int().unsigned_abs());
        Self { parts, edition: edition_of(&policy), captured_at, policy }
    }

    pub fn has(&self, source: &Key, source_uid: &str) -> bool {
        self.parts.get(source).is_some_and(|part| part.uid == source_uid)
    }

    /// A source as it was.
    pub fn source(&self, snapshot: &Snapshot, policy: &ParsedPolicy, key: &Key) -> Option<Record> {
        let stored = snapshot.get(&source_key(policy, self.parts.get(key)?))?;
        Some(Record::new(key.clone(), stored.revision(), stored.payload().clone()))
    }

    /// In whose name it is written. Whoever has replaced a spec never lends their rights to what that said before.
    fn writer<'a>(&'a self, today: &'a ParsedPolicy) -> &'a User {
        if self.edition == edition_of(today) { &today.author } else { &self.policy.author }
    }

    /// Whether a cluster that has never had it may get it. A later author cannot send it anywhere in an earlier one's name.
    pub fn may_start_on(&self, today: &ParsedPolicy, cluster: &Record) -> bool {
        self.policy.selects_cluster(cluster) || self.writer(today).name == today.author.name
    }

    /// The policy by which its copies are made: its own spec, with today's [live fields](LIVE_FIELDS).
    pub fn policy(&self, today: &ParsedPolicy) -> Arc<ParsedPolicy> {
        let mut spec = self.policy.spec.clone();
        for field in LIVE_FIELDS {
            spec.copy_from(&today.spec, field);
        }
        let object = value!({
            "metadata": {"uid": &today.uid, "generation": today.generation},
            "spec": spec,
            "status": {"author": self.writer(today).to_value()},
        });
        Arc::new(ParsedPolicy::new(&today.key, &object))
    }
}
