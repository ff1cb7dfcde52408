//! How far a policy's rollout is. Each step is one write of this record, so a new leader goes on from where it stands.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use roadstead_kinds::settled::Standing;
use roadstead_model::time::Timestamp;
use roadstead_model::{Map, Str, Value, value};
use roadstead_store::{Record, Revision, Snapshot};

use super::Capture;
use crate::fingerprint;
use crate::ledger::body;
use crate::policy::ParsedPolicy;

/// The name in the store of these records. Each is named by its policy's uid.
pub(crate) const ROLLOUTS: &str = "roadstead:rollouts";

/// The reasons for which a rollout fails a wait.
pub(crate) const HALTED: &str = "Halted";
pub(crate) const ROLLED_BACK: &str = "RolledBack";

/// How many revisions a policy has at most.
pub(super) const MAX_REVISIONS: usize = 10;

/// How much the revisions that nothing needs may have added to the store.
const MAX_SPARE_BYTES: u64 = 16 << 20;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct RolloutState {
    /// Names one attempt to reach `target`. Approvals and requests for a rollback are good for one attempt only.
    pub id: Str,
    /// The stored revisions, oldest first.
    pub revisions: Vec<Listed>,
    /// The number of the revision that the clusters are to reach.
    pub target: i64,
    pub progress: Progress,
    /// Whether the policy had `spec.rollout` when this was written.
    pub is_staged: bool,
    /// Whether the target is something other than the hub's sources.
    pub is_rolled_back: bool,
    /// Why the rollout has halted or was rolled back.
    pub cause: String,
    /// The revision of the clusters that are not in `moved`, such as one that joins. Without it they are left alone.
    pub base: Option<i64>,
    /// The revisions that rollouts have brought clusters to since the last complete one, by the uid of the Cluster.
    pub moved: BTreeMap<Str, i64>,
    /// The names of the stages that have been approved, and of those that are done.
    pub approved: Vec<Str>,
    pub done: Vec<Str>,
    /// The stage that soaks, and for how long a leader has seen it do so. No two clocks are ever compared.
    pub soaked: Option<(Str, Duration)>,
    /// The revision of the record that this was read from, which a write requires to be unchanged.
    pub stored_at: Option<Revision>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Progress {
    #[default]
    UnderWay,
    /// A copy has failed. If the revision may not be to blame, this has the uid of the Cluster whose recovery ends the halt.
    Halted { until_settled: Option<Str> },
    /// Every cluster is kept at the target.
    Over,
}

/// What the state says about one revision.
#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub number: i64,
    pub created: Timestamp,
    pub outcome: Outcome,
    content: Str,
    /// The size of the records that it has added.
    bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Outcome {
    Incomplete,
    Complete,
    /// It was complete, and a rollback has left it. No later rollback returns to it unless that names it.
    Rejected,
}

impl Outcome {
    const ALL: [Self; 3] = [Self::Incomplete, Self::Complete, Self::Rejected];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Incomplete => "Incomplete",
            Self::Complete => "Complete",
            Self::Rejected => "Rejected",
        }
    }
}

impl RolloutState {
    pub fn find(snapshot: &Snapshot, policy: &ParsedPolicy) -> Option<Arc<Self>> {
        let record = snapshot.find(ROLLOUTS, &policy.key.namespace, &policy.uid)?;
        Some(record.digest(|record| Arc::new(Self::read(record))).clone())
    }

    pub fn newest(&self) -> i64 {
        self.revisions.last().map_or(0, |listed| listed.number)
    }

    pub fn listed(&self, number: i64) -> Option<&Listed> {
        self.revisions.iter().find(|listed| listed.number == number)
    }

    /// Whether a capture has yet to become the newest revision. A policy's first revision waits for its first source.
    pub fn lacks(&self, capture: &Capture) -> bool {
        self.revisions.last().map_or(!capture.sources.is_empty(), |newest| newest.content != capture.content)
    }

    /// The revision that a cluster is kept at. Without one, its copies are left as they are.
    pub fn revision_of(&self, cluster_uid: &str) -> Option<i64> {
        self.moved.get(cluster_uid).copied().or(self.base).filter(|number| self.listed(*number).is_some())
    }

