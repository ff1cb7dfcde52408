//! What the hub has written to one member for one source.

use std::sync::Arc;

use roadstead_fleet::Member;
use roadstead_model::time::{SignedDuration, Timestamp};
use roadstead_model::{GroupVersion, Str, Value, json, value};
use roadstead_store::{Envelope, Expect, Key, Record, Revision, Scope, Snapshot, Txn};

use super::body;
use crate::copy::ObservedCopy;
use crate::fingerprint;
use crate::kind::{self, RemoteKind};
use crate::timeline::Signature;

pub(crate) const COPIES: &str = "roadstead:copies";

/// The labels by which entries are found.
const MEMBER: &str = "member";
const POLICY: &str = "policy";

/// How far a member's clock may be behind the hub's before a copy seems older than its source.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// The ledger's record of one source on one member.
#[derive(Clone, PartialEq)]
pub(crate) struct Entry {
    pub source: Key,
    pub source_uid: Str,
    /// The version in which it was written.
    pub api_version: Str,
    pub kind: Str,
    /// The [id](Member::id) of the member.
    pub member: Str,
    /// The name and the uid of the Cluster through which it was written.
    pub cluster: Str,
    pub cluster_uid: Str,
    pub policy_uid: Str,
    /// The label selector by which the policy has selected the source.
    pub selector: Str,
    /// The uid of the object on the member.
    pub uid: Str,
    pub origin: Origin,
    pub state: EntryState,
    pub arrival: Arrival,
    /// The revision at which the source was placed on this member. A copy can replace only those that came before it.
    pub since: Revision,
    /// Whether it is work that ends, such as a Job, which must not be started again by making its copy anew.
    pub runs_once: bool,
    /// Its generation and status when it ended, or null.
    pub ending: Value,
    /// The revision of the record that this was read from, which a write requires to be unchanged.
    pub revision: Option<Revision>,
}

/// How the object on the member came to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// The hub created it.
    Created,
    /// It was there, and the hub took it over. Only the deletion of its source removes it.
    Adopted,
    /// It had marks that nothing vouches for. It is kept in step, and never removed.
    Found,
    /// It is the member's own, and no copy. Marks that appear on it later change nothing.
    Own,
}

/// How a copy came to its policy, which decides whether a rollback may take it away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Arrival {
    /// The policy put it there.
    Made,
    /// It was there before the policy kept it.
    Inherited,
    /// It was put there for an old revision, after its source had been deleted. This is the order to remove it once its
    /// cluster has left that revision.
    Revived,
}

/// Whether a copy's policy still selects it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EntryState {
    /// Nothing has been decided against it.
    Current,
    /// Its policy no longer selects it. This is the order to remove it once the copies that replace it are ready.
    Dropped {
        /// Whether it may go even if the policy is then left with no copy.
        is_approved: bool,
    },
    /// Its policy no longer selects it, and has left it on the member.
    Left,
}

const ORIGINS: [(Origin, &str); 4] =
    [(Origin::Created, "Created"), (Origin::Adopted, "Adopted"), (Origin::Found, "Found"), (Origin::Own, "Own")];

const ARRIVALS: [(Arrival, &str); 2] = [(Arrival::Inherited, "Inherited"), (Arrival::Revived, "Revived")];

const STATES: [(EntryState, &str); 4] = [
    (EntryState::Current, "Current"),
    (EntryState::Dropped { is_approved: false }, "Dropped"),
    (EntryState::Dropped { is_approved: true }, "Approved"),
    (EntryState::Left, "Left"),
];

