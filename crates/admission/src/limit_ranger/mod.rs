//! LimitRanger: containers get their namespace's default resources, and pods and claims keep within its bounds.

#[cfg(test)]
mod tests;

use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_kinds::core::pod::amounts::{self, Amounts};
use roadstead_model::{Map, Quantity, Value};
use roadstead_store::stored;

const RANGES: &str = "limitranges";
const ANNOTATION: &str = "kubernetes.io/limit-ranger";

/// The most containers times entries of one range. Defaults multiply in the same way, so this bounds the pod's growth.
const MAX_PAIRS: usize = 100_000;

/// How many breaches one refusal names.
const MAX_BREACHES: usize = 32;

pub(super) struct LimitRanger;

impl Plugin for LimitRanger {
    fn applies(&self, request: &Request<'_>) -> bool {
        let is_resize = request.target.resource.name.is("", "pods") && request.target.subresource_name() == "resize";
        let is_claim = request.is("", "persistentvolumeclaims") && request.operation != Operation::Delete;
        // A range that came later must not keep finalizers from being removed.
        (request.creates("", "pods") || is_resize || is_claim) && !request.old.is_some_and(Value::is_deleting)
    }

    fn mutate(&self, request: &Request<'_>, object: &mut Value) -> Result<()> {
        for record in request.in_namespace(RANGES).filter(|_| request.target.resource.name.is("", "pods")) {
            set_defaults(limits(request, stored::cached(&record)?, object)?, object);
            // The defaults of the pod as a whole follow from what its containers ask for.
            if object.has("spec.resources") {
                request.target.resource.form.complete(object);
            }
        }
        Ok(())
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        for record in request.in_namespace(RANGES) {
            let limits = limits(request, stored::cached(&record)?, object)?;
            match breaches(limits, request.target.resource.name.is("", "pods"), &object["spec"]).as_slice() {
                [] => {}
                [only] => return Err(request.forbid(object, only)),
                many => return Err(request.forbid(object, format_args!("[{}]", many.join(", ")))),
            }
        }
        Ok(())
    }
}

fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    spec["containers"].items().iter().chain(spec["initContainers"].items())
}

/// A range's limits, unless applying them to this object would be too much work.
fn limits<'a>(request: &Request<'_>, range: &'a Value, object: &Value) -> Result<&'a [Value]> {
    let limits = range.at("spec.limits").items();
    let entries: usize = limits.iter().flat_map(|it| it.entries().values()).map(|list| list.entries().len()).sum();
    if entries.saturating_mul(containers(&object["spec"]).count()) > MAX_PAIRS {
        let why = format!("its containers times the entries of the limit range {} pass {MAX_PAIRS}", range.name());
        return Err(request.forbid(object, why));
    }
    Ok(limits)
}

fn set_defaults(limits: &[Value], pod: &mut Value) {
    let Some(limit) = limits.iter().find(|limit| limit["type"] == "Container") else { return };
    let mut notes = Vec::new();
    for (list, sort) in [("spec.containers", "container"), ("spec.initContainers", "init container")] {
        for container in pod.each_mut(list) {
            for (defaults, side, word) in
                [("defaultRequest", "resources.requests", "request"), ("default", "resources.limits", "limit")]
            {
                let missing: Map =
                    limit[defaults].entries().iter().filter(|(name, _)| container.at(side)[*name].is_null()).collect();
                if !missing.is_empty() {
                    let names = missing.keys().collect::<Vec<_>>().join(", ");
                    notes.push(format!("{names} {word} for {sort} {}", container["name"].str()));
                    container.entry(side).make_object().extend(missing);
                }
            }
        }
    }
    if !notes.is_empty() {
        pod.set_annotation(ANNOTATION, &format!("LimitRanger plugin set: {}", notes.join("; ")));
    }
}

fn breaches(limits: &[Value], is_pod: bool, spec: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for limit in limits {
        match (limit["type"].str(), is_pod) {
            ("Container", true) => {
                containers(spec).for_each(|it| Asked::of(&it["resources"]).check_limit(limit, &mut found))
            }
            ("Pod", true) => {
                let [requests, limits] = ["requests", "limits"].map(|side| amounts::pod_total(spec, side));
                Asked { requests, limits }.check_limit(limit, &mut found);
            }
            ("PersistentVolumeClaim", false) => {
                Asked { limits: Amounts::new(), ..Asked::of(&spec["resources"]) }.check_limit(limit, &mut found);
            }
            _ => {}
        }
    }
    found
}

/// What a container, a pod or a claim asks for.
struct Asked<'a> {
    requests: Amounts<'a>,
    limits: Amounts<'a>,
}

impl<'a> Asked<'a> {
    fn of(resources: &'a Value) -> Self {
        let read = |side: &str| resources[side].entries().iter().map(|(name, it)| (name, it.quantity())).collect();
        Self { requests: read("requests"), limits: read("limits") }
    }

    fn check_limit(&self, limit: &Value, found: &mut Vec<String>) {
        let sort = limit["type"].str();
        // A claim has no limit, so its request is all that a maximum can bound.
        let is_claim = sort == "PersistentVolumeClaim";
        for list in ["min", "max", "maxLimitRequestRatio"] {
            for (name, bound) in limit[list].entries().iter().map(|(name, bound)| (name, bound.quantity())) {
                let sides = [("request", self.requests.get(name).copied()), ("limit", self.limits.get(name).copied())];
                let [request, limit] = sides;
                let breach = match list {
                    "min" => outside(sides, |amount| amount < bound)
                        .map(|how| format!("minimum {name} usage per {sort} is {bound}{how}")),
                    "max" => outside(if is_claim { sides } else { [limit, request] }, |amount| amount > bound)
                        .map(|how| format!("maximum {name} usage per {sort} is {bound}{how}")),
                    _ if is_claim => None,
                    _ => too_far_apart(sides, bound)
                        .map(|how| format!("{name} max limit to request ratio per {sort} is {bound}, but {how}")),
                };
                found.extend(breach.filter(|breach| found.len() < MAX_BREACHES && !found.contains(breach)));
            }
        }
    }
}

/// A request or a limit: the word, and the amount if one is stated.
type Side = (&'static str, Option<Quantity>);

/// Checks a request and a limit against a bound. The first side has to be stated, and neither may be beyond the bound.
fn outside(sides: [Side; 2], is_beyond: impl Fn(Quantity) -> bool) -> Option<String> {
    if let (word, None) = sides[0] {
        return Some(format!(".  No {word} is specified"));
    }
    sides
        .into_iter()
        .find_map(|(word, amount)| Some(format!(", but {word} is {}", amount.filter(|it| is_beyond(*it))?)))
}

fn too_far_apart(sides: [Side; 2], most: Quantity) -> Option<String> {
    if let Some((word, _)) = sides.iter().find(|(_, amount)| amount.is_none_or(Quantity::is_zero)) {
        return Some(format!("no {word} is specified or {word} is 0"));
    }
    let [request, limit] = sides.map(|(_, amount)| amount.unwrap_or_default());
    let is_over = i128::from(limit.millis()) * 1000 > i128::from(request.millis()) * i128::from(most.millis());
    is_over.then(|| format!("provided ratio is {:.6}", limit.as_float() / request.as_float()))
}
