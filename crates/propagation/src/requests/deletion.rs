//! What goes with a deletion on the hub: the order to remove a source's copies, or a warning that copies stay.

use std::sync::Arc;

use roadstead_api::{Attempt, Deletion, DeletionPropagation};
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_kinds::roadstead::propagation::MEMBERS_ONLY;
use roadstead_model::{Str, Value};
use roadstead_store::{Record, Scope, Txn};

use crate::hub::{Fate, HubView, SourceDigest, has_policies};
use crate::kind::{CRDS, NAMESPACES, RemoteKind};
use crate::ledger::{COPIES, Entry, Order, REMOVALS, assignment_key, stage_format};
use crate::policy::ParsedPolicy;

const ORPHANS: &str = "`roadstead orphans` lists them";

pub(crate) fn stage(attempt: Attempt<'_>, object: &Record, deletion: Deletion, txn: &mut Txn) {
    let has_any = |resource| attempt.snapshot.count(&Scope::resource(resource), None) > 0;
    if !has_policies(attempt.snapshot) && !has_any(COPIES) && !has_any(REMOVALS) {
        return;
    }
    if deletion.is_final && ParsedPolicy::of(object).is_some() {
        stage_format(attempt.snapshot, object.key(), &Value::Null, txn);
    }
    let hub = HubView::at(attempt.api, attempt.snapshot.clone());
    let order = match Order::find(&hub.snapshot, object.key(), object.uid()) {
        Some(earlier) => Some(Order::clone(&earlier)),
        None => order_for(&hub, object, deletion.dependents.unwrap_or(DeletionPropagation::Background)),
    };
    if let Some(order) = &order {
        Order { is_due: deletion.is_final, ..order.clone() }.stage(txn);
    }
    if deletion.is_final && ParsedPolicy::of(object).is_some() {
        txn.delete(assignment_key(object.key()));
    }
    if object.is_deleting() {
        return;
    }
    warn_of_source(attempt, &hub, object, order.as_ref());
    if let Some(policy) = hub.policy(object.key()) {
        warn_of_policy(attempt, &hub, &policy);
        cancel_orders(&hub, &policy, txn);
    }
    if object.key().resource == NAMESPACES {
        hub.policies(&object.key().name).for_each(|policy| cancel_orders(&hub, &policy, txn));
    }
    warn_of_container(attempt, &hub, object);
}

/// The order for the copies of an object, if it is a source or was one until a moment ago. A namespace gets none: it
/// would take with it whatever else the member keeps there.
fn order_for(hub: &HubView, object: &Record, propagation: DeletionPropagation) -> Option<Order> {
    let key = object.key();
    if key.resource == NAMESPACES {
        return None;
    }
    let order = |policy: &ParsedPolicy, kind: RemoteKind, clusters: Vec<Str>| Order {
        source: key.clone(),
        source_uid: object.uid().into(),
        kind: Arc::new(kind),
        policy_uid: policy.uid.clone(),
        author: policy.author.clone(),
        clusters,
        propagation,
        is_due: false,
    };
    let mut ordered = hub.claim(object).map(|claim| {
        let mut clusters: Vec<_> = hub.destinations(&claim).iter().map(|cluster| cluster.uid().into()).collect();
        for placed in claim.keepers().map(|keeper| hub.placed(&keeper.policy)) {
            clusters
                .extend(placed.awaited().filter_map(|name| hub.cluster(name)).map(|cluster| Str::from(cluster.uid())));
        }
        order(&claim.policy, RemoteKind::of(&claim.resource), clusters)
    });
    let source = std::cell::LazyCell::new(|| hub.evaluate(key));
    for entry in Entry::of_source(&hub.snapshot, key).filter(|entry| !entry.outlasts_selection()) {
        if let Fate::Dropped(dropped) = source.fate(&entry) {
            let ordered = ordered.get_or_insert_with(|| order(&dropped.policy, entry.resource(), Vec::new()));
            ordered.clusters.push(entry.cluster_uid.clone());
        }
    }
    ordered.filter(|order| !order.clusters.is_empty())
}

fn warn_of_source(attempt: Attempt<'_>, hub: &HubView, object: &Record, order: Option<&Order>) {
    let goes = |entry: &Entry| entry.origin.goes_with_source() && order.is_some_and(|it| it.covers(&entry.cluster_uid));
    let mut entries = Entry::of_source(&hub.snapshot, object.key());
    if entries.any(|entry| entry.is_copy() && !entry.is_memory() && !goes(&entry) && hub.cluster_of(&entry).is_some()) {
        let name = &object.key().name;
        attempt.call.warn(format!("copies of {name:?} stay on members, since no policy removes them; {ORPHANS}"));
    }
    if order.is_some() && object.key().resource == CRDS {
        attempt
            .call
            .warn("the copies of its objects are removed; its own copy stays on a member that has other objects of it");
    }
}

fn warn_of_policy(attempt: Attempt<'_>, hub: &HubView, policy: &ParsedPolicy) {
    let name = &policy.key.name;
    if has_copies(hub, policy) {
        attempt.call.warn(format!(
            "the copies of the policy {name:?} keep running, even if their sources are deleted next; {ORPHANS}"
        ));
    }
    if hub.candidates(policy).any(|source| SourceDigest::of(&source).is_members_only) {
        attempt.call.warn(format!(
            "sources of the policy {name:?} stay without effect on the hub until their annotation {MEMBERS_ONLY} is removed"
        ));
    }
}

/// Whether a policy has copies that are not about to go, or may have some that the ledger does not show yet.
fn has_copies(hub: &HubView, policy: &ParsedPolicy) -> bool {
    let stays = |entry: Arc<Entry>| entry.is_copy() && matches!(hub.fate(&entry), Fate::Wanted | Fate::Dropped(_));
    hub.copies_wanted(policy) > 0 || Entry::of_policy(&hub.snapshot, &policy.uid).any(stays)
}

/// The removals that a paused policy has held up end with it, since nobody could resume them.
fn cancel_orders(hub: &HubView, policy: &ParsedPolicy, txn: &mut Txn) {
    let nearby = Scope::resource(REMOVALS).in_namespace(&policy.key.namespace);
    if policy.is_paused && hub.snapshot.count(&nearby, None) > 0 {
        Order::stage_cancellation(&policy.key.namespace, &policy.uid, txn);
    }
}

fn warn_of_container(attempt: Attempt<'_>, hub: &HubView, object: &Record) {
    let name = &object.key().name;
    match object.key().resource.as_str() {
        NAMESPACES if hub.policies(name).any(|policy| has_copies(hub, &policy)) => {
            attempt.call.warn(format!("the copies of what is in the namespace {name:?} keep running; {ORPHANS}"));
        }
        CLUSTERS if hub.all_policies().any(|policy| hub.places(&policy, object)) => {
            attempt
                .call
                .warn(format!("the copies on the cluster {name:?} keep running, and are no longer kept in step"));
        }
        _ => {}
    }
}
