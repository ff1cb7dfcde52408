//! What a claim asks for, in a ResourceClaim or in a template.

use std::collections::HashSet;

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Features, Gate, Release, Str, Value};

use super::rules::{self, Selectors, bounded};
use super::taints;
use crate::phrases::ABOVE_ZERO;

const MAX_REQUESTS: usize = 32;
const MAX_ALTERNATIVES: usize = 8;
const MAX_CONSTRAINTS: usize = 32;

const ONE_DEMAND: &str = "exactly one of `exactly` or `firstAvailable` is required";

/// Kubernetes says this of a constraint that has neither.
const ONE_ATTRIBUTE: &str =
    r#"exactly one of "matchAttribute" or "distinctAttribute" is required, but multiple fields are set"#;

/// Visits each request that names a class: those under `exactly` and those under `firstAvailable`.
fn each_demand(spec: &mut Value, visit: fn(&mut Value)) {
    for request in spec.each_mut("devices.requests") {
        request.at_mut("exactly").map(visit);
        request.each_mut("firstAvailable").iter_mut().for_each(visit);
    }
}

pub(super) fn apply_defaults(spec: &mut Value) {
    each_demand(spec, default_demand);
}

pub(super) fn default_demand(demand: &mut Value) {
    taints::default_tolerations(demand);
    demand.set_default("allocationMode", "ExactCount");
    if demand["allocationMode"] == "ExactCount" {
        demand.set_default("count", 1);
    }
}

/// Drops tolerations and `distinctAttribute` if their gates are off and `old` has none. The type table cannot say this,
/// because 1.34 keeps both whatever its gates are.
pub(super) fn drop_disabled(spec: &mut Value, old: &Value, features: Features) {
    if !features.since(Release::V1_35) {
        return;
    }

    let old_requests = old.at("devices.requests").items().iter();
    let mut old_demands = old_requests.flat_map(|it| it["firstAvailable"].items().iter().chain(it.get("exactly")));
    if !features.is_on(Gate::DRADeviceTaints) && !old_demands.any(|demand| demand.has("tolerations")) {
        each_demand(spec, |demand| _ = demand.take("tolerations"));
    }

    let was_distinct = old.at("devices.constraints").items().iter().any(|it| it.has("distinctAttribute"));
    if !features.is_on(Gate::DRAConsumableCapacity) && !was_distinct {
        for constraint in spec.each_mut("devices.constraints") {
            constraint.take("distinctAttribute");
        }
    }
}

pub(super) fn validate(spec: Cursor<'_>, is_update: bool) {
    // The spec cannot change, and from 1.35 an update is refused for that alone.
    if is_update && spec.features().since(Release::V1_35) {
        return;
    }
    let age = if is_update { Selectors::Stored } else { Selectors::New };

    let devices = spec.field("devices");
    let mut names = HashSet::new();
    for request in bounded(&devices.field("requests"), MAX_REQUESTS) {
        validate_name(request, &mut names);
        validate_request(request, age);
    }

    let requests = RequestNames::of(spec.value());
    for constraint in bounded(&devices.field("constraints"), MAX_CONSTRAINTS) {
        requests.validate_list(constraint.field("requests"));
        validate_attribute(constraint);
    }
    for configuration in bounded(&devices.field("config"), rules::MAX_CONFIGS) {
        requests.validate_list(configuration.field("requests"));
        rules::configuration(configuration);
    }
}

fn validate_name(request: Cursor<'_>, seen: &mut HashSet<Str>) {
    request.field("name").is(DNS_LABEL);
    rules::unique_by(request, "name", seen);
}

fn validate_request(request: Cursor<'_>, age: Selectors) {
    let (exactly, alternatives) = (request.field("exactly"), request.field("firstAvailable"));
    match (exactly.is_set(), !alternatives.is_zero()) {
        (false, false) => request.missing(ONE_DEMAND),
        (true, true) => {
            request.invalid_showing(Value::Null, format_args!("{ONE_DEMAND}, but multiple fields are set"));
            if request.features().since(Release::V1_35) {
                return;
            }
        }
        _ => {}
    }

    if exactly.is_set() {
        validate_demand(exactly, age);
    }
    let mut names = HashSet::new();
    for alternative in bounded(&alternatives, MAX_ALTERNATIVES) {
        validate_name(alternative, &mut names);
        validate_demand(alternative, age);
    }
}

fn validate_demand(demand: Cursor<'_>, age: Selectors) {
    let class = demand.field("deviceClassName");
    let mode = demand.field("allocationMode");
    let count = demand.field("count");
    if class.required() {
        class.is(DNS_SUBDOMAIN);
    }
    rules::selectors(demand.field("selectors"), age);
    if mode.str() == "All" {
        count.check(count.is_zero(), "must not be specified when allocationMode is 'All'");
    } else if mode.one_of(&["All", "ExactCount"]) {
        count.positive(ABOVE_ZERO);
    }
    taints::validate_tolerations(demand.field("tolerations"));
}

/// Validates the attribute in which a constraint's devices must agree or differ. With both, only the first is checked.
fn validate_attribute(constraint: Cursor<'_>) {
    let (matched, features) = (constraint.field("matchAttribute"), constraint.features());
    let Some(attribute) = matched.present().or(constraint.field("distinctAttribute").present()) else {
        if features.is_on(Gate::DRAConsumableCapacity) {
            return constraint.missing(ONE_ATTRIBUTE);
        }
        return matched.missing("");
    };

    rules::attribute_name(attribute);
    let has_domain = attribute.str().contains('/');
    if features.since(Release::V1_35) {
        attribute.check(has_domain, "a fully qualified name must be a domain and a name separated by a slash");
    } else {
        attribute.check(has_domain || attribute.is_zero(), "must include a domain");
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
