//! The leader's task: it wakes the clusters that have work, and deletes those that have expired or were lost. It has one
//! timer for all of them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use roadstead_api::in_process::WriteVerb;
use roadstead_api::{Api, Call, DeleteOptions, Target};
use roadstead_model::time::Timestamp;
use roadstead_store::guest::{LAYER_RECORDS, LayerId};
use roadstead_store::{Key, Scope, Snapshot, Table, stored};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

use super::account;
use crate::import::ImportTasks;
use crate::kind::VIRTUAL_CLUSTERS;
use crate::stored::{ClusterState, STATES};
use crate::{VirtualCluster, VirtualClusters};

/// Lets a burst of changes share one look.
const GATHERING: Duration = Duration::from_millis(5);

/// How long until a cluster is looked at again, in case that waking or deleting it has failed.
const RETRY: Duration = Duration::from_secs(5);

/// How many clusters are woken or deleted at a time, and how long each one that is woken keeps its turn.
const AT_ONCE: usize = 16;
const HEAD_START: Duration = Duration::from_millis(50);

/// The longest that a timer runs, so that setting the clock delays nothing by more.
const LONGEST_TIMER: Duration = Duration::from_secs(600);

/// Stored times are cut to whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

struct Agenda {
    clusters: VirtualClusters,
    leader: Api,
    /// No cluster counts as unused from before this, since nobody may have been able to use it.
    began: Timestamp,
    /// The resources that say when there is work, as of the last look.
    seen: Vec<(&'static str, Table)>,
    timers: BTreeSet<(Instant, Key)>,
    timer_of: HashMap<Key, Instant>,
    turns: Arc<Semaphore>,
    imports: ImportTasks,
}

pub(super) async fn run(clusters: VirtualClusters, leader: Api) {
    let store = leader.store().clone();
    let mut seen = vec![(VIRTUAL_CLUSTERS, Table::default()), (STATES, Table::default())];
    // Another replica may write to a cluster that sleeps here.
    seen.extend(store.is_shared().then(|| (LAYER_RECORDS, store.snapshot().table(LAYER_RECORDS))));
    let (timers, timer_of, turns) = (BTreeSet::new(), HashMap::new(), Arc::new(Semaphore::new(AT_ONCE)));
    let imports = ImportTasks::new(clusters.clone(), leader.clone());
    let mut agenda =
        Agenda { clusters: clusters.clone(), began: leader.now(), leader, seen, timers, timer_of, turns, imports };
    loop {
        let host = store.snapshot();
        let watch = |(resource, _): &(&str, Table)| store.watch(Scope::resource(resource), host.revision());
        let watches: Result<Vec<_>, _> = agenda.seen.iter().map(watch).collect();
        let keys = agenda.concerned(&host);
        drop(host);
        for key in keys {
            agenda.look_at(key).await;
        }

        if let Ok(mut watches) = watches {
            let next_timer = agenda.timers.first().map(|(at, _)| *at);
            tokio::select! {
                _ = select_all(watches.iter_mut().map(|watch| Box::pin(watch.next()))) => {}
                () = clusters.0.registry.has_nudges.notified() => {}
                () = sleep_until(next_timer.unwrap_or_else(Instant::now)), if next_timer.is_some() => {}
            }
        }
        sleep(GATHERING).await;
    }
}

impl Agenda {
    /// The clusters that have changed, or whose time has come. Those that have been deleted are ended here.
    fn concerned(&mut self, host: &Snapshot) -> HashSet<Key> {
        let registry = &self.clusters.0.registry;
        let mut keys: HashSet<_> = std::mem::take(&mut *registry.nudged.lock()).into_iter().collect();
        let mut add = |key: &Key| keys.insert(Key::new(VIRTUAL_CLUSTERS, &key.namespace, &key.name));
        let mut overlays = HashSet::new();
        for (resource, seen) in &mut self.seen {
            let table = host.table(resource);
            for (old, new) in table.changes_since(seen) {
                let Some(record) = new.or(old) else { continue };
                if *resource == LAYER_RECORDS {
                    overlays.extend(LayerId::of(record.key()));
                    continue;
                }
                add(record.key());
                if let Some(old) = old.filter(|old| new.is_none_or(|new| new.uid() != old.uid())) {
                    registry.remove(old.uid());
                }
            }
            *seen = table;
        }
        for state in overlays.iter().filter_map(|overlay| ClusterState::with_overlay(host, overlay)) {
            add(state.key());
        }

        let now = Instant::now();
        keys.extend(self.timers.iter().take_while(|(at, _)| *at <= now).map(|(_, key)| key.clone()));
        keys
    }

