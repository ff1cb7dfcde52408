//! The next step of a rollout: which clusters get the target now, and whether a stage is done or has failed.

use std::time::Duration;

use roadstead_model::Str;
use tokio::time::Instant;

use super::stages::{Stage, Stages};
use super::state::{Progress, RolloutState};

/// How long a failure must last to stop a rollout. A status can be a moment behind the write that mends it.
const GRACE: Duration = Duration::from_secs(2);

/// In how many parts a soak is recorded. A new leader repeats at most one of them.
const SOAK_PARTS: u32 = 20;

/// One of a policy's clusters.
#[derive(Clone)]
pub(crate) struct Place {
    pub uid: Str,
    /// The position of its stage.
    pub stage: usize,
    /// Whether it is kept at the target.
    pub is_reached: bool,
    pub health: Health,
}

/// How a cluster is. Only one that has been reached can be `Settled`, or `Failed` for more than a hook.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Health {
    Settled,
    Unsettled,
    /// It has not been looked at yet. That neither helps nor harms a soak.
    Unknown,
    Paused,
    Unreachable,
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub message: String,
    /// Whether something that the revision has changed has run and failed. A write that was refused has not.
    pub is_final: bool,
}

/// What a step depends on besides the state and the clusters.
pub(crate) struct Circumstances<'a> {
    pub now: Instant,
    /// The approval that the policy has.
    pub approval: &'a str,
    /// Whether the rollout is to stand still, as while the policy is paused.
    pub is_suspended: bool,
    /// From when the revision may go beyond its first stage, since no further write of the same command has come.
    pub whole_at: Instant,
    /// The content of the hub's sources.
    pub sources: &'a str,
}

/// What a leader times for one attempt. They start anew with the next leader.
#[derive(Default)]
pub(crate) struct Clocks {
    id: Str,
    failing_since: Option<Instant>,
    soak: Option<Soak>,
}

struct Soak {
    stage: Str,
    since: Instant,
    /// How long the stage had soaked by then.
    before: Duration,
}

/// Where a rollout that is not over stands.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub stage: Str,
    pub waiting: Waiting,
    /// When to look again even if nothing happens.
    pub due: Option<Instant>,
}

/// What a stage waits for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Waiting {
    Approval,
    /// For the sources to stay unchanged for a while.
    Stillness,
    Clusters,
    /// For more unreachable clusters than it may go on without.
    Unreachable,
    /// For a cluster of an earlier stage, which has joined or is no longer settled.
    EarlierStage,
    Soak {
        until: Instant,
    },
    /// For the end of a pause or a halt.
    Resumption,
}

/// Takes the steps that are due. `None` if there is no stage to wait in.
pub(crate) fn advance(
    state: &mut RolloutState,
    stages: &Stages,
    places: &[Place],
    circumstances: &Circumstances<'_>,
    clocks: &mut Clocks,
) -> Option<Step> {
    if clocks.id != state.id {
        *clocks = Clocks { id: state.id.clone(), ..Clocks::default() };
    }
    let mut walk = Walk { state, stages, places, circumstances, clocks };
    match walk.state.progress.clone() {
        Progress::Over => None,
        Progress::Halted { until_settled } if !walk.has_recovered(until_settled.as_ref()) => walk.stay_halted(),
        _ => walk.go_on(),
    }
}

/// The uids of the unreachable clusters that their stages may go on without.
pub(crate) fn excused<'a>(stages: &Stages, places: &'a [Place]) -> Vec<&'a Str> {
    let of_stage = |(position, stage): (usize, &Stage)| {
        let members: Vec<_> = places.iter().filter(|place| place.stage == position).collect();
        let is_tolerated = tolerates_absences(stage, &members);
        members.into_iter().filter(move |place| is_tolerated && place.health == Health::Unreachable)
    };
    stages.list.iter().enumerate().flat_map(of_stage).map(|place| &place.uid).collect()
}

fn tolerates_absences(stage: &Stage, members: &[&Place]) -> bool {
    members.iter().filter(|place| place.health == Health::Unreachable).count() <= stage.max_unreachable(members.len())
}

