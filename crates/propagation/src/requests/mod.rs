//! Propagation's part in the hub's own requests. It runs on whichever replica is asked.

mod deletion;
mod edit;
mod freshness;
pub(crate) mod questions;
mod rollout;
pub(crate) mod standing;

use roadstead_api::admission::Request;
use roadstead_api::{Attempt, Change, Pending, Result, WriteHook};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::{CLUSTER_PROPAGATIONS, PROPAGATIONS};
use roadstead_model::Value;
use roadstead_store::{Key, Record, Revision, Txn};

pub(crate) struct PropagationHook;

impl WriteHook for PropagationHook {
    fn after_admission(&self, request: &Request<'_>, object: &mut Value, txn: &mut Txn) -> Result<()> {
        if !["", "scale"].contains(&request.target.subresource_name()) {
            return Ok(());
        }
        let key = Key::new(&request.target.resource.stored_as, object.namespace(), object.name());
        let is_create = request.old.is_none() && request.call.in_place_of.is_none();
        // A create of an object that exists is about to be refused, and its reply is to carry no warning.
        if is_create && request.snapshot.get(&key).is_some() {
            return Ok(());
        }
        if [PROPAGATIONS, CLUSTER_PROPAGATIONS].contains(&key.resource.as_str()) {
            rollout::check(request, &key, object)?;
        }
        edit::stage(*request, &key, object, txn);
        Ok(())
    }

    fn before_commit(&self, attempt: &Attempt<'_>, change: &Change<'_>, txn: &mut Txn) -> Result<()> {
        if let (Some(record), Some(step)) = (change.old, change.deletion) {
            deletion::stage(*attempt, record, step, txn);
        }
        Ok(())
    }

    fn after_commit<'a>(
        &'a self,
        attempt: &'a Attempt<'a>,
        change: &Change<'_>,
        revision: Revision,
    ) -> Pending<'a, ()> {
        let steers = [PROPAGATIONS, CLUSTER_PROPAGATIONS, CLUSTERS].contains(&change.key.resource.as_str());
        let written = change.new.filter(|_| steers).map(|new| Record::new(change.key.clone(), revision, new.clone()));
        let policies = written.map(|new| freshness::concerned(attempt.api, change.old, &new)).unwrap_or_default();
        let governed = rollout::concerned(attempt, change);
        if policies.is_empty() && governed.is_empty() {
            return None;
        }
        Some(Box::pin(async move {
            tokio::join!(freshness::wait(attempt.api.clone(), policies), rollout::wait(attempt.api.clone(), governed));
        }))
    }
}