    /// The revision that a rollback returns to unless it names another.
    pub fn previous(&self) -> Option<i64> {
        if let Some(base) = self.base.filter(|base| *base != self.target) {
            return Some(base);
        }
        if self.is_rolled_back {
            return None;
        }
        let target = self.listed(self.target)?;
        let is_change = |listed: &&Listed| self.progress != Progress::Over || listed.content != target.content;
        let mut earlier = self.revisions.iter().rev().filter(|listed| listed.number < self.target).filter(is_change);
        let complete = earlier.clone().find(|listed| listed.outcome == Outcome::Complete);
        // Without stages, the clusters have had every revision.
        complete.or_else(|| earlier.find(|it| !self.is_staged && it.outcome != Outcome::Rejected)).map(|it| it.number)
    }

    /// What approves a stage of this attempt.
    pub fn approval_of(&self, stage: &str) -> Str {
        fingerprint::of([self.id.as_str(), stage])
    }

    /// What a wait makes of it, if the sources are those of the newest revision.
    pub fn standing(&self) -> Standing {
        let failed = |reason: &str, message| Standing::Failed { reason: reason.into(), message };
        let Self { target, cause, .. } = self;
        match self.progress {
            _ if self.revisions.is_empty() => Standing::Settled,
            Progress::Halted { .. } => failed(HALTED, format!("the rollout of revision {target} has halted: {cause}")),
            _ if self.is_rolled_back => failed(ROLLED_BACK, format!("it is rolled back to revision {target}: {cause}")),
            Progress::UnderWay => Standing::Pending(format!("revision {target} is being rolled out")),
            Progress::Over => Standing::Settled,
        }
    }

    /// Starts an attempt from the first stage.
    fn aim_at(&mut self, target: i64) {
        self.id = uuid::Uuid::new_v4().simple().to_string().into();
        self.target = target;
        self.progress = Progress::UnderWay;
        self.cause.clear();
        self.approved.clear();
        self.done.clear();
        self.soaked = None;
    }

    /// Makes a capture the newest revision, and the target.
    pub fn add(&mut self, capture: &Capture, created: Timestamp, bytes: u64) {
        let number = self.newest() + 1;
        // A cluster that has the same under an earlier number, as after `helm rollback`, need not wait for its stage.
        let same: Vec<_> =
            self.revisions.iter().filter(|it| it.content == capture.content).map(|it| it.number).collect();
        for kept in self.moved.values_mut().chain(&mut self.base).filter(|kept| same.contains(kept)) {
            *kept = number;
        }
        if !self.is_staged {
            self.base = None;
        }

        let content = capture.content.clone();
        self.revisions.push(Listed { number, created, outcome: Outcome::Incomplete, content, bytes });
        self.is_rolled_back = false;
        self.aim_at(number);
        self.trim(MAX_SPARE_BYTES);
    }

    /// Ends the attempt: every cluster is now kept at the target, and so is one that joins.
    pub fn complete(&mut self) {
        let target = self.target;
        for listed in self.revisions.iter_mut().filter(|listed| listed.number == target) {
            listed.outcome = Outcome::Complete;
        }
        self.progress = Progress::Over;
        self.base = (self.is_staged || self.is_rolled_back).then_some(target);
        self.moved.clear();
        self.soaked = None;
    }

    /// Takes the clusters to a stored revision: all at once if it has been through the stages, and otherwise through them.
    /// `sources` is the content of the hub's sources.
    pub fn return_to(&mut self, number: i64, sources: &str, cause: String) {
        let Some(wanted) = self.listed(number) else { return };
        let is_proven = wanted.outcome != Outcome::Incomplete || self.base == Some(number) || !self.is_staged;
        self.is_rolled_back = wanted.content != sources;
        for later in self.revisions.iter_mut().filter(|it| it.number > number && it.outcome == Outcome::Complete) {
            later.outcome = Outcome::Rejected;
        }
        self.aim_at(number);
        if self.is_rolled_back {
            self.cause = cause;
        }
        if is_proven {
            self.complete();
        }
    }

    /// Follows a policy that has gained `spec.rollout`. `has_target` is whether its clusters are known to have the target.
    /// Otherwise they are left alone until their stage, since any stored revision might be a step back for them.
    pub fn enter_stages(&mut self, has_target: bool) {
        self.is_staged = true;
        if has_target && self.listed(self.target).is_some() {
            self.base = Some(self.target);
        }
    }

