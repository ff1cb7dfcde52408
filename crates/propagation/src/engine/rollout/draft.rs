//! Decides when a policy and its sources become a revision.
//!
//! `helm upgrade` and `kubectl apply` write one object after another, and nothing marks the last. So changes are gathered
//! until there have been none for a moment, and a revision leaves its first stage only after a longer one.

use std::sync::Arc;
use std::time::Duration;

use roadstead_store::Key;
use tokio::time::Instant;

use super::{Change, Storing, Turn};
use crate::engine::Engine;
use crate::engine::sources::Tracked;
use crate::hub::AS_HOOK;
use crate::ledger::Entry;
use crate::rollout::{Capture, PolicyRevision, RolloutState};

/// How long the sources must stay unchanged to become a revision, and for that to go beyond its first stage.
const QUIET: Duration = Duration::from_secs(1);
const STILL: Duration = Duration::from_secs(5);

/// After this long they become a revision even if they keep changing.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Drafts {
    latest: Option<Draft>,
    /// Since when the latest has differed from the newest revision.
    differs_since: Option<Instant>,
    /// An earlier state that the clusters of a policy without stages have had, and that is to be stored first.
    passed: Option<Draft>,
    last_passed: Option<Instant>,
}

#[derive(Clone)]
struct Draft {
    capture: Arc<Capture>,
    /// The policy's generation and the tickets of its sources, which change whenever the capture would.
    made_from: (i64, Vec<u64>),
    since: Instant,
    /// Whether every cluster has been seen to settle on it, which happens only without stages.
    has_settled: bool,
}

impl Drafts {
    /// From when the sources are taken to be whole.
    pub fn whole_at(&self) -> Instant {
        self.latest.as_ref().map_or_else(Instant::now, |draft| draft.since) + STILL
    }
}

impl Engine {
    /// A policy's draft by what the engine has taken in. `None` while it lacks one of the sources.
    fn draft(&self, tracked: &Tracked) -> Option<Draft> {
        let sources = tracked.selected.iter().map(|key| self.world.sources.get(key)).collect::<Option<Vec<_>>>()?;
        let made_from = (tracked.policy.generation, sources.iter().map(|source| source.ticket).collect());
        let latest = tracked.conductor.drafts.latest.as_ref();
        if let Some(same) = latest.filter(|latest| latest.made_from == made_from) {
            return Some(same.clone());
        }
        let own = sources.iter().filter_map(|source| {
            let claim = source.claim().keepers().find(|claim| claim.policy.uid == tracked.policy.uid)?;
            Some((source.record.clone(), claim.clone()))
        });
        let capture = Arc::new(Capture::new(&tracked.policy, self.world.hub.snapshot.revision(), own));
        Some(match latest.filter(|latest| latest.capture.content == capture.content) {
            Some(same) => Draft { capture, made_from, ..*same },
            None => Draft { capture, made_from, since: Instant::now(), has_settled: false },
        })
    }

    /// Remembers what the clusters have if the policy under a key has just gained stages. Call it before the engine
    /// takes in that edit, and the changes of sources that have come with it.
    pub(in crate::engine) fn note_baseline(&mut self, key: &Key) {
        let Some(staged) = self.world.hub.policy(key).filter(|policy| policy.stages.is_some()) else { return };
        let unstaged = self.policies.get(&staged.uid).filter(|_| self.world.kept.of(&staged.uid).is_none());
        // A source that was read from a snapshot which had the stages already has never gone to the clusters.
        let has_gone_out = |key| self.world.sources.get(key).is_some_and(|it| !self.world.kept.governs(it.claim()));
        let unstaged = unstaged.filter(|tracked| tracked.selected.iter().all(has_gone_out));
        if let Some(baseline) = unstaged.and_then(|tracked| self.draft(tracked))
            && let Some(conductor) = self.conductor(&staged.uid)
        {
            conductor.drafts.passed = Some(baseline);
        }
    }

    /// The policy and its sources as they are now.
    pub(super) fn observe_sources(&mut self, uid: &str, state: &RolloutState) -> Option<Arc<Capture>> {
        let tracked = self.policies.get(uid)?;
        let mut draft = self.draft(tracked)?;
        let is_live = self.world.kept.of(uid).is_none();
        draft.has_settled |= is_live && state.lacks(&draft.capture) && self.has_settled_everywhere(uid);

        // A second change to the same object is another command, however soon it follows.
        let drafts = &tracked.conductor.drafts;
        let is_passed = |former: &&Draft| {
            let stored = PolicyRevision::find(&self.world.hub.snapshot, &tracked.policy, state.newest());
            let is_changed_twice = |(key, (part, _)): (&Key, &(_, _))| {
                stored.as_ref().and_then(|stored| stored.parts.get(key)) != Some(part)
                    && draft.capture.sources.get(key).map(|(part, _)| part) != Some(part)
            };
            state.lacks(&former.capture)
                && (state.revisions.is_empty() || former.capture.sources.iter().any(is_changed_twice))
        };
        let may_pass = is_live && drafts.last_passed.is_none_or(|then| then.elapsed() >= QUIET);
        let former =
            drafts.latest.as_ref().filter(|former| may_pass && former.since != draft.since && former.has_settled);
        let passed = former.filter(is_passed).cloned();

        let drafts = &mut self.conductor(uid)?.drafts;
        if passed.is_some() {
            drafts.passed = passed;
            drafts.last_passed = Some(Instant::now());
        }
        Some(drafts.latest.insert(draft).capture.clone())
    }

