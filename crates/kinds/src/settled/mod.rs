//! The one definition of settled and failed, which waits, operations and propagation share.
//!
//! It follows kstatus, by which Helm and Flux wait. `docs/operations.md` has the rules, and where they are stricter.

mod claim;
mod gateway;
mod obstacle;
#[cfg(test)]
mod tests;
mod workload;

use std::fmt::Display;
use std::str::FromStr;

use roadstead_model::Value;
use roadstead_model::schema::{self, Shape};

pub use claim::{awaits_consumer, class_of_unbound, class_of_unused, delays_binding};
pub use obstacle::{explained, obstacle};
pub use workload::progress;

/// The conditions that say whether an object is ready. The first that it has decides.
const READINESS: [&str; 5] = ["Ready", "Established", "Available", "Programmed", "Accepted"];

/// How far an object is from what is waited for.
#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It has reached the goal.
    Settled,
    /// It may still reach the goal. The text says what is missing.
    Pending(String),
    /// It will not reach the goal unless it is changed.
    Failed {
        /// One word, such as `ProgressDeadlineExceeded`.
        reason: String,
        /// The explanation, which may be empty.
        message: String,
    },
}

impl Standing {
    fn pending(why: impl Display) -> Self {
        Self::Pending(why.to_string())
    }

    /// The failure that a condition or a status explains.
    fn failed(explanation: &Value, default_reason: &str) -> Self {
        let reason = Some(explanation["reason"].str()).filter(|reason| !reason.is_empty()).unwrap_or(default_reason);
        Self::Failed { reason: reason.into(), message: explanation["message"].str().into() }
    }
}

/// Whether an object, which has its `apiVersion` and `kind`, has settled or failed.
///
/// With the `shape` of a custom kind, an object is pending until it has the conditions or the observed generation that
/// its schema announces. Without it, one that has no status has settled.
///
/// A claim is pending until it is bound. Only its StorageClass can tell that it [waits for a consumer](awaits_consumer).
pub fn standing(object: &Value, shape: Option<&Shape>) -> Standing {
    match by_status(object, shape) {
        Standing::Pending(missing) => Standing::Pending(explained(&missing, obstacle(object))),
        standing => standing,
    }
}

fn by_status(object: &Value, shape: Option<&Shape>) -> Standing {
    if is_outdated(object, &object["status"]) {
        return Standing::pending(format_args!("generation {} has not been observed yet", object.generation()));
    }
    let holding = |kind| object.condition(kind).filter(|it| it["status"] == "True" && !is_outdated(object, it));
    if let Some(stalled) = holding("Stalled") {
        return Standing::failed(stalled, "Stalled");
    }
    let (group, version) = group_version(object);
    let standing = match (group, object["kind"].str(), object.at("status.phase").str()) {
        ("batch", "Job", _) | ("roadstead.dev", "Operation", _) => match (holding("Failed"), holding("Complete")) {
            (Some(failed), _) => Standing::failed(failed, "Failed"),
            (None, Some(_)) => Standing::Settled,
            (None, None) => Standing::pending(object.at("status.message").as_str().unwrap_or("it has not finished")),
        },
        ("", "Pod", "Failed") => Standing::failed(&object["status"], "PodFailed"),
        ("", "Pod", "Succeeded") => Standing::Settled,
        ("", "Pod" | "Node", _) | ("apiregistration.k8s.io", "APIService", _) => readiness(object, true),
        ("", "PersistentVolumeClaim", _) => claim::binding(object),
        ("", "Service", _) if lacks_address(object) => Standing::pending("its load balancer has no address yet"),
        ("apiextensions.k8s.io", "CustomResourceDefinition", _) => {
            match object.condition("NamesAccepted").filter(|it| it["status"] == "False") {
                Some(refusal) => Standing::failed(refusal, "NamesNotAccepted"),
                None => readiness(object, true),
            }
        }
        _ if let Some(standing) = gateway::acceptance(object) => standing,
        (_, kind, _) => workload::rollout(object).unwrap_or_else(|| {
            // Several of Kubernetes' kinds, such as Service, have conditions that nothing ever writes.
            let shape = shape.filter(|_| schema::of_kind(group, version, kind).is_none());
            let announces = |field| shape.and_then(|it| declared(declared(it, "status")?, field)).is_some();
            let is_unreported = |field| announces(field) && object["status"][field].is_zero();
            let is_silent = object.at("status.conditions").is_zero() && !object.has("status.observedGeneration");
            readiness(object, is_silent && (is_unreported("conditions") || is_unreported("observedGeneration")))
        }),
    };
    match standing {
        Standing::Settled if object.is_deleting() => Standing::pending("it is being deleted"),
        Standing::Settled if let Some(busy) = holding("Reconciling") => Standing::Pending(describe(busy)),
        standing => standing,
    }
}

