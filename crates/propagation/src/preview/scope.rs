//! Which clusters a plan asks about: those that the caller has chosen, and of those the ones that the change touches.

use std::collections::HashSet;

use roadstead_api::Result;
use roadstead_fleet::CLUSTER_LABEL;
use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_model::{Selector, Status, Str, Value};
use roadstead_store::{Key, Record};

use super::change::PlannedCopy;
use crate::hub::{HubView, PolicyClaim};
use crate::ledger::Placement;
use crate::render::{Desired, RenderInputs, RenderedSource};

const MAX_COPIES: usize = 100_000;

/// What one state of the hub makes of a source.
pub(super) struct Rendering {
    pub source: Record,
    pub inputs: RenderInputs,
    pub rendered: Result<RenderedSource, String>,
}

impl Rendering {
    /// `None` if the object under the key is no source.
    pub async fn of(hub: &HubView, key: &Key) -> Option<Self> {
        let source = hub.snapshot.get(key).filter(|record| !record.is_deleting())?;
        let claim = hub.claim(&source)?;
        let clusters = hub.destinations(&claim);
        Some(Self::new(hub, source, claim, clusters).await)
    }

    pub async fn new(hub: &HubView, source: Record, claim: PolicyClaim, clusters: Vec<Record>) -> Self {
        let shares = Placement::find(&hub.snapshot, source.key()).map(|it| it.shares.clone()).unwrap_or_default();
        let inputs = RenderInputs::new(hub, claim, clusters, shares);
        let rendered = inputs.render_record(&source).await;
        Self { source, inputs, rendered }
    }

    /// Whether the other has the same in store for a cluster.
    pub fn agrees_with(&self, other: &Self, cluster: &str) -> bool {
        let adopts = |it: &Self| it.inputs.claim_on(cluster).policy.adopts;
        self.content(cluster) == other.content(cluster) && adopts(self) == adopts(other)
    }

    /// The digest and the replicas of a cluster's copy, or why none can be made. `None` if it is to have none.
    fn content(&self, cluster: &str) -> Option<Result<(&Str, Option<i64>), &String>> {
        match &self.rendered {
            Ok(rendered) => {
                Some(rendered.copies.get(cluster)?.as_deref().map(|it: &Desired| (&it.digest, it.replicas)))
            }
            Err(why) => Some(Err(why)),
        }
    }
}

/// Gathers the questions of a plan, and keeps those that are to be asked.
pub(super) struct Questions {
    chosen: Selector,
    is_only_touched: bool,
    all: Vec<PlannedCopy>,
    touched_clusters: HashSet<Str>,
    /// How many of the questions are sure to be asked.
    certain: usize,
}

impl Questions {
    pub fn new(spec: &Value) -> Result<Self> {
        let chosen = Selector::parse(spec["clusters"].str())
            .map_err(|error| Status::bad_request(format_args!("spec.clusters: {error}")))?;
        let is_only_touched = spec["onlyTouched"].is_true();
        Ok(Self { chosen, is_only_touched, all: Vec::new(), touched_clusters: HashSet::new(), certain: 0 })
    }

    /// Whether the caller has chosen a cluster, by its labels in either state of the hub.
    pub fn is_chosen(&self, views: [&HubView; 2], name: &str) -> bool {
        let matches = |cluster: &Record| {
            self.chosen.matches_by(|key| if key == CLUSTER_LABEL { Some(name) } else { cluster.label(key) })
        };
        self.chosen.is_everything() || views.iter().filter_map(|it| it.snapshot.find(CLUSTERS, "", name)).any(matches)
    }

    pub fn add(&mut self, question: PlannedCopy) -> Result<()> {
        if question.is_touched {
            self.touched_clusters.insert(question.cluster.clone());
        }
        self.certain += usize::from(question.is_touched || !self.is_only_touched);
        self.all.push(question);
        within_limit(self.certain)
    }

    /// The questions to ask. A change that touches no cluster leaves those that `is_named` picks, which show drift.
    pub fn finish(mut self, is_named: impl Fn(&PlannedCopy) -> bool) -> Result<Vec<PlannedCopy>> {
        match (self.is_only_touched, self.touched_clusters.is_empty()) {
            (true, true) => self.all.retain(is_named),
            (true, false) => self.all.retain(|question| self.touched_clusters.contains(&question.cluster)),
            (false, _) => {}
        }
        within_limit(self.all.len())?;
        Ok(self.all)
    }
}

fn within_limit(copies: usize) -> Result<()> {
    if copies > MAX_COPIES {
        return Err(Status::too_large(format_args!("a plan may be about {MAX_COPIES} copies at most")));
    }
    Ok(())
}
