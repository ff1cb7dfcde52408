//! The hub's own records about copies. They are bookkeeping in the store, and no objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use roadstead_api::copies::{PLACEMENTS, placement_key};
use roadstead_kinds::settled::Standing;
use roadstead_model::{Map, Str, User, Value, json, value};
use roadstead_store::{Envelope, Key, Record, Snapshot, Txn};

use crate::hub::{Claim, Hub};
use crate::kind::{Kind, NAMESPACES};

pub(crate) const REMOVALS: &str = "roadstead:removals";

/// The replicas of a divided source, by the name of the cluster.
pub(crate) type Shares = BTreeMap<Str, i64>;

/// How far a source's copies are. A wait on any replica reads it, also for kinds that have no status.
#[derive(Clone, PartialEq)]
pub(crate) struct Placement {
    /// The [inputs](Hub::inputs) that this is about.
    pub inputs: Str,
    pub standing: Standing,
    pub shares: Shares,
}

impl Placement {
    pub fn find<'a>(snapshot: &'a Snapshot, source: &Key) -> Option<&'a Self> {
        let record = snapshot.find(PLACEMENTS, &source.namespace, &placement_key(source).name)?;
        Some(record.digest(|record| Self::read(&json::parse_stored(record.body()).unwrap_or_default())))
    }

    /// The key of the source that the placement under `key` is for.
    pub fn source(key: &Key) -> Key {
        let (resource, name) = key.name.split_once(':').unwrap_or_default();
        Key::new(resource, &key.namespace, name)
    }

    /// How far the copies of this very state of a source are.
    pub fn standing(hub: &Hub, source: &Record, claim: &Claim) -> Standing {
        let current = Self::find(&hub.snapshot, source.key()).filter(|it| it.inputs == hub.inputs(source, claim));
        current
            .map_or_else(|| Standing::Pending("it has not reached every cluster yet".into()), |it| it.standing.clone())
    }

    fn read(stored: &Value) -> Self {
        let (reason, message) = (stored["reason"].str().into(), stored["message"].str().into());
        let standing = match stored["standing"].str() {
            "Settled" => Standing::Settled,
            "Failed" => Standing::Failed { reason, message },
            _ => Standing::Pending(message),
        };
        let shares = stored["shares"].entries().iter().map(|(cluster, share)| (cluster.into(), share.int())).collect();
        Self { inputs: stored["inputs"].str().into(), standing, shares }
    }

    pub fn stage(&self, source: &Key, txn: &mut Txn) {
        let mut stored = match &self.standing {
            Standing::Settled => value!({"standing": "Settled"}),
            Standing::Pending(message) => value!({"standing": "Pending", "message": message}),
            Standing::Failed { reason, message } => {
                value!({"standing": "Failed", "reason": reason, "message": message})
            }
        };
        stored.set("inputs", &self.inputs);
        stored.set("shares", self.shares.iter().map(|(cluster, share)| (cluster.clone(), *share)).collect::<Map>());
        txn.put(placement_key(source), Envelope { body: &json::to_vec(&stored), ..Envelope::default() }.encode());
    }
}

/// The order to remove a deleted source's copies.
///
/// It is stored by the transaction that removes the source, so it holds whatever happens next: the policy's deletion, a
/// crash, or a member's long absence. It names the source as its owner, so an Operation that follows the deletion waits
/// for it.
pub(crate) struct Removal {
    pub source: Key,
    pub source_uid: Str,
    pub kind: Arc<Kind>,
    pub policy_uid: Str,
    pub author: Arc<User>,
    /// The uids of the Clusters that were to have a copy.
    pub clusters: Vec<Str>,
}

impl Removal {
    /// What the removal of an object calls for, if it is a source.
    pub fn after(hub: &Hub, object: &Record) -> Option<Self> {
        let Claim { policy, resource } = hub.claim(object).filter(|_| object.key().resource != NAMESPACES)?;
        let clusters: Vec<_> = hub.clusters(&policy).iter().map(|cluster| cluster.uid().into()).collect();
        (!clusters.is_empty()).then(|| Self {
            source: object.key().clone(),
            source_uid: object.uid().into(),
            kind: Arc::new(Kind::of(&resource)),
            policy_uid: policy.uid.clone(),
            author: policy.author.clone(),
            clusters,
        })
    }

    pub fn find(snapshot: &Snapshot, source: &Key, source_uid: &str) -> Option<Arc<Self>> {
        Some(Self::of(snapshot.find(REMOVALS, &source.namespace, source_uid)?)).filter(|it| it.source == *source)
    }

    pub fn of(record: &Record) -> Arc<Self> {
        let read = |record: &Record| {
            let stored = json::parse_stored(record.body()).unwrap_or_default();
            let kind = Kind::from_value(&stored["kind"]);
            Arc::new(Self {
                source: Key::new(&kind.stored_as, &record.key().namespace, stored["name"].str()),
                source_uid: record.key().name.clone(),
                kind: Arc::new(kind),
                policy_uid: stored["policy"].str().into(),
                author: Arc::new(User::from_value(&stored["author"])),
                clusters: stored["clusters"].strs().map(Str::from).collect(),
            })
        };
        record.digest(read).clone()
    }

    pub fn key(&self) -> Key {
        Key::new(REMOVALS, &self.source.namespace, &self.source_uid)
    }

    pub fn stage(&self, txn: &mut Txn) {
        let body = json::to_vec(&value!({
            "name": &self.source.name,
            "kind": self.kind.to_value(),
            "policy": &self.policy_uid,
            "author": self.author.to_value(),
            "clusters": Value::from_iter(&self.clusters),
        }));
        txn.put(self.key(), Envelope { owners: &[&self.source_uid], body: &body, ..Envelope::default() }.encode());
    }
}
