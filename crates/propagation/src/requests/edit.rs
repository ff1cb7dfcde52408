//! What goes with a create or an update on the hub: taking a source off it, and warning of an edit that drops many
//! copies.

use roadstead_api::admission::Request;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::{ACTING_RESOURCES, CLUSTER_PROPAGATIONS, MEMBERS_ONLY, PROPAGATIONS};
use roadstead_kinds::settled::Standing;
use roadstead_model::Value;
use roadstead_store::{Envelope, Key, Record, Revision, Txn, stored};

use crate::hub::{Audience, HubView, has_policies, is_drastic};
use crate::ledger::{Placement, stage_format};
use crate::policy::ParsedPolicy;

pub(crate) fn stage(request: Request<'_>, key: &Key, object: &mut Value, txn: &mut Txn) {
    let is_policy = [PROPAGATIONS, CLUSTER_PROPAGATIONS].contains(&key.resource.as_str());
    if !is_policy && !has_policies(request.snapshot) {
        return;
    }
    let hub = HubView::at(request.api, request.snapshot.clone());
    if is_policy {
        stage_format(&hub.snapshot, key, &object["spec"], txn);
        warn_of_policy(request, &hub, record_of(key, object));
    } else if key.resource == CLUSTERS {
        warn_of_labels(request, &hub, record_of(key, object));
    } else if ACTING_RESOURCES.contains(&key.resource.as_str())
        && Audience::of(key, &hub.claims(&record_of(key, object))) == Audience::MembersOnly
    {
        object.set_annotation(MEMBERS_ONLY, "true");
    } else if key.resource == "jobs.batch" && hub.snapshot.get(key).is_none() {
        warn_of_job(request, &hub, key, object);
    }
    void_placement(&hub, key, object, txn);
}

/// The record that a built-in object will have, as far as selection reads it.
fn record_of(key: &Key, object: &Value) -> Record {
    let labels: Vec<_> = object.labels().entries().iter().map(|(key, value)| (key, value.str())).collect();
    let owners: Vec<_> = object.owners().iter().map(|owner| owner["uid"].str()).collect();
    let envelope = Envelope {
        uid: object.uid(),
        labels: &labels,
        owners: &owners,
        deleting: object.is_deleting(),
        body: &stored::body_of(object),
        ..Envelope::default()
    };
    Record::new(key.clone(), Revision::default(), envelope.encode())
}

/// Voids the placement of a source that changes without a new generation. If the change were taken back at once, the
/// source would find its old placement, and look settled while the members are at the state in between.
fn void_placement(hub: &HubView, key: &Key, object: &Value, txn: &mut Txn) {
    let is_settled = Placement::find(&hub.snapshot, key).is_some_and(|it| it.standing == Standing::Settled);
    let has_same_generation = || {
        let old = hub.snapshot.get(key).and_then(|old| stored::decode_lean(&old).ok());
        old.is_some_and(|old| old.generation() == object.generation())
    };
    // An object without a status or a generation needs none of this, since its fingerprint includes its version.
    if is_settled && (object.has("status") || object.generation() > 0) && has_same_generation() {
        Placement::stage_void(key, txn);
    }
}

fn warn_of_policy(request: Request<'_>, before: &HubView, record: Record) {
    let old = before.policy(record.key());
    let new = ParsedPolicy::of(&record);
    let Some(new) = new.filter(|new| old.as_ref().is_none_or(|old| old.generation != new.generation)) else { return };
    for (at, kind) in new.overrides.iter().map(|it| &it.kind).enumerate() {
        if !kind.is_empty() && !new.implies_kinds() && !new.rules.iter().any(|rule| rule.kind == *kind) {
            request.call.warn(format!("spec.overrides[{at}] changes nothing: spec.resources has no kind {kind:?}"));
        }
    }
    let after = HubView::at(&before.api, before.snapshot.with([record]));
    if let Some(old) = old
        && is_held(before, &old, &after, &new)
    {
        request.call.warn(format!("this edit drops {}", held_copies(&new)));
    } else if !after.matching(&new).all.iter().any(|cluster| after.shows(&request.call.user, cluster)) {
        request.call.warn("spec.clusterSelector matches no cluster that you may reach");
    }
}

/// Warns of a Job from `kubectl create job --from=cronjob/NAME`. It has an owner, and so is not propagated.
fn warn_of_job(request: Request<'_>, hub: &HubView, key: &Key, job: &Value) {
    let owner = job.controller().filter(|owner| owner["kind"] == "CronJob");
    let owner = owner.and_then(|owner| hub.snapshot.find("cronjobs.batch", &key.namespace, owner["name"].str()));
    if owner.is_some_and(|owner| hub.claim(owner).is_some_and(|claim| hub.runs_elsewhere(owner.key(), &claim))) {
        request.call.warn("this Job runs nowhere, because its CronJob is propagated; create it under /clusters/NAME");
    }
}

fn warn_of_labels(request: Request<'_>, before: &HubView, cluster: Record) {
    let Some(old) = before.snapshot.get(cluster.key()).filter(|old| old.labels().ne(cluster.labels())) else { return };
    let after = HubView::at(&before.api, before.snapshot.with([cluster.clone()]));
    for policy in before.all_policies().filter(|it| it.selects_cluster(&old) && !it.selects_cluster(&cluster)) {
        if !is_held(before, &policy, &after, &policy) {
            continue;
        }
        request.call.warn(match before.allows(&request.call.user, "get", &policy.key) {
            true => format!("these labels drop {}", held_copies(&policy)),
            false => "these labels drop copies of a policy; they stay until that is approved".into(),
        });
    }
}

/// Whether an edit deselects copies that will be held.
fn is_held(before: &HubView, old: &ParsedPolicy, after: &HubView, new: &ParsedPolicy) -> bool {
    let wanted = before.copies_wanted(old);
    let remaining = after.copies_wanted(new);
    if remaining >= wanted {
        return false;
    }
    // Earlier edits of the same command may have deselected some that are still there.
    let departures = after.departures(&old.uid, remaining, |_| false);
    let present = departures.kept.len() + departures.deselected.len();
    !departures.deselected.is_empty()
        && (is_drastic(wanted.max(present), remaining) || after.looks_like_typo(new, &departures.deselected))
}

fn held_copies(policy: &ParsedPolicy) -> String {
    let name = &policy.key.name;
    let command = policy.command("approve");
    format!("copies of the policy {name:?}; they are held, and stay until `{command}`")
}