fn name_in<T: PartialEq>(names: &[(T, &'static str)], wanted: T) -> Option<&'static str> {
    names.iter().find(|(it, _)| *it == wanted).map(|(_, name)| *name)
}

fn named<T: Clone>(names: &[(T, &str)], stored: &Value) -> Option<T> {
    names.iter().find(|(_, name)| stored == *name).map(|(it, _)| it.clone())
}

impl Origin {
    /// The origin of a marked object that the ledger lacks, as after an upgrade, a restore, or a crash right after its
    /// creation. Anybody who can patch an object can mark it, so marks alone make it no more than adopted.
    pub fn of_marked(copy: &ObservedCopy, source_uid: &str, source_created: Option<Timestamp>, adopts: bool) -> Self {
        let predates_source =
            copy.created.zip(source_created).is_some_and(|(copy, source)| source.duration_since(copy) > CLOCK_SKEW);
        let is_of_source = copy.marks.source_uid == source_uid;
        let fits_source = is_of_source && !predates_source;
        match copy.signature {
            // It was made for a later source of this name, which the hub has lost by going back in time.
            Signature::Valid(ref written)
                if !is_of_source && source_created.is_some_and(|it| it.as_second() < written.time.as_second()) =>
            {
                Self::Found
            }
            _ if adopts => Self::Adopted,
            Signature::Valid(_) if fits_source => Self::Created,
            Signature::Valid(_) => Self::Adopted,
            Signature::Absent if fits_source && copy.is_applied => Self::Created,
            _ if fits_source => Self::Adopted,
            _ => Self::Found,
        }
    }

    /// Whether a copy of this origin is removed when its source is deleted.
    pub fn goes_with_source(self) -> bool {
        matches!(self, Self::Created | Self::Adopted)
    }
}

/// The prefix of the names of one source's entries. No object's name has a slash, so they lie together.
fn prefix(source: &Key) -> String {
    format!("{}/{}/", source.resource, source.name)
}

fn key_of(source: &Key, member: &str) -> Key {
    Key::new(COPIES, &source.namespace, &(prefix(source) + &fingerprint::of([member])))
}

impl Entry {
    /// The entry for a copy that the hub is about to create, and that has no uid yet.
    pub fn new(source: &Key, source_uid: &str, kind: &RemoteKind, member: &Member, policy_uid: &str) -> Self {
        Self {
            source: source.clone(),
            source_uid: source_uid.into(),
            api_version: kind.api_version.clone(),
            kind: kind.api_resource.kind.clone(),
            member: member.id().into(),
            cluster: member.name().into(),
            cluster_uid: member.uid().into(),
            policy_uid: policy_uid.into(),
            selector: Str::default(),
            uid: Str::default(),
            origin: Origin::Created,
            state: EntryState::Current,
            arrival: Arrival::Made,
            since: Revision::default(),
            runs_once: false,
            ending: Value::Null,
            revision: None,
        }
    }

    pub fn find(snapshot: &Snapshot, source: &Key, member: &str) -> Option<Arc<Self>> {
        snapshot.get(&key_of(source, member)).map(|record| Self::of(&record))
    }

    pub fn all(snapshot: &Snapshot) -> impl Iterator<Item = Arc<Self>> + use<> {
        Self::within(snapshot, &Scope::resource(COPIES))
    }

    pub fn of_member(snapshot: &Snapshot, member: &str) -> impl Iterator<Item = Arc<Self>> + use<> {
        Self::within(snapshot, &Scope::resource(COPIES).with_label(MEMBER, member))
    }

    /// The entries of a policy. Entries of the same source are adjacent.
    pub fn of_policy(snapshot: &Snapshot, policy_uid: &str) -> impl Iterator<Item = Arc<Self>> + use<> {
        Self::within(snapshot, &Scope::resource(COPIES).with_label(POLICY, policy_uid))
    }

    pub fn of_source(snapshot: &Snapshot, source: &Key) -> impl Iterator<Item = Arc<Self>> + use<> {
        let start = Key::new(COPIES, &source.namespace, &prefix(source));
        let records = snapshot.scan(&Scope::resource(COPIES).in_namespace(&source.namespace), Some(&start));
        records.take_while(move |record| record.key().name.starts_with(&*start.name)).map(|record| Self::of(&record))
    }

    fn within(snapshot: &Snapshot, scope: &Scope) -> impl Iterator<Item = Arc<Self>> + use<> {
        snapshot.scan(scope, None).map(|record| Self::of(&record))
    }

    pub fn of(record: &Record) -> Arc<Self> {
        record.digest(|record| Arc::new(Self::read(record))).clone()
    }

    fn read(record: &Record) -> Self {
        let mut stored = body(record);
        let ending = stored.take("ending");
        let text = |field: &str| Str::from(stored[field].str());
        let mut place = record.key().name.split('/');
        let resource = place.next().unwrap_or_default();
        let name = place.next().unwrap_or_default();
        Self {
            source: Key::new(resource, &record.key().namespace, name),
            source_uid: text("sourceUID"),
            api_version: text("apiVersion"),
            kind: text("kind"),
            member: record.label(MEMBER).unwrap_or_default().into(),
            cluster: text("cluster"),
            cluster_uid: text("clusterUID"),
            policy_uid: record.label(POLICY).unwrap_or_default().into(),
            selector: text("selector"),
            uid: text("uid"),
            origin: named(&ORIGINS, &stored["origin"]).unwrap_or(Origin::Found),
            state: named(&STATES, &stored["state"]).unwrap_or(EntryState::Left),
            arrival: named(&ARRIVALS, &stored["arrival"]).unwrap_or(Arrival::Made),
            since: Revision(stored["since"].int().unsigned_abs()),
            runs_once: stored["runsOnce"].is_true(),
            ending,
            revision: Some(record.revision()),
        }
    }

    pub fn key(&self) -> Key {
        key_of(&self.source, &self.member)
    }

    /// Writes it, on condition that its record has not changed since it was read.
    pub fn stage(&self, txn: &mut Txn) {
        let body = json::to_vec(&value!({
            "sourceUID": &self.source_uid,
            "apiVersion": &self.api_version,
            "kind": &self.kind,
            "cluster": &self.cluster,
            "clusterUID": &self.cluster_uid,
            "selector": Some(&self.selector).filter(|it| !it.is_empty()),
            "uid": &self.uid,
            "origin": name_in(&ORIGINS, self.origin),
            "state": name_in(&STATES, self.state),
            "arrival": name_in(&ARRIVALS, self.arrival),
            "since": self.since.0,
            "runsOnce": self.runs_once.then_some(true),
            "ending": &self.ending,
        }));
        let labels = [(MEMBER, self.member.as_str()), (POLICY, self.policy_uid.as_str())];
        txn.require(self.key(), self.revision.map_or(Expect::Absent, Expect::At));
        txn.put(self.key(), Envelope { labels: &labels, body: &body, ..Envelope::default() }.encode());
    }

    /// Deletes it, on condition that its record has not changed since it was read.
    pub fn stage_deletion(&self, txn: &mut Txn) {
        txn.require(self.key(), self.revision.map_or(Expect::Absent, Expect::At)).delete(self.key());
    }

    /// The resource as it was written.
    pub fn resource(&self) -> RemoteKind {
        let version = GroupVersion::parse(&self.api_version).unwrap_or_default();
        let plural = self.source.resource.split('.').next().unwrap_or_default();
        RemoteKind::named(version, &self.kind, plural, !self.source.namespace.is_empty())
    }

    /// Whether it is about an object that the hub writes.
    pub fn is_copy(&self) -> bool {
        self.origin != Origin::Own
    }

    /// Whether it only remembers work that has ended and whose copy the hub has removed, lest that run again.
    pub fn is_memory(&self) -> bool {
        (self.origin, self.state) == (Origin::Created, EntryState::Left) && self.ending.is_set()
    }

    /// Whether the copy is left on the member when its policy no longer selects it: the hub could not make it again.
    pub fn outlasts_selection(&self) -> bool {
        self.origin != Origin::Created || kind::holds_data(&self.source.resource)
    }
}
