//! What `/fleet` last saw of each member, in the hub's store. With it a member that is unreachable keeps its objects across
//! a restart of the hub or a change of replica.

mod batch;
mod journal;
mod members;
mod objects;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use roadstead_model::Str;
use roadstead_outbound::escape;
use roadstead_store::{CommitError, Scope};
use tokio::time::{Instant, sleep};

use self::batch::Batch;
pub(crate) use self::members::recall_members;
pub(crate) use self::objects::{Unsaved, recall_objects};
use crate::mirror::{IDLE, Mirror};
use crate::tenure::Tenure;
use crate::{Fleet, Member, Members, Offer};

/// How far the store trails the mirrors.
const INTERVAL: Duration = Duration::from_secs(1);
/// How long the store is left alone after it has refused a write.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// How often idle mirrors and their journals are dropped.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

struct Scribe<'a> {
    fleet: &'a Fleet,
    tenure: &'a Tenure,
    /// What each member's journal of resources holds, by the uid of its Cluster and its id.
    offers: HashMap<(Str, Str), Arc<Offer>>,
    stored_bytes: usize,
    began: Instant,
    swept: Option<Instant>,
}

/// Keeps the store up to date until the tenure ends, and once more then.
pub(crate) async fn record(fleet: &Fleet, tenure: &Tenure) {
    let began = Instant::now();
    let mut scribe = Scribe { fleet, tenure, offers: HashMap::new(), stored_bytes: 0, began, swept: None };
    let mut pause = INTERVAL;
    loop {
        let is_last = tenure.ended.run_until_cancelled(sleep(pause)).await.is_none();
        pause = match scribe.round().await {
            Err(CommitError::Store(error)) => {
                tracing::warn!("what was last seen of the members is not stored: {error}");
                PAUSE_AFTER_FAILURE
            }
            _ => INTERVAL,
        };
        if is_last {
            return;
        }
    }
}

impl Fleet {
    /// If the store holds journals from an earlier run, waits until they are due to be dropped. Only the holder of `/fleet`
    /// drops them, so there should be one by then, even if no request has come.
    pub fn leftovers_are_due(&self) -> Option<impl Future<Output = ()> + use<>> {
        let count = self.api().store().snapshot().count(&Scope::resource(journal::RESOURCE), None);
        (count > 0).then(|| sleep(IDLE))
    }
}

impl Scribe<'_> {
    async fn round(&mut self) -> Result<(), CommitError> {
        let (fleet, tenure) = (self.fleet, self.tenure);
        let commit = |txn| tenure.commit(fleet, txn).boxed();
        let mut batch = Batch::new(fleet.api().store(), &commit, self.stored_bytes);
        let (members, mut taken) = (fleet.members(), Vec::new());
        let outcome = self.write(&members, &mut taken, &mut batch).await;
        self.stored_bytes = batch.stored_bytes;
        if outcome.is_err() {
            for (mirror, cluster) in taken {
                mirror.unsaved.note_everything(&cluster);
            }
            members.values().for_each(|member| member.link.decisions.note_unsaved());
            self.offers.clear();
            self.swept = None;
        }
        outcome
    }

    /// `taken` gets the changes that are no longer noted in their mirrors.
    async fn write(
        &mut self,
        members: &Members,
        taken: &mut Vec<(Arc<Mirror>, Str)>,
        batch: &mut Batch<'_>,
    ) -> Result<(), CommitError> {
        let mut offers = HashMap::new();
        for member in members.values().filter(|member| !member.id.is_empty()) {
            let identity = (member.uid.clone(), member.id.clone());
            if self.offers.remove(&identity).is_none_or(|saved| !Arc::ptr_eq(&saved, &member.offer)) {
                members::save_resources(member, batch).await?;
                tokio::task::coop::consume_budget().await;
            }
            offers.insert(identity, member.offer.clone());
            member.link.decisions.age(member);
            if member.link.decisions.take_unsaved() {
                members::save_grants(member, batch).await?;
            }
        }
        let has_one_left = !std::mem::replace(&mut self.offers, offers).is_empty();

        for mirror in self.tenure.mirrors.all() {
            let unsaved = mirror.unsaved.take();
            taken.extend(unsaved.keys().map(|cluster| (mirror.clone(), cluster.clone())));
            for (cluster, changes) in unsaved {
                if let Some(member) = members.get(&cluster).filter(|member| mirror.knows_all_of(member)) {
                    objects::save(&mirror, member, changes, batch).await?;
                }
            }
        }
        batch.flush().await?;

        if has_one_left || self.swept.is_none_or(|swept| swept.elapsed() >= SWEEP_INTERVAL) {
            self.sweep(members, batch).await?;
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
        let snapshot = batch.snapshot();
        batch.stored_bytes = journal::records(&snapshot, "").map(|it| batch::size(it.key(), &it)).sum();
        batch.delete(journal::records(&snapshot, "").filter(|record| !is_kept(&record.key().name))).await?;
        batch.flush().await
    }
}

fn journals_in_use<'a>(member: &'a Member, mirrors: &'a [Arc<Mirror>]) -> impl Iterator<Item = String> + 'a {
    let of_objects = mirrors.iter().map(|mirror| objects::journal(member, &mirror.offered));
    of_objects.chain([members::resources(member), members::grants(member)]).map(|journal| journal.prefix().to_owned())
}
