//! What happens to a signing request: an approver decides through `/approval`, and a signer answers through `/status`.
//! The two rights are granted apart, so neither route may do the other's work.

use std::collections::{HashMap, HashSet};

use roadstead_model::{Cursor, Value};

use super::pem;
use crate::{Context, Part};

/// The conditions that only an approver sets.
const DECISIONS: [&str; 2] = ["Approved", "Denied"];

/// The conditions that are always true, and never withdrawn.
const FINAL: [&str; 3] = ["Approved", "Denied", "Failed"];

pub(super) const APPROVAL: Part = Part {
    name: "approval",
    unowned: &["spec", "status.certificate"],
    prepare: |request, old, context| {
        request.copy_from(old, "spec");
        request.copy_from(old, "status.certificate");
        fill_times(request, old, context);
    },
    validate: |request, old, _| validate_conditions(request.field("status.conditions"), old),
};

/// A signer's edits to a decision are undone. Adding or removing one is left for validation to refuse.
pub(super) fn prepare(request: &mut Value, old: &Value, context: &Context<'_>) {
    for decision in DECISIONS {
        if count(request, decision) == count(old, decision) {
            let sent = request.each_mut("status.conditions").iter_mut().filter(|it| it["type"] == decision);
            sent.zip(of_type(old, decision)).for_each(|(sent, stored)| *sent = stored.clone());
        }
    }
    fill_times(request, old, context);
}

pub(super) fn validate(request: Cursor<'_>, old: &Value) {
    let conditions = request.field("status.conditions");
    validate_conditions(conditions, old);
    for decision in DECISIONS.into_iter().filter(|decision| count(&request, decision) > count(old, decision)) {
        conditions.forbidden(format_args!("updates may not add a condition of type {decision:?}"));
    }
    let certificate = request.field("status.certificate");
    let issued = old.at("status.certificate");
    if certificate.str() != issued.str() {
        if !issued.is_zero() {
            certificate.forbidden("updates may not modify existing certificate content");
        }
        if let (false, Err(why)) = (certificate.is_zero(), pem::check_chain(&certificate)) {
            certificate.invalid_showing("<certificate data>", why);
        }
    }
}

fn validate_conditions(conditions: Cursor<'_>, old: &Value) {
    let mut seen = HashSet::new();
    for condition in conditions.each() {
        let kind = condition.field("type");
        let status = condition.field("status");
        kind.required();
        let allowed: &[_] = if FINAL.contains(&kind.str()) { &["True"] } else { &["False", "True", "Unknown"] };
        if status.required() {
            status.one_of(allowed);
        }
        kind.unique(&mut seen);
    }
    let mut decisions = conditions.each().filter(|condition| DECISIONS.contains(&condition["type"].str()));
    if let Some(first) = decisions.next()
        && let Some(contrary) = decisions.find(|condition| condition["type"] != first["type"])
    {
        conditions.invalid_showing(&contrary["type"], "Approved and Denied conditions are mutually exclusive");
    }
    for kind in FINAL.into_iter().filter(|kind| old.condition(kind).is_some() && !seen.contains(*kind)) {
        conditions.forbidden(format_args!("updates may not remove a condition of type {kind:?}"));
    }
}

fn fill_times(request: &mut Value, old: &Value, context: &Context<'_>) {
    let stored = old.at("status.conditions").items().iter().rev();
    let since: HashMap<_, _> =
        stored.map(|it| ((it["type"].str(), it["status"].str()), &it["lastTransitionTime"])).collect();
    for condition in request.each_mut("status.conditions") {
        let known = since.get(&(condition["type"].str(), condition["status"].str())).map(|time| (*time).clone());
        condition.set_default("lastTransitionTime", known.unwrap_or_else(|| context.now.into()));
        condition.set_default("lastUpdateTime", context.now);
    }
}

fn of_type<'a>(request: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    request.at("status.conditions").items().iter().filter(move |condition| condition["type"] == kind)
}

fn count(request: &Value, kind: &str) -> usize {
    of_type(request, kind).count()
}

/// The table's cell, such as `Approved,Issued`.
pub(super) fn summary(request: &Value) -> Value {
    let has = |kind: &&str| request.condition(kind).is_some();
    let decision = ["Denied", "Approved"].into_iter().find(has).unwrap_or("Pending");
    let issued = (!request.at("status.certificate").is_zero()).then_some("Issued");
    crate::table::join([Some(decision), Some("Failed").filter(has), issued].into_iter().flatten()).into()
}
