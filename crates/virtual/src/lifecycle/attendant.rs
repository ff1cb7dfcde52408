//! The task beside a cluster that is awake. It reports on the cluster, and puts it to sleep once nobody needs it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roadstead_api::Result;
use roadstead_control::{Outlook, outlook};
use roadstead_model::time::Timestamp;
use roadstead_store::{Revision, Txn};
use tokio::time::{Instant, sleep, timeout};

use super::Instance;
use super::waking::{Awake, Wakefulness};
use crate::stored::Idle;
use crate::{VirtualCluster, VirtualClusters, kind};

/// How long a cluster must go unwritten before it counts as idle. Tasks other than controllers pause for less than this.
const QUIET: Duration = Duration::from_millis(250);

/// How often the status of a busy cluster is written.
const REPORT_INTERVAL: Duration = Duration::from_secs(2);

/// How long an idle cluster stays awake after its last request, and how many may do so. One that was needed again soon
/// after it fell asleep has the higher limit.
const LINGER: Duration = Duration::from_secs(15);
const MAX_LINGERING: usize = 32;
const MAX_LINGERING_IF_MISSED: usize = 1024;

/// A cluster does not fall asleep if it has work within this time.
const SHORTEST_SLEEP: Duration = Duration::from_secs(20);

struct Attendant {
    clusters: VirtualClusters,
    cluster: VirtualCluster,
    instance: Arc<Instance>,
    awake: Arc<Awake>,
    /// Whether the cluster was needed again soon after it last fell asleep.
    was_missed: bool,
}

pub(super) async fn run(
    clusters: VirtualClusters,
    cluster: VirtualCluster,
    instance: Arc<Instance>,
    awake: Arc<Awake>,
) {
    let was_missed = instance.presence.lock().fell_asleep.is_some_and(|then| then.elapsed() < LINGER);
    let attendant = Attendant { clusters, cluster, instance, awake, was_missed };
    let (api, discarded) = (attendant.awake.api(), attendant.instance.guest.discarded());
    tokio::select! {
        () = attendant.attend() => {}
        () = api.until_shut_down() => {}
        () = discarded.cancelled() => {}
    }

    api.shutdown();
    attendant.instance.presence.lock().awake.take_if(|awake| Arc::ptr_eq(awake, &attendant.awake));
    attendant.report().await;
    attendant.clusters.0.registry.nudge(attendant.cluster.record().key().clone());
}

impl Attendant {
    /// Returns once the cluster is asleep.
    async fn attend(&self) {
        let store = self.instance.guest.store();
        let mut has_run = self.awake.api().hosting().is_some_and(|hosting| hosting.rest.is_none());
        loop {
            let (revision, until) = self.until_idle(has_run).await;
            self.report().await;

            let due_in = until.map(|until| self.time_until(until));
            let may_sleep = due_in.is_none_or(|left| left > SHORTEST_SLEEP);
            tokio::select! {
                () = store.wait_for(Revision(revision.0 + 1)) => {}
                () = sleep(due_in.unwrap_or_default()), if due_in.is_some() => {}
                () = self.fall_asleep(revision, may_sleep) => return,
            }
            has_run = true;
        }
    }

    /// Waits until the controllers have nothing to do. Returns the revision that they have seen, and when they will have
    /// work again. Unless they `have_run`, they may still be waiting for the first write.
    async fn until_idle(&self, have_run: bool) -> (Revision, Option<Timestamp>) {
        let (api, guest) = (self.awake.api(), &self.instance.guest);
        let mut reported = Instant::now();
        loop {
            let (revision, last_write) = (guest.store().revision(), guest.last_write());
            sleep(QUIET).await;
            let rest = api.hosting().and_then(|hosting| hosting.rest).filter(|it| !have_run && it.revision == revision);
            let until = match rest {
                _ if guest.store().revision() != revision => None,
                _ if !api.is_leading() => return (revision, None),
                Some(rest) => return (revision, rest.until),
                None => match timeout(QUIET, outlook(api)).await {
                    Ok(Outlook::Idle(due)) if guest.store().revision() == revision => Some(due),
                    _ => None,
                },
            };

            if let Some(due) = until {
                let until = due.and_then(|due| api.now().checked_add(due.duration_since(Instant::now())).ok());
                let setup = self.awake.setup().to_string().into();
                self.instance.progress.lock().idle = Some(Idle { last_write, setup, until });
                return (revision, until);
            }
            if reported.elapsed() >= self.pause().min(REPORT_INTERVAL) {
                self.report().await;
                reported = Instant::now();
            }
        }
    }

