//! The claims that an earlier state of an object had, and that controllers have deleted since.

use roadstead_api::Result;
use roadstead_kinds::apps::scaling::{self, STATEFUL_SETS};
use roadstead_model::{Status, Value};
use roadstead_store::{Record, Revision, Scope, Snapshot, stored};

use crate::{CLAIMS, PODS, content};

pub(super) struct WantedClaims<'a> {
    state: &'a Record,
    /// When the object's deletion began, if the undo creates it again. The claims that it owned went with it.
    deleted_at: Option<Revision>,
    /// The state, if it is that of a StatefulSet with claims. Those may have gone with pods that were scaled away.
    stateful_set: Option<Value>,
}

impl<'a> WantedClaims<'a> {
    /// `None` if no claim can have gone.
    pub fn of(state: &'a Record, deleted_at: Option<Revision>) -> Result<Option<Self>> {
        let stateful_set = (state.key().resource == STATEFUL_SETS).then(|| stored::decode_lean(state)).transpose()?;
        let stateful_set = stateful_set.filter(scaling::has_claims);
        let may_have_any = !state.key().namespace.is_empty() && (deleted_at.is_some() || stateful_set.is_some());
        Ok(may_have_any.then_some(Self { state, deleted_at, stateful_set }))
    }

    /// The revision before which none of them was deleted.
    pub fn since(&self) -> Revision {
        self.deleted_at.filter(|_| self.stateful_set.is_none()).unwrap_or(self.state.revision())
    }

    /// Whether an object whose deletion began at `revision` is one of them.
    pub fn includes(&self, object: &Record, revision: Revision) -> bool {
        let went_with_owner = self.deleted_at.is_some_and(|deleted_at| revision >= deleted_at) && self.owns(object);
        went_with_owner || self.pod_that_takes(object).is_some()
    }

    /// Fails, to be tried again, while one of them can be neither kept nor created again.
    pub fn require_none_going(&self, snapshot: &Snapshot) -> Result<()> {
        let is_going = |claim: &Record, pod: &Value| {
            let pod_now = snapshot.find(PODS, &claim.key().namespace, pod["name"].str());
            claim.is_deleting() || pod_now.is_none_or(|it| pod["uid"] != it.uid())
        };
        let goes_with_owner =
            self.deleted_at.is_some() && snapshot.dependents(self.state.uid()).any(|it| self.owns(&it));
        match goes_with_owner || self.any_scaled_away(snapshot, is_going) {
            true => Err(Status::unavailable("its claims are still being deleted")),
            false => Ok(()),
        }
    }

    /// Fails, to be tried again, while one of them still belongs to a pod. Either the StatefulSet takes it back in time, or
    /// it goes with the pod.
    pub fn require_none_at_stake(&self, snapshot: &Snapshot) -> Result<()> {
        match self.any_scaled_away(snapshot, |_, _| true) {
            true => Err(Status::unavailable("its claims still belong to pods that were scaled away")),
            false => Ok(()),
        }
    }

    fn owns(&self, object: &Record) -> bool {
        object.key().resource == CLAIMS && object.owners().any(|uid| uid == self.state.uid())
    }

    fn any_scaled_away(&self, snapshot: &Snapshot, test: impl Fn(&Record, &Value) -> bool) -> bool {
        let claims = Scope::resource(CLAIMS).in_namespace(&self.state.key().namespace);
        self.stateful_set.is_some()
            && snapshot
                .scan(&claims, None)
                .any(|claim| self.pod_that_takes(&claim).is_some_and(|pod| test(&claim, &pod)))
    }

    /// The reference to the pod that takes this object with it, if it is a claim that the earlier state needs.
    fn pod_that_takes(&self, object: &Record) -> Option<Value> {
        let set = self.stateful_set.as_ref().filter(|_| object.key().resource == CLAIMS)?;
        let ordinal = scaling::ordinal_of_claim(set, &object.key().name)?;
        if !scaling::ordinals(set).contains(&ordinal) || !content::is_owned_by_pod(object) {
            return None;
        }
        scaling::pod_that_takes(&stored::decode_lean(object).ok()?).cloned()
    }
}
