//! The status of a source, from those of its copies. It reads as rolled out, to any client, only when every copy is.

mod job;
#[cfg(test)]
mod tests;
mod workload;

use roadstead_api::Resource;
use roadstead_kinds::settled::{self, Standing};
use roadstead_model::time::Timestamp;
use roadstead_model::{Features, Gate, Value, schema, value};

pub(crate) use self::workload::withdraw;
use crate::copy_status::{CopyStatus, Phase};

static NO_STATUS: Value = Value::Null;

/// A source on one of its clusters.
pub(crate) struct ClusterPart {
    pub copy_status: CopyStatus,
    /// Its share of the replicas, if the source is divided.
    pub share: Option<i64>,
}

impl ClusterPart {
    fn status(&self) -> &Value {
        self.copy_status.copy.as_ref().map_or(&NO_STATUS, |copy| &copy.status)
    }

    /// The status, if it is that of the copy that is desired now.
    fn current_status(&self) -> &Value {
        if self.copy_status.is_current { self.status() } else { &NO_STATUS }
    }

    /// Sorts failures first, and then by phase.
    fn advancement(&self) -> (bool, Phase) {
        (self.copy_status.failure.is_none(), self.copy_status.phase)
    }
}

/// A source, in the version of its copies, and how those are.
pub(crate) struct StatusSummary<'a> {
    pub source: &'a Value,
    pub parts: &'a [ClusterPart],
    pub standing: &'a Standing,
    pub now: Timestamp,
    /// Those of the hub, which decide what a status there may say.
    pub features: Features,
}

type Summarize = fn(&StatusSummary<'_>) -> Option<Value>;

/// How the status of a resource's objects is summed up. Kinds that are not here have none, or keep the hub's own, as a
/// CRD or a quota does.
fn summarizer(resource: &Resource) -> Option<Summarize> {
    let version = &resource.form.version;
    let kind = resource.form.kind.as_str();
    resource.subresource("status")?;
    Some(match (version.group.as_str(), kind) {
        ("apps", _) | ("", "ReplicationController") => workload::status,
        ("batch", "Job") => job::status,
        ("batch", "CronJob") => job::cron_status,
        ("", "Service") | ("networking.k8s.io", "Ingress") => load_balancer,
        ("", "PersistentVolumeClaim") => claim,
        ("", "Pod") => pod,
        (group, _) if group != "roadstead.dev" && schema::of_kind(group, &version.version, kind).is_none() => custom,
        _ => return None,
    })
}

pub(crate) fn has_summary(resource: &Resource) -> bool {
    summarizer(resource).is_some()
}

impl StatusSummary<'_> {
    /// The source's new status, unless it is to keep the one that it has.
    pub fn status(&self, resource: &Resource) -> Option<Value> {
        let mut status = summarizer(resource)?(self)?;
        if let Some(path) =
            resource.form.strategy.scale().and_then(|scale| scale.status_replicas.strip_prefix("status."))
            && resource.edition().is_some()
            && status.has(path)
            && self.is_divided()
        {
            status.set(path, self.parts.iter().map(|part| part.status().at(path).int()).fold(0, i64::saturating_add));
        }
        Some(status)
    }

    fn is_divided(&self) -> bool {
        self.parts.iter().any(|part| part.share.is_some())
    }

    /// The least advanced part, with `progress` to decide between equals.
    fn least<Progress: Ord>(&self, progress: impl Fn(&ClusterPart) -> Progress) -> Option<&ClusterPart> {
        self.parts.iter().min_by_key(|part| (part.advancement(), progress(part)))
    }

    /// Whether a status would make the source look settled.
    fn looks_settled(&self, status: &Value) -> bool {
        let mut source = self.source.clone();
        source.set("status", status);
        settled::standing(&source, None) == Standing::Settled
    }

    /// The source's generation if the status is to describe it, and else the one before.
    fn generation(&self, is_described: bool) -> i64 {
        (self.source.generation() - i64::from(!is_described)).max(0)
    }

    /// The conditions of one part. Each holds only if it does on every cluster that reports it.
    fn conditions(&self, part: &ClusterPart) -> Vec<Value> {
        let all = || self.parts.iter().flat_map(|part| part.status()["conditions"].items());
        let weakest = |own: &Value| {
            let lacking = || all().find(|other| other["type"] == own["type"] && other["status"] != "True");
            let is_good = own["status"] == "True" && matches!(own["type"].str(), "Available" | "Ready");
            is_good.then(lacking).flatten().unwrap_or(own).clone()
        };
        part.status()["conditions"].items().iter().map(weakest).collect()
    }
}

