//! The namespace controller: deletes the contents of a terminating namespace, and then lets it go.

mod aggregated_apis;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use roadstead_api::{DeleteOptions, DeletionPropagation};
use roadstead_model::time::SignedDuration;
use roadstead_model::{Str, Value, value};
use roadstead_store::{Key, Record, stored};

pub(crate) use self::aggregated_apis::sweep_aggregated_apis;
use crate::pods::PODS;
use crate::{Controller, Plan, Trigger, World, Write};

pub(crate) const CONTROLLER: &str = "namespace-controller";
const NAMESPACES: &str = "namespaces";
/// The entry of `spec.finalizers` that stands for the contents.
const CONTENTS: &str = "kubernetes";
/// The most deletions in one plan, which bounds its memory. They trigger the next decision.
const MAX_DELETIONS_A_PLAN: usize = 4096;

pub(crate) struct NamespaceDeleter;

impl Controller for NamespaceDeleter {
    fn triggers(&self) -> Vec<Trigger> {
        let contents = Trigger::mapped(Trigger::ANY, |world, event, keys| {
            let namespace = world.snapshot.find(NAMESPACES, "", &event.key().namespace);
            keys.extend(namespace.filter(|it| it.is_deleting()).map(|it| it.key().clone()));
        });
        vec![Trigger::itself(NAMESPACES), contents]
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(record) = world.snapshot.get(key).filter(|it| it.is_deleting()) else { return plan };
        let mut namespace = world.read(&record);
        if !namespace.at("spec.finalizers").strs().any(|name| name == CONTENTS) {
            return plan;
        }

        // Network policies and the like stay for as long as there is a pod that they guard.
        let has_pods = world.within(PODS, &key.name).next().is_some();
        let due = world.stored_resources().filter(|it| it.namespaced && (it.stored_as == PODS || !has_pods));
        let due: Vec<_> = due.map(|resource| resource.stored_as.as_str()).collect();
        let contents = || due.iter().flat_map(|resource| world.within(resource, &key.name));

        let failure = world.last_failure.as_ref().filter(|failure| failure.code != 409);
        let options = DeleteOptions { propagation: Some(DeletionPropagation::Background), ..DeleteOptions::default() };
        // Deletions that are refused must not keep the rest from being tried.
        let limit = if failure.is_some() { usize::MAX } else { MAX_DELETIONS_A_PLAN };
        let fresh = contents().filter(|record| !record.is_deleting()).take(limit);
        plan.extend(fresh.map(|record| Write::delete(&record, options.clone())));
        plan.carry_on_after_failures();
        let is_at_work = plan.writes().next().is_some();
        if is_at_work && failure.is_none() {
            return plan;
        }

        let mut reported = namespace.clone();
        report(world, &mut reported, contents(), failure.filter(|_| is_at_work).map(|failure| &*failure.message));
        let is_held_otherwise = namespace.at("spec.finalizers").items().len() > 1 || namespace.finalizers().count() > 0;
        let waits_for_aggregated = aggregated_apis::is_pending(&world.api, &namespace);
        if waits_for_aggregated {
            // The aggregated API server that the namespace waits for may be removed.
            plan.again_at(world.now + SignedDuration::from_secs(1));
        }
        if contents().next().is_some() || waits_for_aggregated || (is_held_otherwise && reported != namespace) {
            plan.set_status(NAMESPACES, &namespace, reported);
        } else {
            namespace.entry("spec.finalizers").make_array().retain(|name| name != CONTENTS);
            plan.add(Write::update(NAMESPACES, namespace).through("finalize"));
        }
        plan
    }
}

/// The [digest](Record::digest) of what lingers in a namespace.
struct Finalizers(Vec<Str>);

impl Finalizers {
    fn of(record: &Record) -> &[Str] {
        let read =
            |it: &Record| Self(stored::decode_lean(it).unwrap_or_default().finalizers().map(Str::from).collect());
        &record.digest(read).0
    }
}

/// Says in the namespace's conditions what holds it.
fn report(world: &World, namespace: &mut Value, contents: impl Iterator<Item = Record>, failure: Option<&str>) {
    let (mut resources, mut finalizers) = (BTreeMap::<Str, usize>::new(), BTreeMap::<Str, usize>::new());
    for record in contents {
        *resources.entry(record.key().resource.clone()).or_default() += 1;
        Finalizers::of(&record).iter().for_each(|name| *finalizers.entry(name.clone()).or_default() += 1);
    }
    // Scripts that unstick namespaces pick the names out of these lists, `configmaps.` with its empty group too.
    let resources = resources.iter().map(|(name, count)| {
        format!("{name}{} has {count} resource instances", if name.contains('.') { "" } else { "." })
    });
    let finalizers = finalizers.iter().map(|(name, count)| format!("{name} in {count} resource instances"));
    let listed = |start, items: Vec<String>| (!items.is_empty()).then(|| format!("{start}: {}", items.join(", ")));

    let mut set = |kind: &str, [reason, message]: [&str; 2], trouble: Option<(&str, String)>| {
        let status = if trouble.is_some() { "True" } else { "False" };
        let (reason, message) = trouble.unwrap_or_else(|| (reason, message.into()));
        namespace.set_condition(value!({
            "type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": world.now,
        }));
    };
    set("NamespaceDeletionDiscoveryFailure", ["ResourcesDiscovered", "Every resource is known"], None);
    set("NamespaceDeletionGroupVersionParsingFailure", ["ParsedGroupVersions", "Every version is known"], None);
    set(
        "NamespaceDeletionContentFailure",
        ["ContentDeleted", "No deletion was refused"],
        failure.map(|cause| ("ContentDeletionFailed", format!("A deletion was refused: {cause}"))),
    );
    set(
        "NamespaceContentRemaining",
        ["ContentRemoved", "Nothing is left"],
        listed("Some resources are remaining", resources.collect()).map(|list| ("SomeResourcesRemain", list)),
    );
    set(
        "NamespaceFinalizersRemaining",
        ["ContentHasNoFinalizers", "No finalizer holds any content"],
        listed("Some content has finalizers remaining", finalizers.collect()).map(|it| ("SomeFinalizersRemain", it)),
    );
}