struct Walk<'a> {
    state: &'a mut RolloutState,
    stages: &'a Stages,
    places: &'a [Place],
    circumstances: &'a Circumstances<'a>,
    clocks: &'a mut Clocks,
}

impl Walk<'_> {
    /// Only the cluster that failed can end a halt. If it leaves or dies, nothing speaks for the revision.
    fn has_recovered(&self, cluster_uid: Option<&Str>) -> bool {
        self.places.iter().any(|place| Some(&place.uid) == cluster_uid && place.health == Health::Settled)
    }

    fn stay_halted(&mut self) -> Option<Step> {
        // Without a base, no stored revision is known to be what the clusters had before.
        if self.stages.rolls_back
            && self.state.base.is_some()
            && let Some(previous) = self.state.previous()
        {
            let cause = format!("revision {} failed {}", self.state.target, self.state.cause);
            self.state.return_to(previous, self.circumstances.sources, cause);
            return None;
        }
        let failed = self.failure().map(|(place, _)| place.stage);
        self.in_open_stage(failed, Waiting::Resumption, None)
    }

    /// The failure that weighs most.
    fn failure(&self) -> Option<(&Place, &Failure)> {
        let failures = self.places.iter().filter_map(|place| match &place.health {
            Health::Failed(failure) => Some((place, failure)),
            _ => None,
        });
        failures.min_by_key(|(place, failure)| (!failure.is_final, place.stage))
    }

    /// A step in the given stage, or else in the first that has clusters and is not done.
    fn in_open_stage(&self, position: Option<usize>, waiting: Waiting, due: Option<Instant>) -> Option<Step> {
        let positions = self.places.iter().map(|place| place.stage);
        let open = positions.filter(|position| !self.state.done.contains(&self.stages.list[*position].name)).min();
        Some(Step { stage: self.stages.list[position.or(open)?].name.clone(), waiting, due })
    }

    fn go_on(&mut self) -> Option<Step> {
        if self.state.progress != Progress::UnderWay {
            self.state.progress = Progress::UnderWay;
            self.state.cause.clear();
        }
        if let Some((place, failure)) = self.failure().map(|(place, failure)| (place.clone(), failure.clone())) {
            return self.fail(&place, &failure);
        }
        self.clocks.failing_since = None;
        if self.circumstances.is_suspended {
            self.clocks.soak = None;
            return self.in_open_stage(None, Waiting::Resumption, None);
        }

        let mut earlier = Earlier::default();
        for (position, stage) in self.stages.list.iter().enumerate() {
            if let Err((waiting, due)) = self.pass(position, stage, &mut earlier) {
                return Some(Step { stage: stage.name.clone(), waiting, due });
            }
        }
        if let Some(position) = earlier.unsettled {
            return self.in_open_stage(Some(position), Waiting::Clusters, None);
        }
        // A revision that no cluster has run is not one to give to the clusters that join or return.
        if self.places.iter().any(|place| place.health == Health::Settled) {
            self.state.complete();
        }
        None
    }

    fn fail(&mut self, place: &Place, failure: &Failure) -> Option<Step> {
        self.end_soak();
        let due = *self.clocks.failing_since.get_or_insert(self.circumstances.now) + GRACE;
        if self.circumstances.now < due {
            return self.in_open_stage(Some(place.stage), Waiting::Clusters, Some(due));
        }
        self.state.progress = Progress::Halted { until_settled: (!failure.is_final).then(|| place.uid.clone()) };
        self.state.cause = format!("in stage {}, {}", self.stages.list[place.stage].name, failure.message);
        self.stay_halted()
    }

    /// Takes one stage as far as it can go. It is an error if the later ones have to wait.
    fn pass(
        &mut self,
        position: usize,
        stage: &Stage,
        earlier: &mut Earlier,
    ) -> Result<(), (Waiting, Option<Instant>)> {
        if !self.is_approved(position, stage) {
            return Err((Waiting::Approval, None));
        }
        let members: Vec<_> = self.places.iter().filter(|place| place.stage == position).collect();
        if members.is_empty() {
            return Ok(());
        }
        let is_done = self.state.done.contains(&stage.name);
        let is_tolerant = is_done || tolerates_absences(stage, &members);
        let holds_up = |place: &&&Place| match place.health {
            Health::Settled => false,
            Health::Unreachable => !is_tolerant,
            Health::Paused => !is_done,
            _ => true,
        };
        let unsettled: Vec<&Place> = members.iter().filter(holds_up).copied().collect();

        let (reached, waiting): (Vec<&Place>, Vec<&Place>) = unsettled.iter().partition(|place| place.is_reached);
        let next: Vec<_> = waiting.into_iter().filter(|place| place.health == Health::Unsettled).collect();
        let whole_at = self.circumstances.whole_at;
        if !next.is_empty() && earlier.has_clusters && self.circumstances.now < whole_at {
            return Err((Waiting::Stillness, Some(whole_at)));
        }
        if earlier.unsettled.is_none() {
            let room = stage.max_concurrent(members.len()).saturating_sub(reached.len());
            self.state.moved.extend(next.iter().take(room).map(|place| (place.uid.clone(), self.state.target)));
        }
        earlier.has_clusters = true;

        if is_done {
            earlier.unsettled = earlier.unsettled.or((!unsettled.is_empty()).then_some(position));
            return Ok(());
        }
        if unsettled.iter().any(|place| place.health != Health::Unknown) {
            self.end_soak();
        }
        match &unsettled[..] {
            [] => self.soak(stage)?,
            _ if earlier.unsettled.is_some() => return Err((Waiting::EarlierStage, None)),
            all if all.iter().all(|it| it.health == Health::Unreachable) => return Err((Waiting::Unreachable, None)),
            _ => return Err((Waiting::Clusters, None)),
        }
        if earlier.unsettled.is_some() {
            return Err((Waiting::EarlierStage, None));
        }
        self.end_soak();
        self.state.done.push(stage.name.clone());
        Ok(())
    }

    /// Takes in an approval. None is needed where nothing is left to change.
    fn is_approved(&mut self, position: usize, stage: &Stage) -> bool {
        let changes_any = || self.places.iter().any(|place| place.stage >= position && !place.is_reached);
        if !stage.needs_approval || self.state.approved.contains(&stage.name) || !changes_any() {
            return true;
        }
        let is_given = self.state.approval_of(&stage.name) == self.circumstances.approval;
        if is_given {
            self.state.approved.push(stage.name.clone());
        }
        is_given
    }

    /// Times a stage whose clusters have all settled. It is an error until they have stayed so for long enough.
    fn soak(&mut self, stage: &Stage) -> Result<(), (Waiting, Option<Instant>)> {
        let now = self.circumstances.now;
        let recorded = self.state.soaked.as_ref().filter(|(name, _)| *name == stage.name);
        let recorded = recorded.map_or(Duration::ZERO, |(_, soaked)| *soaked);
        self.clocks.soak.take_if(|soak| soak.stage != stage.name);
        let soak = self.clocks.soak.get_or_insert(Soak { stage: stage.name.clone(), since: now, before: recorded });

        let soaked = soak.before + now.saturating_duration_since(soak.since);
        if soaked >= stage.soak {
            return Ok(());
        }
        let part = (stage.soak / SOAK_PARTS).max(Duration::from_secs(1));
        if soaked >= recorded + part {
            self.state.soaked = Some((stage.name.clone(), Duration::from_secs(soaked.as_secs())));
        }
        let until = now + (stage.soak - soaked);
        Err((Waiting::Soak { until }, Some(until.min(now + part))))
    }

    fn end_soak(&mut self) {
        self.clocks.soak = None;
        self.state.soaked = None;
    }
}

/// What the stages before the present one come to.
#[derive(Default)]
struct Earlier {
    has_clusters: bool,
    /// The position of the first that is done, and yet has a cluster that is not settled.
    unsettled: Option<usize>,
}
