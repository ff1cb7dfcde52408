//! `pods/eviction`: a deletion that a disruption budget can refuse.
//!
//! The budget is charged in the transaction that gives the pod its `DisruptionTarget` condition, provided that neither
//! has changed, so racing evictions cannot overspend it. As in Kubernetes, the deletion is a second write.

use std::fmt::Display;

use futures_util::future::BoxFuture;
use roadstead_api::{Answer, Api, Attempt, Attempted, Call, DeleteOptions, Result, Target};
use roadstead_kinds::core::pod;
use roadstead_model::time::Timestamp;
use roadstead_model::{
    Fault, FaultReason, Features, GroupKind, GroupResource, Release, Selector, Status, Value, schema, value,
};
use roadstead_store::{Expect, Priority, Record, Scope, Snapshot, Txn};

use super::names_the_target;

const BUDGETS: &str = "poddisruptionbudgets.policy";

/// The reason in the condition of a pod that is evicted.
const REASON: &str = "EvictionByEvictionAPI";

/// The reason of the cause by which a client tells that a budget has refused an eviction.
const BUDGET_CAUSE: &str = "DisruptionBudget";

/// How many evictions may be waiting for the budget's controller to see them.
const MAX_DISRUPTED_PODS: usize = 2000;

/// When to ask again about a budget whose status is out of date.
const STALE_RETRY_SECONDS: u32 = 10;

pub(super) fn evict<'a>(
    api: &'a Api,
    call: &'a Call,
    target: &'a Target,
    eviction: Value,
) -> BoxFuture<'a, Result<Answer>> {
    Box::pin(async move {
        names_the_target(target, &eviction)?;
        let mut options = DeleteOptions::from_value(&eviction["deleteOptions"])?;
        let mut deletion = Call::new(call.user.clone(), &call.manager);
        deletion.dry_run = asks_for_dry_run(&eviction["deleteOptions"])? || call.dry_run;
        deletion.hook = call.hook.clone();
        let pods = Target::new(target.resource.clone(), &target.namespace, &target.name);
        loop {
            let (snapshot, now) = (api.latest().await?, api.now());
            let (attempt, record) = (Attempt::new(api, &deletion, &pods, &snapshot), pods.stored(&snapshot)?);
            let old = pods.resource.read(record).await?;
            let mut charge = charge_budget(api, &snapshot, &old, now).await?;
            attempt.check_deletable(&options, &old)?;
            if is_marked(&old) || deletion.dry_run {
                if let Attempted::Done(_) = attempt.delete_admitted(record, &old, &options, charge).await? {
                    return Ok(Answer::success(201, value!({"code": 201})));
                }
                continue;
            }

            let mut evicted = old.clone();
            evicted.set_condition(value!({
                "type": "DisruptionTarget",
                "status": "True",
                "reason": REASON,
                "message": "Eviction API: evicting",
                "lastTransitionTime": now,
            }));
            schema::canonicalize(&pods.form().shape, &mut evicted);
            charge.require(record.key().clone(), Expect::At(record.revision()));
            charge.put(record.key().clone(), pods.resource.encode_over(&evicted, Some(record)).await?);
            charge.set_priority(Priority::Deletion);
            if api.commit(charge).await?.is_some() {
                // The pod's version has just moved on, but no successor of its name may go in its place.
                options.resource_version = None;
                options.uid = Some(old.uid().into());
            }
        }
    })
}

/// Whether an eviction has begun on the pod.
fn is_marked(pod: &Value) -> bool {
    pod.condition("DisruptionTarget").is_some_and(|it| it["status"] == "True" && it["reason"] == REASON)
}

/// Whether an Eviction's delete options ask for a dry run. `kubectl drain --dry-run=server` says so in the body alone.
fn asks_for_dry_run(options: &Value) -> Result<bool> {
    let modes = &options["dryRun"];
    if modes.strs().all(|mode| mode == "All") {
        return Ok(!modes.is_zero());
    }
    let fault = Fault::new(FaultReason::NotSupported, "dryRun", "supported values: \"All\"").showing(modes);
    Err(Status::invalid(&GroupKind::new("meta.k8s.io", "DeleteOptions"), "", &[fault]))
}

/// What evicting the pod writes to its budget, which may be nothing.
async fn charge_budget(api: &Api, snapshot: &Snapshot, pod: &Value, now: Timestamp) -> Result<Txn> {
    let mut txn = Txn::new();
    if pod.is_deleting() || pod::has_finished(pod) || *pod.at("status.phase") == "Pending" {
        return Ok(txn);
    }
    let Some((record, old)) = budget_of(api, snapshot, pod).await? else { return Ok(txn) };
    let is_paid_for = is_marked(pod) && old.at("status.disruptedPods").get(pod.name()).is_some();
    if is_paid_for || !pod.condition_holds("Ready") && spares_unready(&old) {
        return Ok(txn);
    }
    let mut budget = old.clone();
    spend(&mut budget, pod.name(), now, api.features())?;

    let target = Target::new(api.builtin(BUDGETS), pod.namespace(), old.name());
    let target = target.subresource("status").expect("a budget has a status");
    schema::canonicalize(&target.form().shape, &mut budget);
    Attempt::new(api, &Call::by_server(), &target, snapshot)
        .with_writer(|writer| writer.record_update(Some(&old), &mut budget));
    txn.require(record.key().clone(), Expect::At(record.revision()));
    txn.put(record.key().clone(), target.resource.encode(&budget).await?);
    Ok(txn)
}