    /// Follows a policy that has lost `spec.rollout`.
    pub fn leave_stages(&mut self) {
        self.is_staged = false;
        self.moved.clear();
        self.base = None;
        if self.is_rolled_back {
            self.complete();
        } else if self.progress != Progress::Over {
            self.aim_at(self.target);
        }
    }

    /// Forgets the oldest revisions, until they are few enough and those that nothing needs have at most so many bytes.
    pub fn trim(&mut self, spare_bytes: u64) {
        let vital = [Some(self.target), Some(self.newest()), self.base, self.previous()];
        let is_vital = |listed: &Listed| vital.contains(&Some(listed.number));
        let is_spare = |listed: &Listed| !is_vital(listed) && !self.moved.values().any(|it| *it == listed.number);
        loop {
            let is_too_many = self.revisions.len() > MAX_REVISIONS;
            let bytes: u64 = self.revisions.iter().filter(|it| is_spare(it)).map(|listed| listed.bytes.max(1)).sum();
            let oldest = match self.revisions.iter().position(is_spare) {
                Some(oldest) if is_too_many || bytes > spare_bytes => Some(oldest),
                _ => self.revisions.iter().position(|listed| is_too_many && !is_vital(listed)),
            };
            let Some(oldest) = oldest else { return };
            self.revisions.remove(oldest);
        }
    }

    fn read(record: &Record) -> Self {
        let stored = body(record);
        let listed = |entry: &Value| Listed {
            number: entry["number"].int(),
            created: entry["created"].time().unwrap_or_default(),
            outcome: Outcome::ALL.into_iter().find(|it| entry["outcome"] == it.as_str()).unwrap_or(Outcome::Incomplete),
            content: entry["content"].str().into(),
            bytes: entry["bytes"].int().unsigned_abs(),
        };
        let progress = match stored["phase"].str() {
            "UnderWay" => Progress::UnderWay,
            "Over" => Progress::Over,
            _ => Progress::Halted { until_settled: stored["clusterUID"].as_str().map(Str::from) },
        };
        let soaked = Duration::from_secs(stored["soakSeconds"].int().unsigned_abs());
        Self {
            id: stored["id"].str().into(),
            revisions: stored["revisions"].items().iter().map(listed).collect(),
            target: stored["target"].int(),
            progress,
            is_staged: stored["staged"].is_true(),
            is_rolled_back: stored["rolledBack"].is_true(),
            cause: stored["cause"].str().into(),
            base: stored["base"].as_int(),
            moved: stored["moved"].entries().iter().map(|(uid, number)| (uid.into(), number.int())).collect(),
            approved: stored["approved"].strs().map(Str::from).collect(),
            done: stored["done"].strs().map(Str::from).collect(),
            soaked: stored["stage"].as_str().map(|stage| (stage.into(), soaked)),
            stored_at: Some(record.revision()),
        }
    }

    pub(super) fn to_value(&self) -> Value {
        let listed = |listed: &Listed| {
            value!({
                "number": listed.number,
                "created": listed.created,
                "outcome": listed.outcome.as_str(),
                "content": &listed.content,
                "bytes": listed.bytes,
            })
        };
        let (phase, until_settled) = match &self.progress {
            Progress::UnderWay => ("UnderWay", None),
            Progress::Halted { until_settled } => ("Halted", until_settled.as_ref()),
            Progress::Over => ("Over", None),
        };
        value!({
            "id": &self.id,
            "revisions": self.revisions.iter().map(listed).collect::<Value>(),
            "target": self.target,
            "phase": phase,
            "clusterUID": until_settled,
            "staged": self.is_staged,
            "rolledBack": self.is_rolled_back,
            "cause": self.cause.as_str(),
            "base": self.base,
            "moved": self.moved.iter().map(|(uid, number)| (uid.clone(), *number)).collect::<Map>(),
            "approved": Value::from_iter(&self.approved),
            "done": Value::from_iter(&self.done),
            "stage": self.soaked.as_ref().map(|(stage, _)| stage),
            "soakSeconds": self.soaked.as_ref().map(|(_, soaked)| soaked.as_secs()),
        })
    }
}
