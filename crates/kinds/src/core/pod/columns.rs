//! A pod in `kubectl get`.

use std::collections::HashSet;

use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Value, value};

use super::{has_finished, is_sidecar};
use crate::table::{AGE, Cell, Column, NAME, or};

pub(super) const COLUMNS: &[Column] = &[
    NAME,
    Column::text("Ready", "How many of its containers are ready.", Cell::Of(ready)),
    Column::text("Status", "The state of its containers, in a word.", Cell::Of(|pod| Summary::of(pod).word.into())),
    Column::text("Restarts", "How often its containers have restarted, and when last.", Cell::At(restarts)),
    AGE,
    Column::text("IP", "Its first address.", Cell::Of(|pod| or(pod.at("status.podIPs")[0]["ip"].str(), "<none>")))
        .wide(),
    Column::text("Node", "The node that runs it.", Cell::TextOr("spec.nodeName", "<none>")).wide(),
    Column::text(
        "Nominated Node",
        "The node being cleared for it.",
        Cell::TextOr("status.nominatedNodeName", "<none>"),
    )
    .wide(),
    Column::text("Readiness Gates", "How many of its readiness gates are open.", Cell::Of(readiness_gates)).wide(),
];

pub(super) fn row_conditions(pod: &Value) -> Value {
    let phase = pod.at("status.phase");
    let message = match phase.str() {
        "Succeeded" => "The pod has completed successfully.",
        "Failed" => "The pod failed.",
        _ => return Value::Null,
    };
    value!([{"type": "Completed", "status": "True", "reason": phase, "message": message}])
}

fn ready(pod: &Value) -> Value {
    let sidecars = pod.at("spec.initContainers").items().iter().filter(|container| is_sidecar(container));
    format!("{}/{}", Summary::of(pod).ready, pod.at("spec.containers").items().len() + sidecars.count()).into()
}

fn restarts(pod: &Value, now: Timestamp) -> Value {
    let counted = Summary::of(pod).counted;
    let count = counted.iter().fold(0, |sum, status| status["restartCount"].int().saturating_add(sum));
    match counted.iter().filter_map(|status| status.at("lastState.terminated.finishedAt").time()).max() {
        Some(last) if count != 0 => format!("{count} ({} ago)", time::human(now.duration_since(last))).into(),
        _ => count.to_string().into(),
    }
}

fn readiness_gates(pod: &Value) -> Value {
    let gates = pod.at("spec.readinessGates").items();
    if gates.is_empty() {
        return "<none>".into();
    }
    let holding = pod.at("status.conditions").items().iter().filter(|condition| condition["status"] == "True");
    let holding: HashSet<_> = holding.map(|condition| condition["type"].str()).collect();
    format!("{}/{}", gates.iter().filter(|gate| holding.contains(gate["conditionType"].str())).count(), gates.len())
        .into()
}

/// What the containers' statuses amount to.
struct Summary<'a> {
    word: String,
    ready: usize,
    /// The statuses whose restarts are shown.
    counted: Vec<&'a Value>,
}

impl<'a> Summary<'a> {
    fn of(pod: &'a Value) -> Self {
        let status = &pod["status"];
        let gated = pod.condition("PodScheduled").is_some_and(|condition| condition["reason"] == "SchedulingGated");
        let word = match status["reason"].str() {
            _ if gated => "SchedulingGated",
            "" => status["phase"].str(),
            reason => reason,
        };
        let mut summary = Self { word: word.into(), ready: 0, counted: Vec::new() };
        let sidecars = pod.at("spec.initContainers").items().iter().filter(|container| is_sidecar(container));
        let sidecars: HashSet<_> = sidecars.map(|container| container["name"].str()).collect();
        if summary.read_init_containers(pod, &sidecars) || pod.condition_holds("Initialized") {
            summary.counted.retain(|status| sidecars.contains(status["name"].str()));
            summary.read_containers(pod);
        }
        if pod.is_deleting() && status["reason"] == "NodeLost" {
            summary.word = "Unknown".into();
        } else if pod.is_deleting() && !has_finished(pod) {
            summary.word = "Terminating".into();
        }
        summary
    }

    /// Reads the init containers' statuses, and returns whether all have completed.
    fn read_init_containers(&mut self, pod: &'a Value, sidecars: &HashSet<&str>) -> bool {
        for (done, status) in pod.at("status.initContainerStatuses").items().iter().enumerate() {
            self.counted.push(status);
            let ended = status.at("state.terminated");
            let waiting = status.at("state.waiting.reason").str();
            if ended.is_set() && ended["exitCode"].is_zero() {
                continue;
            }
            if sidecars.contains(status["name"].str()) && status["started"].is_true() {
                self.ready += usize::from(status["ready"].is_true());
                continue;
            }
            self.word = match waiting {
                _ if ended.is_set() => format!("Init:{}", ending(ended)),
                "" | "PodInitializing" => format!("Init:{done}/{}", pod.at("spec.initContainers").items().len()),
                reason => format!("Init:{reason}"),
            };
            return false;
        }
        true
    }

    /// Reads the containers' statuses. The first container that has a reason decides the STATUS column.
    fn read_containers(&mut self, pod: &'a Value) {
        let mut running = false;
        for status in pod.at("status.containerStatuses").items().iter().rev() {
            self.counted.push(status);
            let ended = status.at("state.terminated");
            let waiting = status.at("state.waiting.reason").str();
            if !waiting.is_empty() {
                self.word = waiting.into();
            } else if ended.is_set() {
                self.word = ending(ended);
            } else if status["ready"].is_true() && status.has("state.running") {
                running = true;
                self.ready += 1;
            }
        }
        if self.word == "Completed" && running {
            self.word = if pod.condition_holds("Ready") { "Running" } else { "NotReady" }.into();
        }
    }
}

fn ending(terminated: &Value) -> String {
    match (terminated["reason"].str(), terminated["signal"].int()) {
        ("", 0) => format!("ExitCode:{}", terminated["exitCode"].int()),
        ("", signal) => format!("Signal:{signal}"),
        (reason, _) => reason.into(),
    }
}
