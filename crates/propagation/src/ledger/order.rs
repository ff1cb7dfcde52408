//! The order to remove a deleted source's copies.

use std::sync::Arc;

use roadstead_api::DeletionPropagation;
use roadstead_model::{Str, User, Value, json, value};
use roadstead_store::{Envelope, Key, Record, Scope, Snapshot, Txn};

use super::{body, payload};
use crate::kind::RemoteKind;

pub(crate) const REMOVALS: &str = "roadstead:removals";

/// One record, named by a policy's uid, makes all that policy's orders void. They may be too many for one transaction.
pub(crate) const CANCELLATIONS: &str = "roadstead:cancellations";

/// An order to remove the copies of one source. It is stored by the transaction that deletes the source, so it holds
/// whatever happens next: the policy's deletion, a crash, or a member's long absence.
#[derive(Clone)]
pub(crate) struct Order {
    pub source: Key,
    pub source_uid: Str,
    pub kind: Arc<RemoteKind>,
    pub policy_uid: Str,
    pub author: Arc<User>,
    /// The uids of the Clusters that have yet to be rid of their copy.
    pub clusters: Vec<Str>,
    /// What becomes of the copies' dependents.
    pub propagation: DeletionPropagation,
    /// Whether the source is gone. Until then finalizers hold it, and its copies stay too. From then on the order names
    /// the source as its owner, so that an Operation that follows the deletion waits for it.
    pub is_due: bool,
}

/// A `propagationPolicy` as `DeleteOptions` spell it.
pub(crate) fn policy_name(propagation: DeletionPropagation) -> &'static str {
    match propagation {
        DeletionPropagation::Background => "Background",
        DeletionPropagation::Foreground => "Foreground",
        DeletionPropagation::Orphan => "Orphan",
    }
}

impl Order {
    pub fn find(snapshot: &Snapshot, source: &Key, source_uid: &str) -> Option<Arc<Self>> {
        let order = Self::of(snapshot.find(REMOVALS, &source.namespace, source_uid)?);
        (order.source == *source && !order.is_cancelled(snapshot)).then_some(order)
    }

    fn is_cancelled(&self, snapshot: &Snapshot) -> bool {
        snapshot.find(CANCELLATIONS, &self.source.namespace, &self.policy_uid).is_some()
    }

    pub fn stage_cancellation(namespace: &str, policy_uid: &str, txn: &mut Txn) {
        txn.put(Key::new(CANCELLATIONS, namespace, policy_uid), payload(&Value::object()));
    }

    /// The keys of the cancelled orders and then those of their cancellations, in which order they may be deleted.
    pub fn cancelled(snapshot: &Snapshot) -> Vec<Key> {
        let all = |resource| snapshot.scan(&Scope::resource(resource), None);
        let orders = all(REMOVALS).filter(|order| Self::of(order).is_cancelled(snapshot));
        orders.chain(all(CANCELLATIONS)).map(|record| record.key().clone()).collect()
    }

    pub fn of(record: &Record) -> Arc<Self> {
        record.digest(|record| Arc::new(Self::read(record))).clone()
    }

    fn read(record: &Record) -> Self {
        let stored = body(record);
        let kind = RemoteKind::from_value(&stored["kind"]);
        let mut others = [DeletionPropagation::Foreground, DeletionPropagation::Orphan].into_iter();
        Self {
            source: Key::new(&kind.stored_as, &record.key().namespace, stored["name"].str()),
            source_uid: record.key().name.clone(),
            kind: Arc::new(kind),
            policy_uid: stored["policy"].str().into(),
            author: Arc::new(User::from_value(&stored["author"])),
            clusters: stored["clusters"].strs().map(Str::from).collect(),
            propagation: others
                .find(|it| stored["propagationPolicy"] == policy_name(*it))
                .unwrap_or(DeletionPropagation::Background),
            is_due: record.owners().next().is_some(),
        }
    }

    pub fn key(&self) -> Key {
        Key::new(REMOVALS, &self.source.namespace, &self.source_uid)
    }

    pub fn covers(&self, cluster_uid: &str) -> bool {
        self.clusters.iter().any(|uid| uid == cluster_uid)
    }

    pub fn stage(&self, txn: &mut Txn) {
        let body = json::to_vec(&value!({
            "name": &self.source.name,
            "kind": self.kind.to_value(),
            "policy": &self.policy_uid,
            "author": self.author.to_value(),
            "clusters": Value::from_iter(&self.clusters),
            "propagationPolicy": policy_name(self.propagation),
        }));
        let owners: &[&str] = if self.is_due { &[&self.source_uid] } else { &[] };
        txn.put(self.key(), Envelope { owners, body: &body, ..Envelope::default() }.encode());
    }
}
