//! Changes that make a controller destroy data. The revert of one would be accepted, and would bring none of it back.

use roadstead_history::recreation;
use roadstead_kinds::apps::scaling::{self, STATEFUL_SETS};
use roadstead_kinds::roadstead::cluster::VIRTUAL_CLUSTERS;
use roadstead_model::{Value, effort};
use roadstead_store::{Key, Scope, Snapshot, stored};

use crate::data::{CLAIMS, VOLUMES};
use crate::item::{Action, Staged};
use crate::pass::Pass;

const AUTOSCALERS: &str = "horizontalpodautoscalers.autoscaling";

/// The work of looking at one claim.
const STEPS_PER_CLAIM: usize = 16;

/// What would be lost for good through a change, or through its revert. `pass` begins with the change set staged.
pub(super) fn of(pass: &Pass<'_>, staged: &Staged) -> Option<&'static str> {
    let (key, snapshot) = (staged.target.key(), &pass.committed);
    let (before, after) = (&staged.change["before"], &staged.change["after"]);
    match staged.action {
        Action::None => return None,
        Action::Delete => return staged.change["withData"].is_true().then_some("its data is deleted with it"),
        Action::Update if is_left_to_the_collector(pass, &key, before, after) => {
            return Some("its owners do not exist, so the garbage collector would delete it");
        }
        Action::Create | Action::Update => {}
    }

    match key.resource.as_str() {
        AUTOSCALERS if forces_claims_out(snapshot, &key, after) => {
            Some("it would scale down a StatefulSet that has whenScaled: Delete, which deletes claims and their data")
        }
        _ if staged.action == Action::Create => None,
        STATEFUL_SETS if drops_claims(before, after) || dooms_leaving_claims(snapshot, &key, before, after) => {
            Some("it has whenScaled: Delete, so the claims of the pods that go are deleted with their data")
        }
        STATEFUL_SETS if takes_up_retained_claims(snapshot, &key, before, after) => {
            Some("it had whenScaled: Delete, so scaling it back would delete claims that exist already")
        }
        VOLUMES if is_reclaimed(after) && !is_reclaimed(before) => {
            Some("it has no claim any more, so that reclaim policy would erase it")
        }
        VIRTUAL_CLUSTERS if lifetime(after) < lifetime(before) => {
            Some("it may expire under that ttlSecondsAfterLastUse, with all that is stored in it")
        }
        _ => None,
    }
}

fn is_left_to_the_collector(pass: &Pass<'_>, key: &Key, before: &Value, after: &Value) -> bool {
    if after.owners().is_empty() || before.owners() == after.owners() {
        return false;
    }
    let mut found = after.clone();
    recreation::find_owners(key, &mut found, &pass.staged.catalog(), &pass.committed);
    !found.owners().iter().any(|owner| after.owners().contains(owner))
}

/// Whether a StatefulSet deletes claims on its way from one state to the other. It does not ask whether they exist, since
/// on a hub they are in the members.
fn drops_claims(from: &Value, to: &Value) -> bool {
    let (had, keeps) = (scaling::ordinals(from), scaling::ordinals(to));
    scaling::deletes_when_scaled(to) && !had.is_empty() && (had.start < keeps.start || had.end > keeps.end)
}

/// Whether the policy becomes `Delete` while pods of an earlier, larger size are still there.
fn dooms_leaving_claims(snapshot: &Snapshot, key: &Key, before: &Value, after: &Value) -> bool {
    let has_pod = |ordinal: i64| snapshot.find("pods", &key.namespace, &format!("{}-{ordinal}", key.name)).is_some();
    scaling::deletes_when_scaled(after)
        && !scaling::deletes_when_scaled(before)
        && has_claim(snapshot, key, after, |ordinal| !scaling::ordinals(after).contains(&ordinal) && has_pod(ordinal))
}

/// Whether the revert would delete a claim that is older than the change. Those that the change makes may go with it.
fn takes_up_retained_claims(snapshot: &Snapshot, key: &Key, before: &Value, after: &Value) -> bool {
    let (had, has) = (scaling::ordinals(before), scaling::ordinals(after));
    drops_claims(after, before) && has_claim(snapshot, key, after, |it| has.contains(&it) && !had.contains(&it))
}

fn has_claim(snapshot: &Snapshot, key: &Key, set: &Value, is_meant: impl Fn(i64) -> bool) -> bool {
    snapshot.scan(&Scope::resource(CLAIMS).in_namespace(&key.namespace), None).any(|claim| {
        effort::spend(STEPS_PER_CLAIM);
        scaling::ordinal_of_claim(set, &claim.key().name).is_some_and(&is_meant)
    })
}

/// Whether an autoscaler allows a StatefulSet fewer pods than it has, at the cost of their claims.
fn forces_claims_out(snapshot: &Snapshot, key: &Key, autoscaler: &Value) -> bool {
    let target = autoscaler.at("spec.scaleTargetRef");
    let set = snapshot.find(STATEFUL_SETS, &key.namespace, target["name"].str());
    let Some(Ok(set)) = set.filter(|_| target["kind"] == "StatefulSet").map(stored::cached) else { return false };
    scaling::deletes_when_scaled(set) && autoscaler.at("spec.maxReplicas").int() < set.at("spec.replicas").int()
}

fn is_reclaimed(volume: &Value) -> bool {
    matches!(volume.at("status.phase").str(), "Released" | "Failed")
        && *volume.at("spec.persistentVolumeReclaimPolicy") != "Retain"
}

fn lifetime(cluster: &Value) -> i64 {
    cluster.at("spec.ttlSecondsAfterLastUse").as_int().unwrap_or(i64::MAX)
}
