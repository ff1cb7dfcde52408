//! A policy's `spec.rollout`, parsed.

use std::time::Duration;

use roadstead_kinds::int_or_percent;
use roadstead_kinds::roadstead::propagation::rollout::REST;
use roadstead_model::{Selector, Str, Value, value};
use roadstead_store::Record;

use crate::policy::{matches, selector};

pub(crate) struct Stages {
    /// The stages in their order. The last matches every cluster.
    pub list: Vec<Stage>,
    /// Whether a failure takes the clusters back, and does not only halt.
    pub rolls_back: bool,
}

pub(crate) struct Stage {
    pub name: Str,
    pub soak: Duration,
    pub needs_approval: bool,
    clusters: Selector,
    max_concurrent: Value,
    max_unreachable: Value,
}

impl Stages {
    pub fn parse(rollout: &Value) -> Option<Self> {
        rollout.as_object()?;
        let rest = value!({"name": REST});
        let stage = |entry: &Value| Stage {
            name: entry["name"].str().into(),
            soak: Duration::from_secs(entry["soakSeconds"].int().unsigned_abs()),
            needs_approval: entry["approval"].is_true(),
            clusters: selector(&entry["clusterSelector"]),
            max_concurrent: entry["maxConcurrent"].clone(),
            max_unreachable: if entry.has("maxUnreachable") { entry } else { rollout }["maxUnreachable"].clone(),
        };
        Some(Self {
            list: rollout["stages"].items().iter().chain([&rest]).map(stage).collect(),
            rolls_back: rollout["onFailure"] == "Rollback",
        })
    }

    /// The position of a cluster's stage.
    pub fn position_of(&self, cluster: &Record) -> usize {
        self.list.iter().position(|stage| matches(&stage.clusters, cluster)).unwrap_or(self.list.len() - 1)
    }
}

impl Stage {
    /// How many of so many clusters may be on their way to a revision at a time. It is at least one.
    pub fn max_concurrent(&self, clusters: usize) -> usize {
        if self.max_concurrent.is_null() { clusters } else { share(&self.max_concurrent, clusters).max(1) }
    }

    /// How many of so many clusters it may go on without.
    pub fn max_unreachable(&self, clusters: usize) -> usize {
        share(&self.max_unreachable, clusters)
    }
}

fn share(amount: &Value, total: usize) -> usize {
    int_or_percent::floor(amount, total.try_into().unwrap_or(i64::MAX)).try_into().unwrap_or(0)
}
