//! A quota's status: the ceilings in force, and a recount of what is used.
//!
//! Admission stores each charge with its object, so a count from one snapshot is exact. Later charges are added to it
//! as it is stored, so it neither undoes them nor waits for them to pause.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use roadstead_admission::quota::{self, DEVICE_CLASSES, ExtendedResources, QUOTAS, Recount, Usage};
use roadstead_api::in_process::CustomUpdate;
use roadstead_api::{Api, Call, Result, Target};
use roadstead_model::{Map, Quantity, Value};
use roadstead_store::{Event, Key, Record, Scope, stored};

use crate::accounts::user_of;
use crate::device_taints::CLAIMS;
use crate::runtime::MANAGER;
use crate::{Controller, Plan, Trigger, World, Write};

pub(crate) const NAME: &str = "resourcequota-controller";

pub(crate) struct QuotaStatus;

impl Controller for QuotaStatus {
    fn triggers(&self) -> Vec<Trigger> {
        let crds = Trigger::mapped("customresourcedefinitions.apiextensions.k8s.io", |world, event, keys| {
            keys.extend(limiting(world, world.all(QUOTAS), &event.key().name));
        });
        let device_classes =
            Trigger::mapped(DEVICE_CLASSES, |world, _, keys| keys.extend(limiting(world, world.all(QUOTAS), CLAIMS)));
        vec![Trigger::itself(QUOTAS), Trigger::mapped(Trigger::ANY, concerned), crds, device_classes]
    }

    fn summarizes(&self) -> bool {
        true
    }

    fn decide(&self, world: &World, key: &Key) -> Plan {
        let mut plan = Plan::default();
        let Some(old) = world.get(key) else { return plan };
        let status = count(world, key, &old, &mut plan);
        if status != old["status"] {
            plan.add(Write::recount(key, old, status));
        }
        plan
    }
}

/// The status that a quota should have. `plan` is told when to count again.
fn count(world: &World, key: &Key, old: &Value, plan: &mut Plan) -> Value {
    let hard = old.at("spec.hard").entries();
    let features = world.api.features();
    let extended = ExtendedResources::new(&world.snapshot, features, world.now);
    let exists = |resource: &str| world.catalog.stored_as(resource).is_some_and(|it| it.namespaced);
    let mut used: BTreeMap<_, _> = (hard.keys())
        .filter(|entry| quota::resources_of(entry, features).any(exists))
        .map(|entry| (entry, Quantity::ZERO))
        .collect();
    for resource in used.keys().copied().flat_map(|entry| quota::resources_of(entry, features)).collect::<BTreeSet<_>>()
    {
        let mut add = |usage: &Usage, times: Option<Quantity>| {
            for (entry, amount) in usage.amounts(world.now) {
                if let Some(total) = used.get_mut(entry) {
                    *total = *total + times.unwrap_or(amount);
                }
            }
        };
        if quota::is_measured(resource) {
            for record in world.within(resource, &key.namespace) {
                let mut usage =
                    Cow::Borrowed(record.digest(|record| Usage::of(resource, &world.read(record), features)));
                if let Some(extended) = extended.as_ref().filter(|_| resource == CLAIMS) {
                    extended.add_to_stored(usage.to_mut(), &record);
                }
                if usage.is_covered_by(old) {
                    add(&usage, None);
                    if let Some(end) = usage.lapses_at().filter(|end| *end > world.now) {
                        plan.again_at(end);
                    }
                }
            }
        } else if let Some(usage) = Some(Usage::of(resource, &Value::Null, features)).filter(|it| it.is_covered_by(old))
        {
            let count = world.snapshot.count(&Scope::resource(resource).in_namespace(&key.namespace), None);
            add(&usage, Some(Quantity::whole(count as i64)));
        }
    }

    // What cannot be counted here is left to whoever does count it, and an equal amount keeps its notation.
    let recorded = |entry: &str| match (used.get(entry), old.at("status.used").get(entry)) {
        (Some(amount), before) if before.map(Value::quantity) != Some(*amount) => Some(Value::from(*amount)),
        (_, before) => before.cloned(),
    };
    let used: Map = hard.keys().filter_map(|entry| Some((entry, recorded(entry)?))).collect();
    let mut status = Value::object();
    status.set("hard", (!hard.is_empty()).then(|| hard.clone()));
    status.set("used", (!used.is_empty()).then_some(used));
    status
}

/// Marks a cluster whose quotas are kept up to date, by this replica or another.
pub(crate) struct CountsQuotas;

