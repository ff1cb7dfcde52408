//! DELETE with `ignoreStoreReadErrorWithClusterBreakingPotential`: removes a record that cannot be read.
//!
//! Nothing can be known about such an object, so its finalizers, admission and the features' hooks have no say.

use roadstead_model::{Fault, FaultReason, Features, GroupKind, Release, Status, value};
use roadstead_store::{Expect, Priority, Txn, stored};

use crate::{Answer, Api, Call, Result, Target, UnsafeDelete};

const VERB: &str = "unsafe-delete-ignore-read-errors";

impl Api {
    /// Removes an object that cannot be read. The caller needs a verb of its own for that, besides `delete`.
    pub async fn delete_unreadable(&self, call: &Call, target: &Target) -> Result<Answer> {
        target.require_objects()?;
        call.annotate("apiserver.k8s.io/unsafe-delete-ignore-read-error", "");
        if !self.allows(&call.user, &target.attributes(VERB)) {
            let why = format_args!("not permitted to do {VERB:?}, reason: ");
            return Err(Status::forbidden(&target.resource.name, &target.name, why));
        }

        loop {
            let snapshot = self.latest().await?;
            let found = target.find(&snapshot);
            // Only the record counts. An object whose conversion webhook is down is not damaged.
            let Some(record) = found.filter(|record| stored::decode(record).is_err()) else {
                return Err(refusal(target, found.is_some(), self.features()));
            };
            if call.dry_run {
                break;
            }

            let mut txn = Txn::new();
            txn.require(record.key().clone(), Expect::At(record.revision()));
            txn.delete(record.key().clone());
            txn.set_priority(Priority::Deletion);
            if self.commit(txn).await?.is_some() {
                tracing::warn!(key = ?record.key().to_string(), user = ?call.user.name, "an unreadable record is deleted");
                break;
            }
        }
        Ok(Answer::success(200, value!({"details": {"name": &target.name, "kind": &target.form().kind}})))
    }
}

/// The answer about an object that can be read, or does not exist.
fn refusal(target: &Target, exists: bool, features: Features) -> Status {
    let resource = &target.resource.name;
    if !features.since(Release::V1_37) {
        let why = "is exclusively used to delete corrupt object(s), try again by removing this option";
        let fault = Fault::new(FaultReason::Invalid, UnsafeDelete::OPTION, why).showing(&true.into());
        return Status::invalid(&GroupKind::new(&resource.group, &resource.resource), &target.name, &[fault]);
    }
    if !exists {
        return target.absence();
    }
    Status::conflict(
        resource,
        &target.name,
        "unsafe deletion is not allowed because the object is decodable from storage",
    )
}
