//! When a workload's rollout is complete.

use roadstead_model::Value;

use super::{Standing, group_version};

/// A workload's pods, by its status.
struct Pods {
    wanted: i64,
    present: i64,
    available: i64,
    /// How many have yet to be made from the present template. Those that the update strategy leaves alone do not count.
    outdated: i64,
}

impl Pods {
    fn of(workload: &Value) -> Option<Self> {
        let count = |field: &str| workload["status"][field].int().max(0);
        let replicas = workload.at("spec.replicas").as_int().unwrap_or(1).max(0);
        let is_rolling = *workload.at("spec.updateStrategy.type") != "OnDelete";
        let counted = |to_update: i64| Self {
            wanted: replicas,
            present: count("replicas"),
            available: count("availableReplicas"),
            outdated: (to_update.max(0) - count("updatedReplicas")).max(0),
        };
        Some(match (group_version(workload).0, workload["kind"].str()) {
            ("apps", "Deployment") => counted(replicas),
            ("apps", "StatefulSet") if is_rolling => {
                counted(replicas - workload.at("spec.updateStrategy.rollingUpdate.partition").int().max(0))
            }
            ("apps", "StatefulSet" | "ReplicaSet") | ("", "ReplicationController") => counted(0),
            ("apps", "DaemonSet") => {
                let wanted = count("desiredNumberScheduled");
                let outdated = if is_rolling { (wanted - count("updatedNumberScheduled")).max(0) } else { 0 };
                Self { wanted, present: wanted, available: count("numberAvailable"), outdated }
            }
            _ => return None,
        })
    }
}

/// How far a rollout is, or `None` if the object is not a workload. The status, if there is one, must describe the
/// present generation.
pub(super) fn rollout(workload: &Value) -> Option<Standing> {
    let Pods { wanted, present, available, outdated } = Pods::of(workload)?;
    let late = workload.condition("Progressing").filter(|it| it["reason"] == "ProgressDeadlineExceeded");
    Some(match late {
        _ if !workload.has("status.observedGeneration") => Standing::pending("its status has not been reported yet"),
        Some(condition) => Standing::failed(condition, ""),
        None if outdated > 0 && workload.at("spec.paused").is_true() => Standing::pending("its rollout is paused"),
        None if outdated > 0 => Standing::pending(format_args!("{} of {wanted} pods are updated", wanted - outdated)),
        None if present > wanted => Standing::pending(format_args!("{present} pods exist, and {wanted} are to stay")),
        None if available < wanted => Standing::pending(format_args!("{available} of {wanted} pods are available")),
        None => Standing::Settled,
    })
}

/// How many of a workload's pods are up to date and available, or of a Job's have succeeded, and how many there are to be.
pub fn progress(object: &Value) -> Option<(i64, i64)> {
    if (group_version(object).0, object["kind"].str()) == ("batch", "Job") {
        let total = object.at("spec.completions").as_int().unwrap_or(1);
        return Some((object.at("status.succeeded").int().min(total), total));
    }
    let Pods { wanted, present, available, outdated } = Pods::of(object)?;
    if object.at("status.observedGeneration").int() < object.generation() {
        return Some((0, wanted));
    }
    // The status does not say which pods are the available ones, so all old ones are taken to be.
    let updated = (wanted - outdated).min(present);
    Some((available.saturating_sub(present - updated).clamp(0, updated), wanted))
}
