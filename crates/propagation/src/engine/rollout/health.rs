//! How each cluster is doing with the revision that is being rolled out.

use std::collections::{BTreeSet, HashSet};

use roadstead_model::Str;
use roadstead_store::{Key, Record};

use super::kept::{Governed, Kept};
use crate::copy_status::{CopyStatus, Phase};
use crate::engine::Engine;
use crate::engine::sources::Tracked;
use crate::engine::worker::MemberWorker;
use crate::hub::{AS_HOOK, Verdict};
use crate::pause;
use crate::rollout::{Failure, Health, Place, PolicyRevision, Progress};

/// The hooks that Helm has started for a policy's present sources. They are in no revision, and yet speak against it.
#[derive(Default)]
struct Hooks<'a> {
    keys: Vec<&'a Key>,
    /// What Helm's records say about those that are deleted when they fail.
    is_outstanding: bool,
    failure: Option<Failure>,
}

impl Engine {
    /// The clusters of a policy that has stages, and their names.
    pub(super) fn places(&self, uid: &str) -> Option<(Vec<Str>, Vec<Place>)> {
        let tracked = self.policies.get(uid)?;
        let stages = tracked.policy.stages.as_ref()?;
        let governed = self.world.kept.of(uid)?;
        // A removal that is held, or waits for its replacement, is part of the revision too.
        let remarks = tracked.review.remarks.iter().filter(|(_, status)| status.phase != Phase::Failed);
        let removing: HashSet<_> = remarks.map(|(entry, _)| &entry.cluster).collect();
        let hooks = if governed.state.progress == Progress::Over { Hooks::default() } else { self.hooks(tracked) };

        let place = |cluster: &Record| {
            let name = &cluster.key().name;
            let is_reached = governed.number_on(name) == Some(governed.state.target);
            let health = match self.health(tracked, governed, &hooks, name, is_reached) {
                Health::Settled if removing.contains(name) => Health::Unsettled,
                health => health,
            };
            (name.clone(), Place { uid: cluster.uid().into(), stage: stages.position_of(cluster), is_reached, health })
        };
        let (mut names, mut places): (Vec<_>, Vec<_>) = governed.clusters.iter().map(place).unzip();

        // A member that was failed over holds up its stage only if the later ones would go untested without it.
        let hub = &self.world.hub;
        let taken: BTreeSet<_> = places.iter().map(|place: &Place| place.stage).collect();
        for cluster in hub.placed(&tracked.policy).awaited().filter_map(|name| hub.cluster(name)) {
            let stage = stages.position_of(cluster);
            if !taken.contains(&stage) && taken.last().is_some_and(|last| *last > stage) {
                let is_reached = governed.state.revision_of(cluster.uid()) == Some(governed.state.target);
                names.push(cluster.key().name.clone());
                places.push(Place { uid: cluster.uid().into(), stage, is_reached, health: Health::Unreachable });
            }
        }
        Some((names, places))
    }

    fn hooks<'a>(&'a self, tracked: &'a Tracked) -> Hooks<'a> {
        let runs = self.world.hub.hook_runs(&tracked.policy);
        if runs.is_empty() {
            return Hooks::default();
        }
        let started: HashSet<_> = runs.iter().map(|run| (run.kind.as_str(), run.name.as_str())).collect();
        let keys = self.sources_of(tracked).filter_map(|(key, source)| {
            let claim = source.claim();
            let id = (claim.resource.form.kind.as_str(), key.name.as_str());
            (claim.selector == AS_HOOK && started.contains(&id)).then_some(key)
        });
        let failed = runs.iter().find(|run| run.verdict == Some(Verdict::Failed));
        let message = failed.map(|run| format!("Helm says that its hook {} {:?} has failed", run.kind, run.name));
        Hooks {
            keys: keys.collect(),
            is_outstanding: runs.iter().any(|run| run.verdict == Some(Verdict::Outstanding)),
            failure: message.map(|message| Failure { message, is_final: true }),
        }
    }

