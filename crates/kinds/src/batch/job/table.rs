//! A Job's row in `kubectl get`.

use roadstead_model::Value;
use roadstead_model::time::{self, Timestamp};

use super::status::holds;
use crate::table::{AGE, Cell, Column, NAME};
use crate::workload::{CONTAINERS, IMAGES, SELECTOR};

pub(super) const COLUMNS: &[Column] = &[
    NAME,
    Column::text("Status", "How far it has come.", Cell::Of(state)),
    Column::text("Completions", "How many of the pods needed have succeeded.", Cell::Of(completions)),
    Column::text("Duration", "How long it has run.", Cell::At(duration)),
    AGE,
    CONTAINERS,
    IMAGES,
    SELECTOR,
];

fn state(job: &Value) -> Value {
    let first_of = |kinds: &[&'static str]| kinds.iter().copied().find(|kind| holds(job, kind));
    first_of(&["Complete", "Failed"])
        .or(job.is_deleting().then_some("Terminating"))
        .or_else(|| first_of(&["Suspended", "FailureTarget", "SuccessCriteriaMet"]))
        .unwrap_or("Running")
        .into()
}

fn completions(job: &Value) -> Value {
    let succeeded = job.at("status.succeeded").int();
    match (job.at("spec.completions").as_int(), job.at("spec.parallelism").int()) {
        (None, workers @ 2..) => format!("{succeeded}/1 of {workers}"),
        (needed, _) => format!("{succeeded}/{}", needed.unwrap_or(1)),
    }
    .into()
}

fn duration(job: &Value, now: Timestamp) -> Value {
    let end = job.at("status.completionTime").time().unwrap_or(now);
    job.at("status.startTime").time().map(|start| time::human(end.duration_since(start))).unwrap_or_default().into()
}
