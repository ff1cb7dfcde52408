//! What a CRD's status should say.

use std::collections::HashSet;

use roadstead_kinds::apiextensions::CLEANUP;
use roadstead_model::time::Timestamp;
use roadstead_model::{Value, value};

pub(crate) const APPROVAL: &str = "api-approved.kubernetes.io";

/// The names that the other CRDs of a group have been given.
#[derive(Default)]
pub(crate) struct TakenNames<'a> {
    resources: HashSet<&'a str>,
    kinds: HashSet<&'a str>,
}

impl<'a> TakenNames<'a> {
    pub fn add_crd(&mut self, crd: &'a Value) {
        let names = crd.at("status.acceptedNames");
        self.resources.extend([names["plural"].str(), names["singular"].str()]);
        self.resources.extend(names["shortNames"].strs());
        self.kinds.extend([names["kind"].str(), names["listKind"].str()]);
    }

    pub fn add_resource(&mut self, resources: impl Iterator<Item = &'a str>, kinds: [&'a str; 2]) {
        self.resources.extend(resources);
        self.kinds.extend(kinds);
    }
}

/// The `status` that a CRD should have, given the names that other CRDs have taken.
pub(crate) fn wanted(crd: &Value, taken: &TakenNames<'_>, now: Timestamp) -> Value {
    let mut updated = value!({"status": &crd["status"]});
    let conflict = accept_names(crd.at("spec.names"), updated.entry("status.acceptedNames"), taken);
    let mut say = |kind: &str, holds: bool, reason: &str, message: &str| {
        let status = if holds { "True" } else { "False" };
        let mut condition =
            value!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": now});
        // The server sets none, and keeps one that a client has set.
        if let Some(old) = crd.at("status.conditions").items().iter().find(|old| old["type"] == kind) {
            condition.copy_from(old, "observedGeneration");
        }
        updated.set_condition(condition);
    };
    if let Some((holds, reason, message)) = approval(crd) {
        say("KubernetesAPIApprovalPolicyConformant", holds, reason, &message);
    }
    match &conflict {
        Some((reason, message)) => say("NamesAccepted", false, reason, message),
        None => say("NamesAccepted", true, "NoConflicts", "no conflicts found"),
    }
    match conflict {
        // Once it is served, a conflict over a new name takes nothing away.
        _ if crd.condition_holds("Established") => {}
        Some(_) => say("Established", false, "NotAccepted", "not all names are accepted"),
        None => say("Established", true, "InitialNamesAccepted", "the initial names have been accepted"),
    }
    match (crd.is_deleting(), crd.has_finalizer(CLEANUP)) {
        (true, true) => {
            say("Terminating", true, "InstanceDeletionInProgress", "CustomResource deletion is in progress")
        }
        (true, false) => say("Terminating", false, "InstanceDeletionCompleted", "removed all instances"),
        (false, _) => {}
    }
    updated.take("status")
}

/// Accepts each name that is free, and returns the reason and the message for the last one that is not.
fn accept_names(asked: &Value, accepted: &mut Value, taken: &TakenNames<'_>) -> Option<(&'static str, String)> {
    let mut conflict = None;
    for (field, taken, reason) in [
        ("plural", &taken.resources, "PluralConflict"),
        ("singular", &taken.resources, "SingularConflict"),
        ("shortNames", &taken.resources, "ShortNamesConflict"),
        ("kind", &taken.kinds, "KindConflict"),
        ("listKind", &taken.kinds, "ListKindConflict"),
    ] {
        let held: HashSet<_> = each(&accepted[field]).collect();
        let clashes = each(&asked[field]).filter(|name| taken.contains(name) && !held.contains(name));
        match &clashes.map(|name| format!("{name:?} is already in use")).collect::<Vec<_>>()[..] {
            [] => accepted.copy_from(asked, field),
            [one] => conflict = Some((reason, one.clone())),
            several => conflict = Some((reason, format!("[{}]", several.join(", ")))),
        }
    }
    accepted.copy_from(asked, "categories");
    conflict
}

/// The names in a CRD's `spec.names` or `status.acceptedNames` that can conflict with another CRD's.
pub(crate) fn all_names(names: &Value) -> impl Iterator<Item = &str> {
    let fields = ["plural", "singular", "shortNames", "kind", "listKind"];
    fields.into_iter().flat_map(|field| each(&names[field])).filter(|name| !name.is_empty())
}

/// The names in a field that holds one name, or a list of them.
fn each(names: &Value) -> impl Iterator<Item = &str> {
    names.as_str().into_iter().chain(names.strs())
}

/// The approval condition of a CRD in one of Kubernetes' own domains, from its annotation: status, reason and message.
fn approval(crd: &Value) -> Option<(bool, &'static str, String)> {
    let group = format!(".{}", crd.at("spec.group").str());
    let said = crd.annotation(APPROVAL).unwrap_or_default();
    (group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io")).then(|| match said {
        "" => (false, "MissingAnnotation", format!("protected groups must have the annotation {APPROVAL}")),
        _ if said.starts_with("unapproved") => (false, "UnapprovedAnnotation", format!("not approved: {said:?}")),
        _ if url::Url::parse(said).is_ok() => (true, "ApprovedAnnotation", format!("approved in {said}")),
        _ => (false, "InvalidAnnotation", format!("{APPROVAL} must be a URL, or start with \"unapproved\"")),
    })
}
