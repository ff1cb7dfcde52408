//! Where and when a pod may be placed.

use std::collections::{HashMap, HashSet};

use roadstead_model::validation::format::{DNS_LABEL, QUALIFIED_NAME};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Value};

use crate::core::node_selector;
use crate::core::pod::seen::Seen;
use crate::core::pod::{PREFERRED, REQUIRED};
use crate::phrases::ABOVE_ZERO;

pub(super) fn affinity(affinity: Cursor<'_>) {
    for (kind, terms) in affinity.each_field() {
        let required = terms.field(REQUIRED);
        let preferred = terms.field(PREFERRED);
        for term in preferred.each() {
            term.field("weight").check((1..=100).contains(&term["weight"].int()), "must be in the range 1-100");
        }
        if kind == "nodeAffinity" {
            required.present().into_iter().for_each(node_selector::validate);
            preferred.each().for_each(|term| node_selector::validate_term_sparing(term.field("preference"), true));
        } else {
            required.each().for_each(pod_term);
            preferred.each().for_each(|term| pod_term(term.field("podAffinityTerm")));
        }
    }
}

fn pod_term(term: Cursor<'_>) {
    meta::label_selector(term.field("labelSelector"));
    meta::label_selector(term.field("namespaceSelector"));
    for namespace in term["namespaces"].strs() {
        term.field("namespace").text_is(namespace, DNS_LABEL);
    }
    label_keys(term);
    term.field("topologyKey").needed("can not be empty");
    term.field("topologyKey").is(QUALIFIED_NAME);
}

/// `matchLabelKeys` and `mismatchLabelKeys`. In a pod, the selector has gained a requirement for each by now, so only a
/// second one on the same key is the client's.
fn label_keys(term: Cursor<'_>) {
    let matching = term.field("matchLabelKeys");
    let differing = term.field("mismatchLabelKeys");
    let selector = &term["labelSelector"];
    for keys in [matching, differing].iter().filter(|keys| !keys.is_zero()) {
        if selector.is_null() {
            keys.forbidden("must not be specified when labelSelector is not set");
        } else {
            for key in keys.each() {
                key.is(QUALIFIED_NAME);
            }
        }
    }
    if matching.is_zero() {
        return;
    }
    let positions: HashMap<_, _> = matching.strs().zip(0..).collect();
    let mut selected: Seen<_> = selector["matchLabels"].entries().keys().collect();
    for key in selector["matchExpressions"].items().iter().map(|expression| &expression["key"]) {
        if let (false, Some(position)) = (selected.insert(key.str()), positions.get(key.str())) {
            term.item(*position).holding(key).invalid("exists in both matchLabelKeys and labelSelector");
        }
    }
    let differing: HashSet<_> = differing.strs().collect();
    for key in matching.each() {
        key.check(!differing.contains(key.str()), "exists in both matchLabelKeys and mismatchLabelKeys");
    }
}

pub(super) fn topology_spread(constraints: Cursor<'_>) {
    let mut last = HashMap::new();
    for (index, constraint) in constraints.each().enumerate() {
        let key = &constraint.value()["topologyKey"];
        let unsatisfiable = &constraint.value()["whenUnsatisfiable"];
        constraint.field("maxSkew").positive(ABOVE_ZERO);
        constraint.field("topologyKey").needed("can not be empty");
        constraint.field("whenUnsatisfiable").one_of(&["DoNotSchedule", "ScheduleAnyway"]);
        if let Some(earlier) = last.insert((key.str(), unsatisfiable.str()), index) {
            let pair = Value::from(format!("{{{}, {}}}", key.str(), unsatisfiable.str()));
            constraints.item(earlier).field("{topologyKey, whenUnsatisfiable}").holding(&pair).duplicate();
        }
        if let Some(domains) = constraint.field("minDomains").present() {
            domains.positive(ABOVE_ZERO);
            let action = unsatisfiable.str();
            let rule = format_args!("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}");
            domains.check(action == "DoNotSchedule", rule);
        }
        for policy in ["nodeAffinityPolicy", "nodeTaintsPolicy"] {
            constraint.field(policy).absent_or_one_of(&["Honor", "Ignore"]);
        }
        label_keys(constraint);
        meta::label_selector(constraint.field("labelSelector"));
    }
}

pub(super) fn gates(gates: Cursor<'_>) {
    let mut names = HashSet::new();
    for gate in gates.each() {
        let name = gate.holding(&gate.value()["name"]);
        name.is(QUALIFIED_NAME);
        name.unique(&mut names);
    }
}