    /// Takes the API away once no request has come for a while, and while the store is still at this revision.
    async fn fall_asleep(&self, revision: Revision, may_sleep: bool) {
        let most = if self.was_missed { MAX_LINGERING_IF_MISSED } else { MAX_LINGERING };
        let has_been_used = self.instance.unused_for().is_some();
        let lingering = Lingering::begin(&self.clusters.0.registry.wakefulness, if has_been_used { most } else { 0 });
        let patience = if lingering.is_some() { LINGER } else { QUIET };
        loop {
            let left = {
                let mut presence = self.instance.presence.lock();
                let left = match presence.visits {
                    0 if may_sleep && self.instance.guest.store().revision() == revision => {
                        patience.saturating_sub(presence.last_visit.elapsed())
                    }
                    _ => LINGER,
                };
                if left.is_zero() {
                    presence.awake.take_if(|awake| Arc::ptr_eq(awake, &self.awake));
                    presence.fell_asleep = Some(Instant::now());
                    return;
                }
                left
            };
            sleep(left.min(self.pause())).await;
            if self.current().is_some_and(|cluster| cluster.spec.time_to_live.is_some()) {
                self.report().await;
            }
        }
    }

    /// The longest time between two reports of the cluster's use, which the leader may learn of in no other way.
    fn pause(&self) -> Duration {
        let time_to_live = self.current().and_then(|cluster| cluster.spec.time_to_live);
        time_to_live.map_or(Duration::MAX, |time_to_live| time_to_live / 4)
    }

    fn time_until(&self, time: Timestamp) -> Duration {
        self.clusters.host().now().duration_until(time).try_into().unwrap_or_default()
    }

    fn current(&self) -> Option<VirtualCluster> {
        self.cluster.again(&self.clusters.host().store().snapshot())
    }

    /// Writes the status, and how far the controllers have got. What a failure leaves out is only done again.
    async fn report(&self) {
        if let Err(error) = self.try_report().await {
            tracing::debug!(cluster = %self.cluster.record().key(), "cannot report on a virtual cluster: {error}");
        }
    }

    async fn try_report(&self) -> Result<()> {
        let (host, store) = (self.clusters.host(), self.instance.guest.store());
        let leads = self.awake.api().is_leading();
        while let Some(cluster) = self.current().filter(|_| !store.is_discarded()) {
            let mut txn = Txn::new();
            cluster.stage_status(host, &mut txn, |object| {
                if leads {
                    kind::set_size(object, &store.snapshot(), store.used_bytes());
                }
                if let (Some(_), Some(unused_for)) = (cluster.spec.time_to_live, self.instance.unused_for()) {
                    let last_use = host.now().checked_sub(unused_for).ok();
                    object.set("status.lastUsedTime", last_use.max(object.at("status.lastUsedTime").time()));
                }
            })?;
            if leads && cluster.state().overlay.is_some() {
                cluster.stage_state(&mut txn, |state| state.progress = self.instance.progress.lock().clone());
            }
            if txn.is_empty() || host.commit(txn).await?.is_some() {
                break;
            }
        }
        Ok(())
    }
}

/// One cluster's place among those that stay awake unused.
struct Lingering<'a>(&'a Wakefulness);

impl<'a> Lingering<'a> {
    fn begin(all: &'a Wakefulness, most: usize) -> Option<Self> {
        let take = |count| (count < most).then_some(count + 1);
        all.lingering.try_update(Ordering::Relaxed, Ordering::Relaxed, take).ok().map(|_| Self(all))
    }
}

impl Drop for Lingering<'_> {
    fn drop(&mut self) {
        self.0.lingering.fetch_sub(1, Ordering::Relaxed);
    }
}
