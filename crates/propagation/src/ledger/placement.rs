//! How far the copies of one source are.

use std::collections::BTreeMap;

use roadstead_kinds::settled::Standing;
use roadstead_model::{Map, Str, Value, value};
use roadstead_store::{Key, Record, Snapshot, Txn};

use super::{body, payload};
use crate::hub::{HubView, PolicyClaim};

/// The name in the store of the records that say how far each source's copies are.
pub(crate) const PLACEMENTS: &str = "roadstead:placements";

/// Where the placement of the source under `key` is kept.
pub(crate) fn placement_key(key: &Key) -> Key {
    Key::new(PLACEMENTS, &key.namespace, &format!("{}:{}", key.resource, key.name))
}

/// The replicas of a divided source, by the name of the cluster.
pub(crate) type Shares = BTreeMap<Str, i64>;

/// How far a source's copies are. A wait on any replica reads it, also for kinds that have no status.
#[derive(Clone, PartialEq)]
pub(crate) struct Placement {
    /// The [inputs](HubView::inputs) that this is about.
    pub inputs: Str,
    pub standing: Standing,
    pub shares: Shares,
}

impl Placement {
    pub fn find<'a>(snapshot: &'a Snapshot, source: &Key) -> Option<&'a Self> {
        snapshot.find(PLACEMENTS, &source.namespace, &placement_key(source).name).map(Self::of)
    }

    fn of(record: &Record) -> &Self {
        record.digest(|record| Self::read(&body(record)))
    }

    /// The key of the source that the placement under `key` is for.
    pub fn source(key: &Key) -> Key {
        let (resource, name) = key.name.split_once(':').unwrap_or_default();
        Key::new(resource, &key.namespace, name)
    }

    /// How far the copies of this very state of a source are.
    pub fn standing(hub: &HubView, source: &Record, claim: &PolicyClaim) -> Standing {
        let current = Self::find(&hub.snapshot, source.key()).filter(|it| it.inputs == hub.inputs(source, claim));
        current
            .map_or_else(|| Standing::Pending("it has not reached every cluster yet".into()), |it| it.standing.clone())
    }

    fn read(stored: &Value) -> Self {
        let reason = stored["reason"].str().into();
        let message = stored["message"].str().into();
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
        txn.put(placement_key(source), payload(&stored));
    }

    /// Makes a source's placement describe no state of it, not even an earlier one that it returns to.
    pub fn stage_void(source: &Key, txn: &mut Txn) {
        txn.amend(placement_key(source), |record| {
            let mut stored = body(record);
            stored.take("inputs");
            Some(payload(&stored))
        });
    }

    /// Whether the placement in a record has been [made void](Self::stage_void).
    pub fn is_void(record: &Record) -> bool {
        Self::of(record).inputs.is_empty()
    }
}
