//! A bound claim's condition `Unused`, which tells since when no pod has needed it.

use roadstead_model::{Gate, Value, value};
use roadstead_store::{Key, Record};

use super::{CLAIMS, Uses, file_under_claims};
use crate::pods::PODS;
use crate::runtime::{IndexKey, Indexer};
use crate::{Trigger, World, Write};

/// The pods that need each claim, or will once they have a node.
static BY_NEEDED_CLAIM: Indexer = Indexer {
    name: "needed claim",
    terms: |pod, terms| {
        if !has_finished(pod) {
            file_under_claims(pod, terms);
        }
    },
    is_same: needs_the_same,
};

fn has_finished(pod: &Record) -> bool {
    matches!(pod.field("status.phase"), Some("Succeeded" | "Failed"))
}

/// Whether two versions of a pod are sure to need the same claims. Its volumes never change, so neither is parsed.
fn needs_the_same(old: &Record, new: &Record) -> bool {
    old.uid() == new.uid() && has_finished(old) == has_finished(new) && !new.is_deleting()
}

fn is_reported(world: &World) -> bool {
    world.api.features().is_on(Gate::PersistentVolumeClaimUnusedSinceTime)
}

/// A pod concerns its claims when it comes, ends or goes.
pub(super) fn pod_trigger() -> Trigger {
    Trigger::mapped(PODS, |world, event, keys| {
        let namespace = &event.key().namespace;
        let versions = event.previous.as_ref().zip(event.current.as_ref());
        if !is_reported(world) || versions.is_some_and(|(old, new)| needs_the_same(old, new)) {
            return;
        }
        if world.within(CLAIMS, namespace).next().is_some() {
            let claims = event.previous.iter().chain(&event.current).flat_map(Uses::of);
            keys.extend(claims.map(|claim| Key::new(CLAIMS, namespace, claim)));
        }
    })
}

/// The write that brings a claim's condition up to date, if it needs one.
pub(super) fn report(world: &World, key: &Key, mut claim: Value) -> Option<Write> {
    if !is_reported(world) || claim.is_deleting() || *claim.at("status.phase") != "Bound" {
        return None;
    }
    // A claim that has its volumes on other clusters gets its status from there.
    if claim.annotation("pv.kubernetes.io/bind-completed").is_none() && world.is_managed_elsewhere(key) {
        return None;
    }

    let users = world.index(PODS, &BY_NEEDED_CLAIM).group(IndexKey::of((claim.namespace(), claim.name())));
    let (status, reason, message) = match users.len() {
        0 => ("True", "NoPodsUsingPVC", "No pods are currently referencing this PVC"),
        _ => ("False", "PodUsingPVC", "A pod is currently referencing this PVC"),
    };
    if claim.condition("Unused").is_some_and(|unused| unused["status"] == status) {
        return None;
    }
    claim.set_condition(value!({
        "type": "Unused",
        "status": status,
        "reason": reason,
        "message": message,
        "lastTransitionTime": world.now,
    }));
    Some(Write::update(CLAIMS, claim).through("status"))
}