fn lacks_address(service: &Value) -> bool {
    *service.at("spec.type") == "LoadBalancer" && service.at("status.loadBalancer.ingress").is_zero()
}

fn declared<'a>(shape: &'a Shape, name: &str) -> Option<&'a Shape> {
    let Shape::Struct(fields) = shape else { return None };
    Some(&fields.field(name)?.shape)
}

fn group_version(object: &Value) -> (&str, &str) {
    let api_version = object["apiVersion"].str();
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Whether a status or a condition says that it describes another generation. One that came with a restored object can be ahead.
fn is_outdated(object: &Value, report: &Value) -> bool {
    report["observedGeneration"]
        .as_int()
        .is_some_and(|observed| object.generation() > 0 && observed != object.generation())
}

fn readiness(object: &Value, expects_report: bool) -> Standing {
    match READINESS.into_iter().find_map(|kind| object.condition(kind)) {
        Some(condition) => condition_standing(object, condition, "True"),
        None if expects_report => Standing::pending("its status has not been reported yet"),
        None => Standing::Settled,
    }
}

fn condition_standing(object: &Value, condition: &Value, wanted: &str) -> Standing {
    let [kind, status] = ["type", "status"].map(|field| condition[field].str());
    if is_outdated(object, &object["status"]) || is_outdated(object, condition) {
        return Standing::pending(format_args!("the condition {kind} describes an earlier generation"));
    }
    if status.eq_ignore_ascii_case(wanted) {
        return Standing::Settled;
    }
    Standing::Pending(describe(condition))
}

fn describe(condition: &Value) -> String {
    with_remarks(format!("the condition {} is {}", condition["type"].str(), condition["status"].str()), condition)
}

/// A text, followed by the reason and the message of a condition or a state.
fn with_remarks(text: String, report: &Value) -> String {
    let remarks = ["reason", "message"].map(|field| report[field].str()).into_iter().filter(|it| !it.is_empty());
    remarks.fold(text, |text, remark| text + ": " + remark)
}

/// What is waited for.
#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    /// `ready`: the object has settled.
    Ready,
    /// `deleted`: the object is gone.
    Deleted,
    /// `condition=Type` or `condition=Type=Status`. As in kubectl, case does not matter.
    Condition {
        /// The condition's type.
        kind: String,
        /// The status that it is to have.
        status: String,
    },
}

impl FromStr for Goal {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let condition = text.strip_prefix("condition=").map(|rest| rest.split_once('=').unwrap_or((rest, "True")));
        let is_status = |status: &str| ["True", "False", "Unknown"].iter().any(|it| it.eq_ignore_ascii_case(status));
        match (text, condition) {
            ("ready", _) => Ok(Self::Ready),
            ("deleted", _) => Ok(Self::Deleted),
            (_, Some((kind, status))) if !kind.is_empty() && is_status(status) => {
                Ok(Self::Condition { kind: kind.into(), status: status.into() })
            }
            _ => Err("must be ready, deleted, condition=TYPE or condition=TYPE=False"),
        }
    }
}

impl Goal {
    /// How far an object that still exists is from this goal. See [`standing`] for the arguments.
    pub fn standing(&self, object: &Value, shape: Option<&Shape>) -> Standing {
        match self {
            Self::Ready => standing(object, shape),
            Self::Deleted if !object.is_deleting() => Standing::pending("its deletion has not begun"),
            Self::Deleted => Standing::Pending(obstacle(object).unwrap_or_else(|| "it is being deleted".into())),
            Self::Condition { kind, status } => {
                let mut conditions = object.at("status.conditions").items().iter();
                let own = match conditions.find(|condition| condition["type"].str().eq_ignore_ascii_case(kind)) {
                    Some(condition) => condition_standing(object, condition, status),
                    None => Standing::pending(format_args!("it has no condition {kind}")),
                };
                let Standing::Pending(missing) = own else { return own };
                match by_status(object, shape) {
                    failed @ Standing::Failed { .. } => failed,
                    _ => Standing::Pending(explained(&missing, obstacle(object))),
                }
            }
        }
    }
}
