//! Carries out [rollouts](crate::rollout): stores revisions, moves clusters from one to the next, and reports on that.
//!
//! A policy's turn comes with each of its status reports. It decides from the stored state that the workers follow
//! already, and the workers hear of a decision only once it has been stored.

mod draft;
mod health;
mod kept;
mod refresh;
mod status;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use roadstead_kinds::roadstead::propagation::rollout::parse_request;
use roadstead_model::Str;
use roadstead_model::time::Timestamp;
use roadstead_store::{Scope, release_key};
use tokio::time::Instant;

use self::draft::Drafts;
pub(super) use self::kept::{KeptRevisions, Version};
use super::{Engine, EngineMessage};
use crate::policy::ParsedPolicy;
use crate::rollout::{self, Capture, Circumstances, Clocks, Progress, ROLLOUTS, RolloutState, Step, Waiting};

/// How long to wait when the store refuses a write.
const RETRY: Duration = Duration::from_secs(5);

/// What the leader remembers of one policy's rollouts. None of it is needed after a crash.
#[derive(Default)]
pub(super) struct Conductor {
    drafts: Drafts,
    clocks: Clocks,
    storing: Storing,
    timer: Option<Instant>,
    report: Report,
}

#[derive(Default)]
enum Storing {
    #[default]
    Idle,
    UnderWay {
        /// Why the try before this one was refused.
        refusal: Option<String>,
    },
    Refused {
        why: String,
        until: Instant,
    },
}

/// What the policy's last turn has found.
#[derive(Clone, Default, PartialEq)]
struct Report {
    state: Arc<RolloutState>,
    change: Change,
    step: Option<Step>,
    soak_ends: Option<Timestamp>,
    /// The names of the unreachable clusters that a complete rollout has gone on without.
    excused: HashSet<Str>,
}

/// Whether the policy and its sources are as in the newest revision.
#[derive(Clone, Default, PartialEq)]
enum Change {
    #[default]
    None,
    /// They are about to become a revision.
    Drafting,
    /// They cannot become one, for this reason.
    Blocked(String),
}

/// One turn of one policy.
struct Turn {
    policy: Arc<ParsedPolicy>,
    /// The state as it is to be stored.
    state: RolloutState,
    /// The revision that it adds.
    added: Option<Arc<Capture>>,
    due: Vec<Instant>,
}

impl Engine {
    /// Takes the steps of a policy's rollout that are due.
    pub(super) fn conduct(&mut self, uid: &Str) {
        let Some(policy) = self.policies.get(uid).map(|tracked| tracked.policy.clone()) else { return };
        let stored = match self.world.kept.of(uid) {
            Some(governed) => governed.state.clone(),
            None => RolloutState::find(&self.world.hub.snapshot, &policy).unwrap_or_default(),
        };
        if self.world.kept.of(uid).is_none() && !self.may_keep_spare_revisions() {
            self.publish(uid, Report::default());
            return self.discard_rollouts(stored.stored_at.map(|_| (policy.key.namespace.clone(), uid.clone())));
        }
        let Some(sources) = self.observe_sources(uid, &stored) else { return };

        let mut turn = Turn { policy, state: RolloutState::clone(&stored), added: None, due: Vec::new() };
        let change = self.revise(&mut turn, &sources);
        if change != Change::Drafting {
            take_request(&mut turn, &sources);
        }
        let mut report = Report { state: stored.clone(), change, ..Report::default() };
        if turn.state == *stored {
            self.walk(&mut turn, &sources, &mut report);
        }

        let conductor = &self.policies[uid].conductor;
        let is_changed = turn.state != *stored || (stored.stored_at.is_none() && report.change != Change::None);
        if is_changed {
            // What has been decided is told only once it is stored.
            report.step = conductor.report.step.clone().filter(|_| conductor.report.state.id == stored.id);
        }
        report.soak_ends = self.soak_end(&conductor.report, &report);
        self.publish(uid, report);
        self.set_timer(uid, turn.due.iter().copied().min());
        if is_changed {
            self.store(turn);
        }
    }

    /// Whether a policy without stages gets revisions. The release that knows only the first stored format would leave
    /// them unencrypted in its backups, and a policy that uses nothing new must not raise the format.
    fn may_keep_spare_revisions(&self) -> bool {
        let hub = &self.world.hub;
        hub.api.store().encryption().is_empty() || hub.snapshot.get(&release_key()).is_some()
    }

    /// Goes through the stages, or notices that a policy without any has reached its clusters.
    fn walk(&mut self, turn: &mut Turn, sources: &Capture, report: &mut Report) {
        let uid = &turn.policy.uid;
        let Some((stages, (names, places))) = turn.policy.stages.as_ref().zip(self.places(uid)) else {
            let is_open = turn.state.progress != Progress::Over && !turn.state.revisions.is_empty();
            if is_open && report.change == Change::None && self.has_settled_everywhere(uid) {
                turn.state.complete();
            }
            return;
        };
        if turn.state.progress == Progress::Over {
            let excused: HashSet<_> = rollout::excused(stages, &places).into_iter().collect();
            let named = names.into_iter().zip(&places).filter(|(_, place)| excused.contains(&place.uid));
            report.excused = named.map(|(name, _)| name).collect();
        }
        let is_starting = self.world.initial_sync_ends.is_some() || self.world.is_pausing;
        turn.due.extend(self.world.initial_sync_ends);
        let Some(conductor) = self.conductor(uid).filter(|_| !turn.state.revisions.is_empty()) else { return };
        let circumstances = Circumstances {
            now: Instant::now(),
            approval: &turn.policy.approved,
            is_suspended: turn.policy.is_paused || is_starting || report.change != Change::None,
            whole_at: conductor.drafts.whole_at(),
            sources: &sources.content,
        };
        report.step = rollout::advance(&mut turn.state, stages, &places, &circumstances, &mut conductor.clocks);
        turn.due.extend(report.step.as_ref().and_then(|step| step.due));
    }

