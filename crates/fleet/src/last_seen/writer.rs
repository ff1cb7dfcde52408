//! The task that brings the journals up to date, round by round.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_model::Str;
use roadstead_outbound::escape;
use roadstead_store::CommitError;
use tokio::time::{Instant, sleep, timeout};

use super::batch::{self, Batch};
use super::{journal, members, objects, restore};
use crate::mirror::{IDLE, Mirror};
use crate::tenure::Tenure;
use crate::{Discovery, Fleet, Member, Members};

/// The time between two rounds while no answer waits for one.
const INTERVAL: Duration = Duration::from_secs(1);
/// The least time between two rounds, so that many changes share one write.
const PAUSE: Duration = Duration::from_millis(25);
/// How long the store is left alone after it has refused a write.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How often idle mirrors and their journals are dropped.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

struct JournalWriter<'a> {
    fleet: &'a Fleet,
    tenure: &'a Tenure,
    /// What each member's journal of resources holds, by the uid of its Cluster.
    discoveries: HashMap<Str, StoredDiscovery>,
    stored_bytes: usize,
    began: Instant,
    swept: Option<Instant>,
}

struct StoredDiscovery {
    /// `status.id` of the member.
    id: Str,
    discovery: Arc<Discovery>,
}

/// A member whose changes a round has taken from a mirror.
struct Taken {
    mirror: Arc<Mirror>,
    cluster: Str,
}

/// Keeps the store up to date until the tenure ends, and once more then.
pub(crate) async fn record(fleet: &Fleet, tenure: &Tenure) {
    let began = Instant::now();
    let mut writer = JournalWriter { fleet, tenure, discoveries: HashMap::new(), stored_bytes: 0, began, swept: None };
    let mut pause = Duration::ZERO;
    loop {
        let is_due = async {
            sleep(pause).await;
            timeout(INTERVAL, tenure.flush_signal.is_waiting.notified()).await.ok();
        };
        let is_last = tenure.ended.run_until_cancelled(is_due).await.is_none();
        let outcome = writer.round().await;
        tenure.flush_signal.is_store_failing.store(outcome.is_err(), Ordering::Relaxed);
        pause = match outcome {
            Err(error @ (CommitError::Store(_) | CommitError::Quota(_))) => {
                tracing::warn!("what was last seen of the members is not stored: {error}");
                PAUSE_AFTER_FAILURE
            }
            _ => PAUSE,
        };
        if is_last {
            return;
        }
    }
}

impl JournalWriter<'_> {
    async fn round(&mut self) -> Result<(), CommitError> {
        let fleet = self.fleet;
        let tenure = self.tenure;
        let commit = |txn| tenure.commit(fleet, txn).boxed();
        let mut batch = Batch::new(fleet.api().store(), &commit, self.stored_bytes);
        let members = fleet.members();
        let mut taken = Vec::new();
        let outcome = self.write(&members, &mut taken, &mut batch).await;
        self.stored_bytes = batch.stored_bytes;

        for Taken { mirror, cluster } in taken {
            if outcome.is_err() {
                mirror.unsaved.note_everything(&cluster);
            }
            mirror.unsaved.backlog.end_write();
        }
        for backlog in members.values().map(|member| &member.link.decisions.backlog) {
            if outcome.is_err() {
                backlog.note_for_all();
            }
            backlog.end_write();
        }
        if outcome.is_err() {
            self.discoveries.clear();
            self.swept = None;
        }
        outcome
    }

    async fn write(
        &mut self,
        members: &Members,
        taken: &mut Vec<Taken>,
        batch: &mut Batch<'_>,
    ) -> Result<(), CommitError> {
        let mut discoveries = HashMap::new();
        for member in members.values().filter(|member| !member.id.is_empty()) {
            let stored = self.discoveries.remove(&member.uid);
            if stored.is_none_or(|stored| stored.id != member.id || !Arc::ptr_eq(&stored.discovery, &member.discovery))
            {
                members::save_resources(member, batch).await?;
                tokio::task::coop::consume_budget().await;
            }
            discoveries.insert(
                member.uid.clone(),
                StoredDiscovery { id: member.id.clone(), discovery: member.discovery.clone() },
            );
            member.link.decisions.age(member);
            if member.link.decisions.backlog.begin_write() {
                members::save_grants(member, batch).await?;
            }
        }
        let has_one_left = !std::mem::replace(&mut self.discoveries, discoveries).is_empty();

        for mirror in self.tenure.mirrors.all() {
            let unsaved = mirror.unsaved.begin_write();
            taken.extend(unsaved.keys().map(|cluster| Taken { mirror: mirror.clone(), cluster: cluster.clone() }));
            for (cluster, changes) in unsaved {
                // A member may have joined since the round began.
                if let Some(member) = self.fleet.member(&cluster).filter(|member| mirror.knows_all_of(member)) {
                    objects::save(&mirror, &member, changes, batch).await?;
                }
            }
        }
        batch.flush().await?;

        if has_one_left || self.swept.is_none_or(|swept| swept.elapsed() >= SWEEP_INTERVAL) {
            self.sweep(&self.fleet.members(), batch).await?;
            self.swept = Some(Instant::now());
        }
        Ok(())
    }

    /// Drops idle mirrors, and the journals that are of no more use.
    async fn sweep(&self, members: &Members, batch: &mut Batch<'_>) -> Result<(), CommitError> {
        self.tenure.mirrors.drop_idle();
        let mirrors = self.tenure.mirrors.all();
        // Clients get as long to come back after a restart as they would have had without it.
        let is_young = self.began.elapsed() < IDLE;
        let mut kept = HashSet::new();
        let mut kept_whole = HashSet::new();
        for member in members.values() {
            if is_young || member.outage().is_some() {
                kept_whole.insert(format!("{}/{}", member.uid, escape(&member.id)));
            } else {
                kept.extend(journals_in_use(member, &mirrors));
            }
        }

        let is_kept = |name: &str| {
            let of_member = name.match_indices('/').nth(1).map_or("", |(at, _)| &name[..at]);
            kept_whole.contains(of_member) || name.rfind('/').is_some_and(|at| kept.contains(&name[..=at]))
        };
        let is_served = |name: &str| members.get(name).is_none_or(|member| !is_young && member.outage().is_none());
        let snapshot = batch.snapshot();
        batch.delete(restore::marks(&snapshot).filter(|mark| is_served(&mark.key().name))).await?;
        batch.stored_bytes = journal::records(&snapshot, "").map(|it| batch::size(it.key(), &it)).sum();
        batch.delete(journal::records(&snapshot, "").filter(|record| !is_kept(&record.key().name))).await?;
        batch.flush().await
    }
}

fn journals_in_use<'a>(member: &'a Member, mirrors: &'a [Arc<Mirror>]) -> impl Iterator<Item = String> + 'a {
    let of_objects = mirrors.iter().map(|mirror| objects::journal(member, &mirror.api_resource));
    of_objects.chain([members::resources(member), members::grants(member)]).map(|journal| journal.prefix().to_owned())
}