async fn budget_of(api: &Api, snapshot: &Snapshot, pod: &Value) -> Result<Option<(Record, Value)>> {
    let (budgets, mut found) = (api.builtin(BUDGETS), None);
    let records: Vec<_> = snapshot.scan(&Scope::resource(BUDGETS).in_namespace(pod.namespace()), None).collect();
    for record in records {
        let budget = budgets.read(&record).await?;
        let covers = Selector::from_label_selector(budget.at("spec.selector")).is_ok_and(|it| it.matches(pod.labels()));
        if covers && found.replace((record, budget)).is_some() {
            let why =
                "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.";
            return Err(Status::new(500, "", why));
        }
    }
    Ok(found)
}

/// Whether a pod that is not ready may go without using up the budget.
fn spares_unready(budget: &Value) -> bool {
    let (healthy, wanted) = (budget.at("status.currentHealthy").int(), budget.at("status.desiredHealthy").int());
    *budget.at("spec.unhealthyPodEvictionPolicy") == "AlwaysAllow" || (wanted > 0 && healthy >= wanted)
}

/// Takes one disruption from the budget. The entry in `disruptedPods` keeps its controller from giving that back before
/// it has seen the pod go.
fn spend(budget: &mut Value, pod: &str, now: Timestamp, features: Features) -> Result<()> {
    let (name, status) = (budget.name(), &budget["status"]);
    let (observed, allowed) = (status["observedGeneration"].int(), status["disruptionsAllowed"].int());
    if observed < budget.generation() {
        return Err(violation(name, "is still being processed by the server.").retry_after(STALE_RETRY_SECONDS));
    }
    if status["disruptedPods"].entries().len() > MAX_DISRUPTED_PODS {
        return Err(backlog(name, features));
    }
    if allowed <= 0 {
        return Err(violation(name, why_spent(budget, features)));
    }
    budget.set("status.disruptionsAllowed", allowed - 1);
    budget.entry("status.disruptedPods").make_object().insert(pod, now);
    if allowed == 1 {
        budget.set_condition(value!({
            "type": "DisruptionAllowed",
            "status": "False",
            "reason": "InsufficientPods",
            "observedGeneration": observed,
            "lastTransitionTime": now,
        }));
    }
    Ok(())
}

/// Why a budget allows no disruption, as the rest of a sentence about it.
fn why_spent(budget: &Value, features: Features) -> String {
    const CLOSED: &str = "does not allow evicting pods currently";

    let (healthy, wanted) = (budget.at("status.currentHealthy").int(), budget.at("status.desiredHealthy").int());
    let shortage = || format!("needs {wanted} healthy pods and has {healthy} currently");
    if !features.since(Release::V1_35) {
        return shortage();
    }

    let condition = budget.condition("DisruptionAllowed").filter(|it| it["status"] == "False");
    let explanation = condition.map(|it| (it["reason"].str(), it["message"].str()));
    match explanation.filter(|(_, message)| !message.is_empty()) {
        // A controller that could not count has left the counts as they were.
        Some(("SyncFailed", message)) => format!("{CLOSED} because it failed sync: {message}"),
        _ if healthy <= wanted => shortage(),
        Some((reason, message)) => format!("{CLOSED} ({reason}): {message}"),
        None => CLOSED.into(),
    }
}

/// The refusal by a budget whose controller has fallen too far behind.
fn backlog(budget: &str, features: Features) -> Status {
    let why = format!("its controller has yet to confirm more than {MAX_DISRUPTED_PODS} evictions");
    let refusal = Status::forbidden(&GroupResource::new("policy", "poddisruptionbudget"), budget, why);
    if !features.since(Release::V1_37) {
        return refusal;
    }
    let cause = format!(
        "The disruption budget {budget} does not allow evicting pods currently: \
         too many pending evictions not confirmed by PDB controller"
    );
    refusal.with_cause(BUDGET_CAUSE, "", cause)
}

/// The refusal of an eviction by a disruption budget. Drain tools match on its message and on the cause's reason.
fn violation(budget: &str, state: impl Display) -> Status {
    Status::too_many_requests("Cannot evict pod as it would violate the pod's disruption budget.", 0).with_cause(
        BUDGET_CAUSE,
        "",
        format_args!("The disruption budget {budget} {state}"),
    )
}
