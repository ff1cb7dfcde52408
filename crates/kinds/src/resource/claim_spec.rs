//! What a claim asks for, in a ResourceClaim or in a template.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::{Cursor, Str, Value};

use super::drop_fields;
use super::rules::{self, bounded};
use crate::phrases::ABOVE_ZERO;

const MAX_REQUESTS: usize = 32;
const MAX_ALTERNATIVES: usize = 8;
const MAX_CONSTRAINTS: usize = 32;

const ONE_DEMAND: &str = "exactly one of `exactly` or `firstAvailable` is required";

/// Visits each request that names a class: those under `exactly` and those under `firstAvailable`.
fn each_demand(spec: &mut Value, visit: fn(&mut Value)) {
    for request in spec.each_mut("devices.requests") {
        request.at_mut("exactly").map(visit);
        request.each_mut("firstAvailable").iter_mut().for_each(visit);
    }
}

pub(super) fn apply_defaults(spec: &mut Value) {
    each_demand(spec, |demand| {
        default_tolerations(demand);
        demand.set_default("allocationMode", "ExactCount");
        if demand["allocationMode"] == "ExactCount" {
            demand.set_default("count", 1);
        }
    });
}

pub(super) fn default_tolerations(holder: &mut Value) {
    holder.each_mut("tolerations").iter_mut().for_each(|toleration| toleration.set_default("operator", "Equal"));
}

pub(super) fn prepare(spec: &mut Value) {
    each_demand(spec, |demand| drop_fields(demand, &["capacity"]));
}

pub(super) fn validate(spec: Cursor<'_>) {
    let devices = spec.field("devices");
    let mut names = HashSet::new();
    for request in bounded(&devices.field("requests"), MAX_REQUESTS) {
        validate_name(request, &mut names);
        let exactly = request.field("exactly");
        let alternatives = request.field("firstAvailable");
        match (exactly.is_set(), !alternatives.is_zero()) {
            (false, false) => request.missing(ONE_DEMAND),
            (true, true) => {
                request.invalid_showing(Value::Null, format_args!("{ONE_DEMAND}, but multiple fields are set"))
            }
            _ => {}
        }
        exactly.present().map(validate_demand);
        let mut names = HashSet::new();
        for alternative in bounded(&alternatives, MAX_ALTERNATIVES) {
            validate_name(alternative, &mut names);
            validate_demand(alternative);
        }
    }
    let requests = RequestNames::of(spec.value());
    for constraint in bounded(&devices.field("constraints"), MAX_CONSTRAINTS) {
        requests.validate_list(constraint.field("requests"));
        // Kubernetes keeps and checks `distinctAttribute` although its feature is off.
        let distinct = constraint.field("distinctAttribute").present().filter(|_| !constraint.has("matchAttribute"));
        let attribute = distinct.unwrap_or(constraint.field("matchAttribute"));
        if attribute.required_set() {
            rules::attribute_name(attribute);
            attribute.check(attribute.is_zero() || attribute.str().contains('/'), "must include a domain");
        }
    }
    for configuration in bounded(&devices.field("config"), rules::MAX_CONFIGS) {
        requests.validate_list(configuration.field("requests"));
        rules::configuration(configuration);
    }
}

fn validate_name(request: Cursor<'_>, seen: &mut HashSet<Str>) {
    let name = request.field("name");
    name.is(DNS_LABEL);
    name.unique(seen);
}

fn validate_demand(demand: Cursor<'_>) {
    let class = demand.field("deviceClassName");
    let mode = demand.field("allocationMode");
    let count = demand.field("count");
    if class.required() {
        class.is(DNS_SUBDOMAIN);
    }
    rules::selectors(demand.field("selectors"));
    if mode.str() == "All" {
        count.check(count.is_zero(), "must not be specified when allocationMode is 'All'");
    } else if mode.one_of(&["All", "ExactCount"]) {
        count.positive(ABOVE_ZERO);
    }
    for toleration in demand.field("tolerations").each() {
        toleration.field("key").is_empty_or(QUALIFIED_NAME);
        let operator = toleration.field("operator");
        let value = toleration.field("value");
        if operator.str() == "Exists" {
            value.check(value.is_zero(), "must be empty for operator `Exists`");
        } else if operator.one_of(&["Equal", "Exists"]) {
            value.is(LABEL_VALUE);
        }
        toleration.field("effect").absent_or_one_of(&["NoExecute", "NoSchedule"]);
    }
}

/// What the rest of a claim may refer to: `request`, or `request/alternative`.
pub(super) struct RequestNames<'a>(HashSet<(&'a str, Option<&'a str>)>);

impl<'a> RequestNames<'a> {
    pub(super) fn of(spec: &'a Value) -> Self {
        let names = spec.at("devices.requests").items().iter().flat_map(|request| {
            let alternatives = request["firstAvailable"].items().iter().map(|it| Some(it["name"].str()));
            alternatives.chain([None]).map(|alternative| (request["name"].str(), alternative))
        });
        Self(names.collect())
    }

    pub(super) fn validate(&self, reference: Cursor<'_>) {
        let text = reference.str();
        let named = text.split_once('/').map_or((text, None), |(request, alternative)| (request, Some(alternative)));
        const RULE: &str =
            "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'";
        if reference.check(text.split('/').count() <= 2, RULE) {
            for part in text.split('/') {
                reference.text_is(part, DNS_LABEL);
            }
            reference.check(self.0.contains(&named), RULE);
        }
    }

    pub(super) fn validate_list(&self, references: Cursor<'_>) {
        let mut seen = HashSet::new();
        for reference in bounded(&references, MAX_REQUESTS) {
            self.validate(reference);
            reference.unique(&mut seen);
        }
    }
}
