//! *Joint* commits, which give several objects of one resource the same revision.
//!
//! A client resumes a watch from the version of the last event that it has seen, and may have been cut off between two
//! events of that version. So a watch from a joint commit begins with that commit's events again. A list must then not
//! have such a version, or the watch after it would repeat what the list has shown: an empty commit follows, and the
//! list has that one's.
//!
//! The last joint commit of each resource is stored, so that all this holds on every replica and after a restart.

use std::collections::BTreeMap;
use std::time::Duration;

use roadstead_store::{Envelope, Expect, Key, Record, Revision, Snapshot, Txn};

use super::Api;

/// The bookkeeping resource with a record for each resource, which each of its joint commits rewrites.
const JOINT_COMMITS: &str = "roadstead:joint-commits";

/// The name of the record there that the empty commits rewrite. No resource has it.
const STEP: &str = ":step";

/// How long a request waits for an empty commit. Without one, a watch only repeats some events.
const PATIENCE: Duration = Duration::from_secs(1);

/// Notes in a transaction of which resources it writes several objects, and tells whether there are any.
pub(super) fn mark(api: &Api, txn: &mut Txn) -> bool {
    // A full etcd takes only transactions that put nothing, and deletions must go on.
    if api.store().etcd_status().is_some_and(|etcd| etcd.lacks_space) {
        return false;
    }
    let mut counts = BTreeMap::<_, usize>::new();
    for key in txn.written_keys().filter(|key| !key.resource.contains(':')) {
        *counts.entry(key.resource.clone()).or_default() += 1;
    }
    counts.retain(|_, count| *count > 1);
    for resource in counts.keys() {
        txn.put(Key::new(JOINT_COMMITS, "", resource), Envelope::default().encode());
    }
    !counts.is_empty()
}

/// Whether a revision may have changed several objects of a resource. Nothing is known of one that is yet to come.
pub(crate) fn may_be_joint(snapshot: &Snapshot, resource: &str, revision: Revision) -> bool {
    revision > snapshot.revision() || last(snapshot, resource) >= Some(revision)
}

fn last(snapshot: &Snapshot, name: &str) -> Option<Revision> {
    snapshot.find(JOINT_COMMITS, "", name).map(Record::revision)
}

/// Has an empty commit follow a joint one, unless one does already. Returns its revision.
pub(super) async fn step_past(api: &Api, joint: Revision) -> Option<Revision> {
    let (store, key) = (api.store(), Key::new(JOINT_COMMITS, "", STEP));
    let earlier = last(&store.snapshot(), STEP);
    if earlier <= Some(joint) {
        let mut txn = Txn::new();
        txn.require(key.clone(), earlier.map_or(Expect::Absent, Expect::At)).put(key, Envelope::default().encode());
        // A conflict means that another request has made the step.
        tokio::time::timeout(PATIENCE, store.commit(txn)).await.ok();
    }
    last(&store.snapshot(), STEP).filter(|step| *step > joint)
}

impl Api {
    /// This snapshot, or if its revision is a joint commit of the resource, a later one of that resource alone.
    pub(crate) async fn past_joint_commit(&self, resource: &str, snapshot: Snapshot) -> Snapshot {
        if last(&snapshot, resource) != Some(snapshot.revision()) || self.is_staging() {
            return snapshot;
        }
        let step = Box::pin(step_past(self, snapshot.revision())).await;
        step.and_then(|step| self.store().snapshot_of(resource, step).ok()).unwrap_or(snapshot)
    }
}