    /// Adds the revision that is due, and follows a policy that has gained or lost its stages.
    pub(super) fn revise(&mut self, turn: &mut Turn, sources: &Arc<Capture>) -> Change {
        let uid = turn.policy.uid.clone();
        let is_changed = turn.state.lacks(sources) || (turn.state.revisions.is_empty() && self.has_copies(&uid));
        let obstacle = is_changed.then(|| self.obstacle(turn, sources)).flatten();
        let is_rendered = |key| self.world.sources.get(key).is_some_and(|source| source.rendered.is_some());
        let is_ready = is_changed && obstacle.is_none() && sources.sources.keys().all(is_rendered);
        let Some(conductor) = self.conductor(&uid) else { return Change::None };

        if !is_changed && matches!(conductor.storing, Storing::Refused { .. }) {
            conductor.storing = Storing::Idle;
        }
        let now = Instant::now();
        let (refusal, retry) = match &conductor.storing {
            Storing::Refused { why, until } => (Some(why.clone()), Some(*until).filter(|until| *until > now)),
            Storing::UnderWay { refusal } => (refusal.clone(), None),
            Storing::Idle => (None, None),
        };
        let drafts = &mut conductor.drafts;
        drafts.differs_since = is_changed.then(|| drafts.differs_since.unwrap_or(now));
        drafts.passed.take_if(|_| refusal.is_some() || turn.state.is_staged);
        let has_baseline = drafts.passed.as_ref().is_some_and(|passed| !turn.state.lacks(&passed.capture));
        drafts.passed.take_if(|_| has_baseline && turn.policy.stages.is_none());

        let due = drafts.latest.as_ref().zip(drafts.differs_since);
        let due = due.map(|(latest, began)| retry.unwrap_or((latest.since + QUIET).min(began + PATIENCE)));
        let passed = drafts.passed.clone().filter(|_| !has_baseline);
        let latest = drafts.latest.clone().filter(|_| is_ready && due.is_some_and(|due| due <= now));
        turn.due.extend(due.filter(|due| *due > now));

        match (turn.policy.stages.is_some(), turn.state.is_staged) {
            // The state is stored before any source, so that it leads to those that a crash leaves behind.
            _ if turn.state.stored_at.is_none() && (is_changed || passed.is_some()) => {}
            _ if let Some(passed) = passed => self.add(turn, passed),
            (true, false) => turn.state.enter_stages(has_baseline || !is_changed || turn.state.is_rolled_back),
            (false, true) => turn.state.leave_stages(),
            _ if let Some(latest) = latest => self.add(turn, latest),
            _ if is_changed && refusal.is_some() => turn.state.trim(0),
            _ => {}
        }
        match obstacle.or(refusal) {
            _ if !is_changed => Change::None,
            Some(why) => Change::Blocked(why),
            None => Change::Drafting,
        }
    }

    fn add(&mut self, turn: &mut Turn, draft: Draft) {
        let hub = &self.world.hub;
        let bytes = draft.capture.missing_records(&hub.snapshot).map(|(_, it)| it.as_bytes().len() as u64).sum();
        turn.state.add(&draft.capture, hub.api.now(), bytes);
        if draft.has_settled && !turn.state.is_staged {
            turn.state.complete();
        }
        if self.is_short_of_room() {
            turn.state.trim(0);
        }
        turn.added = Some(draft.capture);
        if let Some(conductor) = self.conductor(&turn.policy.uid) {
            conductor.drafts.differs_since = None;
        }
    }

    fn has_copies(&self, uid: &str) -> bool {
        let mut entries = Entry::of_policy(&self.world.hub.snapshot, uid);
        self.world.kept.of(uid).is_some() && entries.any(|entry| entry.is_copy() && entry.selector != AS_HOOK)
    }

    /// Whether half of the quota is taken. The rest is for objects, and for the revisions that rollouts need.
    fn is_short_of_room(&self) -> bool {
        let store = self.world.hub.api.store();
        store.quota().is_some_and(|quota| store.used_bytes() > quota / 2)
    }

    /// Why the sources cannot become a revision. One that lacked what a typo or a lost right hides would not be whole.
    fn obstacle(&self, turn: &mut Turn, sources: &Capture) -> Option<String> {
        if self.world.kept.of(&turn.policy.uid).is_none() && self.is_short_of_room() {
            turn.state.trim(0);
            return Some("over half of the storage quota is taken".into());
        }
        let unreadable = |key: &Key| {
            let why = self.world.sources.get(key)?.rendered.as_ref()?.as_ref().err()?;
            Some(format!("{}/{}: {why}", key.resource, key.name))
        };
        self.refusal_of_rules(&turn.policy).or_else(|| sources.sources.keys().find_map(unreadable))
    }
}