/// Counts a quota of a [staged](Api::stage) state, so that it limits the later writes there. Nothing is counted in a
/// cluster without this controller, where nobody would ever release what is used.
pub async fn recount_staged_quota(staged: &Api, key: &Key, dry_run: bool) -> Result<()> {
    let world = World::staged(staged);
    let Some(seen) = world.get(key).filter(|_| staged.extension::<CountsQuotas>().is_some()) else { return Ok(()) };
    let status = count(&world, key, &seen, &mut Plan::default());
    if status == seen["status"] {
        return Ok(());
    }

    let mut call = Call::new(user_of(NAME), MANAGER);
    call.dry_run = dry_run;
    let target = Target::new(staged.builtin(QUOTAS), &key.namespace, &key.name).subresource("status");
    Box::new(Recount { seen, status }).carry_out(staged, &call, &target.expect("quotas have a status")).await.map(drop)
}

fn concerned(world: &World, event: &Event, keys: &mut Vec<Key>) {
    let Key { resource, namespace, .. } = event.key();
    let is_update = event.previous.is_some() && event.current.is_some();
    if !namespace.is_empty() && (!is_update || quota::is_measured(resource)) {
        keys.extend(limiting(world, world.within(QUOTAS, namespace), resource));
    }
}

/// The keys of the quotas that limit this resource.
fn limiting(world: &World, quotas: impl Iterator<Item = Record>, resource: &str) -> impl Iterator<Item = Key> {
    let features = world.api.features();
    let limits = move |quota: &Value| {
        let entries = quota.at("spec.hard").entries().keys();
        entries.flat_map(|entry| quota::resources_of(entry, features)).any(|limited| limited == resource)
    };
    quotas.filter(move |record| stored::cached(record).is_ok_and(limits)).map(|record| record.key().clone())
}

#[cfg(test)]
mod tests {
    use roadstead_model::value;

    use super::*;

    use crate::runtime::bench::Bench;

    fn pod(name: &str) -> Value {
        let container = value!({"name": "a", "image": "a", "resources": {"requests": {"cpu": "250m"}}});
        value!({"metadata": {"name": name}, "spec": {"containers": [container]}})
    }

    async fn quota(bench: &Bench, hard: Value) -> Key {
        let key = bench.given(QUOTAS, value!({"metadata": {"name": "q"}, "spec": {"hard": hard}})).await;
        bench.settle(&QuotaStatus).await;
        key
    }

    #[tokio::test]
    async fn what_exists_is_counted_and_what_has_finished_is_released() {
        let bench = Bench::new().await;
        let (first, _) = (bench.given("pods", pod("a")).await, bench.given("pods", pod("b")).await);
        let key = quota(&bench, value!({"cpu": "1", "resourcequotas": "2", "count/none.example.com": "1"})).await;
        assert_eq!(*bench.get(&key).at("status.used"), value!({"cpu": "500m", "resourcequotas": "1"}));

        bench.change_status(&first, value!({"phase": "Succeeded"})).await;
        bench.settle(&QuotaStatus).await;
        assert_eq!(*bench.get(&key).at("status.used.cpu"), "250m");
    }

    /// A quota that has been lowered and has lost its one pod, and the recount of that moment.
    async fn overdue(bench: &Bench) -> (Key, Write) {
        let pod = bench.given("pods", pod("gone")).await;
        let key = quota(bench, value!({"pods": "9", "cpu": "9"})).await;
        bench.delete(&pod, Default::default()).await;
        bench.change(&key, value!({"spec": {"hard": {"pods": "5"}}})).await;
        let recount = QuotaStatus.decide(&bench.world(), &key).into_writes().next().unwrap();
        (key, recount)
    }

    #[tokio::test]
    async fn a_recount_that_charges_overtake_is_stored_with_them() {
        let bench = Bench::new().await;
        let (key, recount) = overdue(&bench).await;
        bench.given("pods", pod("a")).await;
        bench.given("pods", pod("b")).await;
        bench.client.perform(recount).await.unwrap();
        let wanted = value!({"hard": {"pods": "5", "cpu": "9"}, "used": {"pods": "2", "cpu": "500m"}});
        assert_eq!(bench.get(&key)["status"], wanted);
    }

    #[tokio::test]
    async fn a_recount_does_not_release_what_another_has_released() {
        let bench = Bench::new().await;
        let (key, recount) = overdue(&bench).await;
        bench.change_status(&key, value!({"used": {"pods": "0"}})).await;
        assert!(bench.client.perform(recount).await.unwrap_err().is_conflict());
    }
}
