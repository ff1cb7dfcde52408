//! What Settle, Drain, Restart and Rollback read of a cluster. That is all they know of it, so they decide the same for
//! the server's own cluster and for a member of any make.

use std::sync::Arc;

use roadstead_access::authz::Attributes;
use roadstead_api::{Resource, Result};
use roadstead_control::World;
use roadstead_control::pods::PODS;
use roadstead_kinds::settled::{Goal, Standing};
use roadstead_model::time::Timestamp;
use roadstead_model::{User, Value};
use roadstead_store::{Key, Scope};

use super::drain::BUDGETS;
use crate::{requests, wait};

/// One moment of the cluster that an operation's target is in.
pub(crate) trait ClusterView {
    /// The time by the clock that stamps this cluster's objects.
    fn now(&self) -> Timestamp;

    /// Succeeds if the user may do this here.
    fn require(&self, user: &User, asked: &Attributes<'_>) -> Result<()>;

    /// A target's resource, by its name in the store.
    fn resource(&self, stored_as: &str) -> Option<Arc<Resource>>;

    /// The object that has a target's name now.
    fn target(&self, key: &Key) -> Option<Value>;

    /// How far a target is from a goal.
    fn standing(&self, key: &Key, target: &Value, goal: &Goal) -> Standing;

    /// How many objects name this owner.
    fn count_dependents(&self, uid: &str) -> usize;

    /// Whether this is a hub that has yet to remove the copies of the source with this uid.
    fn is_removing_copies(&self, _uid: &str) -> bool {
        false
    }

    /// A workload's [revisions](requests::revisions).
    fn revisions(&self, workload: &Value) -> Vec<Value>;

    fn pods_on(&self, node: &str) -> Vec<Value>;

    fn has_daemon_set(&self, namespace: &str, name: &str) -> bool;

    /// Whether a namespace exists, and is not being deleted.
    fn takes_new_objects(&self, namespace: &str) -> bool;

    /// The PodDisruptionBudgets of a namespace.
    fn budgets(&self, namespace: &str) -> Vec<Value>;
}

impl ClusterView for World {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn require(&self, user: &User, asked: &Attributes<'_>) -> Result<()> {
        self.authorize(user, asked)
    }

    fn resource(&self, stored_as: &str) -> Option<Arc<Resource>> {
        self.catalog.stored_as(stored_as).cloned()
    }

    fn target(&self, key: &Key) -> Option<Value> {
        self.get(key)
    }

    fn standing(&self, key: &Key, target: &Value, goal: &Goal) -> Standing {
        let shape = self.catalog.stored_as(&key.resource).map(|resource| &resource.form.shape);
        let own = goal.standing(target, shape);
        match self.snapshot.get(key) {
            Some(record) => wait::standing(self.api(), &self.snapshot, &record, goal, own),
            None => own,
        }
    }

    fn count_dependents(&self, uid: &str) -> usize {
        self.snapshot.dependents(uid).count()
    }

    /// The order to remove them names the source as its owner, and is the only dependent that is no object.
    fn is_removing_copies(&self, uid: &str) -> bool {
        self.snapshot.dependents(uid).any(|dependent| dependent.key().resource.contains(':'))
    }

    fn revisions(&self, workload: &Value) -> Vec<Value> {
        requests::revisions(&self.snapshot, workload)
    }

    fn pods_on(&self, node: &str) -> Vec<Value> {
        let on_node = Scope::resource(PODS).with_field("spec.nodeName", node);
        self.snapshot.scan(&on_node, None).map(|record| self.read(&record)).collect()
    }

    fn has_daemon_set(&self, namespace: &str, name: &str) -> bool {
        self.snapshot.find("daemonsets.apps", namespace, name).is_some()
    }

    fn takes_new_objects(&self, namespace: &str) -> bool {
        self.is_open(namespace)
    }

    fn budgets(&self, namespace: &str) -> Vec<Value> {
        self.within(BUDGETS, namespace).map(|record| self.read(&record)).collect()
    }
}