/// Every cluster's addresses, once each has some.
fn load_balancer(summary: &StatusSummary<'_>) -> Option<Value> {
    let addresses = || summary.parts.iter().map(|part| part.current_status().at("loadBalancer.ingress").items());
    let mut status = summary.source["status"].clone();
    let is_balanced = summary.source["kind"] != "Service" || *summary.source.at("spec.type") == "LoadBalancer";
    let is_complete = is_balanced && !summary.parts.is_empty() && addresses().all(|addresses| !addresses.is_empty());
    status.set("loadBalancer.ingress", is_complete.then(|| addresses().flatten().collect::<Value>()));
    Some(status)
}

fn claim(summary: &StatusSummary<'_>) -> Option<Value> {
    let is_bound_here = summary.source.annotation("pv.kubernetes.io/bind-completed").is_some();
    let least = summary.least(|part| part.status()["phase"] == "Bound").filter(|_| !is_bound_here)?.current_status();
    let phase = least["phase"].as_str().unwrap_or("Pending");
    let mut status = value!({"phase": phase, "accessModes": &least["accessModes"], "capacity": &least["capacity"]});
    if summary.features.is_on(Gate::PersistentVolumeClaimUnusedSinceTime)
        && let Some(unused) = unused_condition(summary.parts)
    {
        status.push("conditions", unused);
    }
    Some(status)
}

/// A claim is in use if any copy is, and unused only since every copy says so.
fn unused_condition(parts: &[ClusterPart]) -> Option<&Value> {
    let conditions = parts
        .iter()
        .map(|part| part.current_status()["conditions"].items().iter().find(|condition| condition["type"] == "Unused"));
    if let Some(in_use) = conditions.clone().flatten().find(|condition| condition["status"] != "True") {
        return Some(in_use);
    }
    let all: Vec<_> = conditions.collect::<Option<_>>()?;
    all.into_iter().max_by_key(|condition| condition["lastTransitionTime"].time())
}

fn pod(summary: &StatusSummary<'_>) -> Option<Value> {
    let is_run_here = summary.source.has("spec.nodeName") && summary.source.has("status.hostIP");
    let least = summary.least(|part| part.status()["phase"] == "Succeeded").filter(|_| !is_run_here)?.current_status();
    let mut status = summary.source["status"].clone();
    for field in ["conditions", "message", "reason"] {
        status.copy_from(least, field);
    }
    for condition in status.each_mut("conditions") {
        condition.take("observedGeneration");
    }
    status.set("phase", least["phase"].as_str().unwrap_or("Pending"));
    Some(status)
}

/// The status of the least advanced copy, with the source's generations in place of the copy's.
fn custom(summary: &StatusSummary<'_>) -> Option<Value> {
    let Some(least) = summary.least(|_| ()) else { return Some(Value::Null) };
    let mut status = least.status().clone();
    let generation = least.copy_status.copy.as_ref().map_or(0, |it| it.generation);
    let translate = |report: &mut Value| {
        if let Some(observed) = report["observedGeneration"].as_int() {
            report
                .set("observedGeneration", summary.generation(least.copy_status.is_current && observed >= generation));
        }
    };
    translate(&mut status);
    // The Gateway API has conditions for each of these.
    for list in ["ancestors", "listeners", "parents"] {
        for entry in status.each_mut(list) {
            entry.each_mut("conditions").iter_mut().for_each(translate);
        }
    }
    for condition in status.each_mut("conditions") {
        translate(condition);
        let is_readiness = matches!(condition["type"].str(), "Available" | "Established" | "Ready");
        if is_readiness && condition["status"] == "True" && !least.copy_status.is_current {
            condition.set("status", "Unknown");
        }
    }
    Some(status)
}
