//! The records that write hooks would have stored beside objects which were copied in without them.

use roadstead_api::{Api, Call, Target};
use roadstead_model::{Value, schema};
use roadstead_store::{Key, Payload, Snapshot, Txn};

use crate::{event_expiry, services};

/// The records that a copy of another cluster lacks: node ports, IPAddresses, the range of its Services, and the write
/// times of its Events.
pub fn implied_records(api: &Api, snapshot: &Snapshot) -> Vec<(Key, Payload)> {
    let mut records = services::implied_records(api, snapshot);
    records.extend(event_expiry::write_times(snapshot, api.now()));
    records.retain(|(key, _)| snapshot.get(key).is_none());
    records
}

/// The record of a cluster-scoped object of the server's own, with its status. `None` if it is not valid.
pub(crate) fn record_of(api: &Api, snapshot: &Snapshot, resource: &str, object: Value) -> Option<(Key, Payload)> {
    let (target, status) = (Target::new(api.builtin(resource), "", object.name()), object["status"].clone());
    let mut object = api.prepare_unadmitted(&Call::by_server(), &target, snapshot, object, &mut Txn::new()).ok()?;
    object.set("status", status);
    schema::canonicalize(&target.form().shape, &mut object);
    Some((target.key(), target.form().encode(&object)))
}