    async fn look_at(&mut self, key: Key) {
        if let Some(at) = self.timer_of.remove(&key) {
            self.timers.remove(&(at, key.clone()));
        }
        let host = self.leader.store().snapshot();
        let Ok(cluster) = VirtualCluster::find(&host, &key.namespace, &key.name) else { return };
        let is_lost = self.clusters.is_lost(&cluster);
        if !is_lost {
            self.imports.attend(&cluster);
        }
        let expires_in = if is_lost { Some(Duration::ZERO) } else { self.expires_in(&cluster) };
        let expires_in = expires_in.filter(|_| !cluster.record().is_deleting());
        let work_in = if is_lost { None } else { self.work_in(&cluster, &host) };
        drop(host);

        let next = if expires_in == Some(Duration::ZERO) {
            self.delete(cluster, if is_lost { "it was ephemeral" } else { "it has expired" }).await;
            Some(RETRY)
        } else if work_in == Some(Duration::ZERO) {
            self.wake(cluster).await;
            Some(expires_in.unwrap_or(RETRY).min(RETRY))
        } else {
            expires_in.into_iter().chain(work_in).min()
        };
        if let Some(at) = next.map(|next| Instant::now() + next.min(LONGEST_TIMER)) {
            self.timers.insert((at, key.clone()));
            self.timer_of.insert(key, at);
        }
        tokio::task::coop::consume_budget().await;
    }

    /// How long until a cluster's controllers must run, unless they do already or have nothing ahead of them.
    fn work_in(&self, cluster: &VirtualCluster, host: &Snapshot) -> Option<Duration> {
        let state = cluster.state();
        if state.is_importing {
            return None;
        }
        let (progress, last_write) = match (self.clusters.opened(cluster), &state.overlay) {
            (Some(instance), _) => match instance.presence.lock().awake.as_ref() {
                Some(awake) => return (!awake.suits(&cluster.spec.setup, true)).then_some(Duration::ZERO),
                None => (instance.progress.lock().clone(), instance.guest.last_write()),
            },
            (None, Some(overlay)) => (state.progress.clone(), overlay.last_write(host)),
            (None, None) => return Some(Duration::ZERO),
        };
        match progress.idle_at(last_write, &cluster.spec) {
            Some(idle) => idle.until.map(|until| self.time_until(until)),
            None => Some(Duration::ZERO),
        }
    }

    fn expires_in(&self, cluster: &VirtualCluster) -> Option<Duration> {
        let time_to_live = cluster.spec.time_to_live?;
        let object = stored::decode_lean(cluster.record()).ok()?;
        let stored = ["metadata.creationTimestamp", "status.lastUsedTime"].map(|path| object.at(path).time());
        let last_known = stored.into_iter().flatten().fold(self.began, Timestamp::max);
        // Other replicas report their requests late.
        let leeway = if self.leader.store().is_shared() { ROUNDING + time_to_live / 2 } else { ROUNDING };
        let by_status = self.time_until(last_known.checked_add(time_to_live + leeway).ok()?);

        let unused_for = self.clusters.opened(cluster).and_then(|instance| instance.unused_for());
        Some(by_status.max(unused_for.map_or(Duration::ZERO, |unused_for| time_to_live.saturating_sub(unused_for))))
    }

    fn time_until(&self, time: Timestamp) -> Duration {
        self.leader.now().duration_until(time).try_into().unwrap_or_default()
    }

    async fn wake(&self, cluster: VirtualCluster) {
        let (clusters, turn) = (self.clusters.clone(), self.turns.clone().acquire_owned().await);
        self.leader.spawn(async move {
            match clusters.look_in(&cluster).await {
                Ok(_) => sleep(HEAD_START).await,
                Err(error) => tracing::debug!(cluster = %cluster.record().key(), "cannot wake it yet: {error}"),
            }
            drop(turn);
        });
    }

    async fn delete(&self, cluster: VirtualCluster, why: &'static str) {
        let (leader, turn) = (self.leader.clone(), self.turns.clone().acquire_owned().await);
        self.leader.spawn(async move {
            let target = Target::new(leader.builtin(VIRTUAL_CLUSTERS), cluster.namespace(), cluster.name());
            // A change may be a longer time to live, or a report of its use.
            let resource_version = Some(cluster.record().revision().to_string().into());
            let delete = WriteVerb::Delete(DeleteOptions { resource_version, ..DeleteOptions::default() });
            let cluster = cluster.record().key();
            match leader.submit(Call::new(account(), "roadstead"), &target, delete).await {
                Ok(_) => tracing::info!(%cluster, "deleted a virtual cluster, as {why}"),
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                Err(error) => tracing::warn!(%cluster, error = ?error.message, "cannot delete it, although {why}"),
            }
            drop(turn);
        });
    }
}