    fn health(
        &self,
        tracked: &Tracked,
        governed: &Governed,
        hooks: &Hooks<'_>,
        cluster: &str,
        is_reached: bool,
    ) -> Health {
        let Some(worker) = self.workers.get(cluster) else { return Health::Unknown };
        if let Some(absence) = worker.absence() {
            return if absence.phase == Phase::Unreachable { Health::Unreachable } else { Health::Unknown };
        }
        if pause::reason(&self.world.hub.snapshot, cluster, None).is_some() {
            return Health::Paused;
        }
        // Hooks run on all clusters at once, so one can fail where the rollout has yet to go.
        let own_hooks = hooks.keys.iter().copied().filter(|key| self.world.may_go_to(key, cluster));
        let failed_run = own_hooks.clone().find_map(|key| {
            let status = Some(worker.copy_status(key)).filter(|it| it.failure.is_some() && it.is_current)?;
            Some(Failure { message: self.describe_failure(tracked, cluster, key, &status), is_final: true })
        });
        if let Some(failure) = failed_run.or_else(|| hooks.failure.clone()) {
            return Health::Failed(failure);
        }
        let kept = governed.kept_on(cluster).filter(|_| is_reached && governed.state.progress != Progress::Over);
        match kept.map(|kept| self.health_of_copies(tracked, governed, kept, own_hooks.collect(), worker)) {
            Some(Health::Settled) if hooks.is_outstanding => Health::Unsettled,
            health => health.unwrap_or(Health::Unsettled),
        }
    }

    fn health_of_copies(
        &self,
        tracked: &Tracked,
        governed: &Governed,
        kept: &Kept,
        hooks: Vec<&Key>,
        worker: &MemberWorker,
    ) -> Health {
        let mut leaving: Vec<_> = worker.leaving.iter().filter(|(_, maker)| **maker == tracked.policy.uid).collect();
        leaving.sort_unstable();
        let mut is_unknown = false;
        let mut is_unsettled = kept.sources.len() < kept.revision.parts.len();
        let mut failure: Option<Failure> = None;

        for key in kept.sources.keys().chain(hooks).chain(leaving.into_iter().map(|(key, _)| key)) {
            let status = worker.copy_status(key);
            match status.phase {
                _ if kept.sources.get(key).is_some_and(|source| source.rendered.is_none()) => is_unknown = true,
                // While the ledger is written, the status is still that of the state before.
                Phase::Ready => is_unknown |= !worker.is_idle(key),
                Phase::Unknown => is_unknown = true,
                // A CRD that has objects on the member is held for as long as its users like.
                Phase::Held => {}
                Phase::Failed | Phase::Conflict if failure.as_ref().is_none_or(|it| !it.is_final) => {
                    let found = self.failure(tracked, governed, worker.member.name(), key, &status);
                    failure = failure.filter(|_| !found.is_final).or(Some(found));
                }
                _ => is_unsettled = true,
            }
        }
        match failure {
            Some(failure) => Health::Failed(failure),
            None if is_unsettled => Health::Unsettled,
            None if is_unknown => Health::Unknown,
            None => Health::Settled,
        }
    }

    fn failure(
        &self,
        tracked: &Tracked,
        governed: &Governed,
        cluster: &str,
        key: &Key,
        status: &CopyStatus,
    ) -> Failure {
        let hub = &self.world.hub;
        let message = self.describe_failure(tracked, cluster, key, status);
        // A workload that was failing before may need a while to pick up the ConfigMap that mends it.
        let target = governed.state.target;
        let find = |number| PolicyRevision::find(&hub.snapshot, &tracked.policy, number);
        let is_unchanged = find(target - 1)
            .zip(find(target))
            .is_some_and(|(old, new)| old.edition == new.edition && old.parts.get(key) == new.parts.get(key));
        Failure { message, is_final: status.failure.is_some() && status.is_current && !is_unchanged }
    }

    fn describe_failure(&self, tracked: &Tracked, cluster: &str, key: &Key, status: &CopyStatus) -> String {
        match self.world.hub.shows(&tracked.policy.author, cluster) {
            true => format!("cluster {cluster:?}: {}/{}: {}", key.resource, key.name, status.message),
            false => CopyStatus::closed().message,
        }
    }

    /// Whether the hub's present sources of a policy are ready on every cluster that answers, and on one at least.
    pub(super) fn has_settled_everywhere(&self, uid: &str) -> bool {
        let Some(tracked) = self.policies.get(uid) else { return false };
        let mut has_any = false;
        for (key, source) in self.sources_of(tracked) {
            for cluster in &source.clusters {
                match self.copy_status(key, cluster).phase {
                    Phase::Ready => has_any = true,
                    Phase::Unreachable => {}
                    _ => return false,
                }
            }
        }
        has_any || tracked.selected.is_empty()
    }
}