    fn conductor(&mut self, uid: &str) -> Option<&mut Conductor> {
        self.policies.get_mut(uid).map(|tracked| &mut tracked.conductor)
    }

    /// When the soak ends by the cluster's clock. It is worked out once, since each reading would differ a little.
    fn soak_end(&self, old: &Report, new: &Report) -> Option<Timestamp> {
        let waiting = |report: &Report| report.step.as_ref().map(|step| step.waiting);
        let Waiting::Soak { until } = waiting(new)? else { return None };
        if waiting(old) == waiting(new) {
            return old.soak_ends;
        }
        self.world.hub.api.now().checked_add(until.saturating_duration_since(Instant::now())).ok()
    }

    /// Keeps a report for the policy's status, and has its sources' statuses written anew if they depend on it.
    fn publish(&mut self, uid: &Str, report: Report) {
        let is_drafting = report.change != Change::None;
        let standing = report.standing();
        let Some(tracked) = self.policies.get_mut(uid) else { return };
        let old = std::mem::replace(&mut tracked.conductor.report, report);
        let Some(governed) = self.world.kept.of_mut(uid) else { return };

        if old.standing() != standing || old.excused != tracked.conductor.report.excused {
            self.source_reports.extend(tracked.selected.iter().cloned());
        }
        if std::mem::replace(&mut governed.is_drafting, is_drafting) && !is_drafting {
            self.step_copies(uid, &[], |_| true);
        }
    }

    fn set_timer(&mut self, uid: &Str, due: Option<Instant>) {
        let Some(conductor) = self.conductor(uid) else { return };
        if let Some(former) = std::mem::replace(&mut conductor.timer, due) {
            self.review_timers.remove(&(former, uid.clone()));
        }
        self.review_timers.extend(due.map(|due| (due, uid.clone())));
    }

    fn store(&mut self, Turn { policy, state, added, .. }: Turn) {
        let api = self.world.hub.api.clone();
        let Some(conductor) = self.conductor(&policy.uid) else { return };
        let refusal = match &conductor.storing {
            Storing::UnderWay { .. } => return,
            Storing::Refused { why, .. } => Some(why.clone()),
            Storing::Idle => None,
        };
        conductor.storing = Storing::UnderWay { refusal };
        let before = conductor.report.state.clone();
        self.world.spawn(async move {
            let refusal = match rollout::store(&api, &policy, &state, added.as_deref()).await {
                Ok(()) => {
                    status::announce(&api, &policy, &before, &state).await;
                    None
                }
                Err(error) if error.is_conflict() => None,
                Err(error) => {
                    tracing::warn!(policy = ?policy.key.to_string(), error = ?error.message, "cannot store its rollout");
                    if added.is_none() {
                        tokio::time::sleep(Duration::from_secs(1)).await;
                    }
                    added.map(|_| error.message.clone())
                }
            };
            EngineMessage::RolloutStored { uid: policy.uid.clone(), refusal }
        });
    }

    /// Takes in the end of a write. `refusal` is why the store has not taken a revision.
    pub(super) fn finish_storing(&mut self, uid: Str, refusal: Option<String>) {
        if let Some(conductor) = self.conductor(&uid) {
            conductor.storing = match refusal {
                Some(why) => Storing::Refused { why, until: Instant::now() + RETRY },
                None => Storing::Idle,
            };
        }
        self.policy_reports.extend([uid]);
    }

    /// Deletes the revisions of the policies that are gone.
    fn sweep_rollouts(&self) {
        let states = self.world.hub.snapshot.scan(&Scope::resource(ROLLOUTS), None);
        let stale = states.filter(|state| !self.policies.contains_key(&state.key().name));
        self.discard_rollouts(stale.map(|state| (state.key().namespace.clone(), state.key().name.clone())));
    }

    /// Deletes the revisions of the policies with these namespaces and uids. Whatever fails is found again.
    fn discard_rollouts(&self, policies: impl IntoIterator<Item = (Str, Str)>) {
        let policies: Vec<_> = policies.into_iter().collect();
        if policies.is_empty() {
            return;
        }
        let api = self.world.hub.api.clone();
        self.world.hub.api.spawn(async move {
            for (namespace, uid) in policies {
                rollout::discard(&api, &namespace, &uid).await.ok();
            }
        });
    }
}

/// Carries out the rollback that the policy's annotation asks for, if that is meant for the present attempt.
fn take_request(turn: &mut Turn, sources: &Capture) {
    if let Some((id, number)) = parse_request(&turn.policy.rollback)
        && id == turn.state.id
    {
        turn.state.return_to(number, &sources.content, "a rollback was asked for".into());
    }
}
