//! Giving an open cluster an API, and keeping that for as long as a request needs it.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use roadstead_api::webhook::OutboundPolicy;
use roadstead_api::{Api, Hosting, Rest, Result};
use roadstead_model::{Status, Str};
use tokio::time::Instant;

use super::registry::discarded;
use super::{Instance, RunningApi, attendant, process_id};
use crate::entrance::may_call_out;
use crate::kind::Setup;
use crate::{ApiOrder, VirtualCluster, VirtualClusters};

/// How many clusters may be awake at a time. A namespace of the host may have nine times as many as are left for others.
const MAX_AWAKE: usize = 4096;
const HELD_PER_FREE: usize = 9;

/// A cluster's API, for as long as the cluster is awake.
pub(super) struct Awake {
    api: RunningApi,
    setup: Setup,
    /// What the server keeps beside the API.
    attachment: OnceLock<Box<dyn Any + Send + Sync>>,
    _berth: Berth,
}

impl Awake {
    pub fn api(&self) -> &Api {
        &self.api.0
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Whether it is what the cluster is to have now.
    pub fn suits(&self, setup: &Setup, leads: bool) -> bool {
        !self.api().is_shut_down() && self.setup == *setup && self.api().is_leading() == leads
    }
}

/// Keeps a virtual cluster awake.
pub struct Visit {
    instance: Arc<Instance>,
    awake: Arc<Awake>,
    /// Whether it counts as a use, for the time to live.
    is_use: bool,
}

impl Visit {
    /// The cluster's API.
    pub fn api(&self) -> &Api {
        self.awake.api()
    }

    /// What the server keeps beside the API, which is made by the first visit that asks. There can be only one type.
    pub fn attachment<T: Any + Send + Sync>(&self, make: impl FnOnce(&Api) -> T) -> &T {
        let kept = self.awake.attachment.get_or_init(|| Box::new(make(self.api())));
        kept.downcast_ref().expect("every visit asks for the same type")
    }

    fn begin(instance: &Arc<Instance>, is_use: bool, suits: impl FnOnce(&Awake) -> bool) -> Option<Self> {
        let mut presence = instance.presence.lock();
        let awake = presence.awake.clone().filter(|awake| suits(awake))?;
        presence.visits += 1;
        presence.uses += usize::from(is_use);
        Some(Self { instance: instance.clone(), awake, is_use })
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let (mut presence, now) = (self.instance.presence.lock(), Instant::now());
        (presence.visits, presence.last_visit) = (presence.visits - 1, now);
        if self.is_use {
            (presence.uses, presence.last_use) = (presence.uses - 1, Some(now));
        }
    }
}

impl VirtualClusters {
    /// Wakes a cluster for a client's request.
    pub async fn visit(&self, cluster: &VirtualCluster) -> Result<Visit> {
        self.wake(cluster, true).await
    }

    /// Wakes a cluster for the server's own purposes.
    pub(crate) async fn look_in(&self, cluster: &VirtualCluster) -> Result<Visit> {
        self.wake(cluster, false).await
    }

    /// How many clusters are awake in this process.
    pub fn awake_count(&self) -> usize {
        self.0.registry.wakefulness.by_namespace.lock().values().sum()
    }

    async fn wake(&self, cluster: &VirtualCluster, is_use: bool) -> Result<Visit> {
        if cluster.state().is_importing {
            return Err(Status::unavailable("the virtual cluster's import has not finished"));
        }
        let instance = self.open(cluster).await?;
        instance.guest.set_quota(cluster.spec.quota);
        let leads = self.host().is_leading();
        if let Some(visit) = Visit::begin(&instance, is_use, |awake| awake.suits(&cluster.spec.setup, leads)) {
            return Ok(visit);
        }
        Box::pin(self.start_api(&instance, cluster, is_use)).await
    }

    async fn start_api(&self, instance: &Arc<Instance>, cluster: &VirtualCluster, is_use: bool) -> Result<Visit> {
        let _turn = instance.waking.lock().await;
        // The spec may have changed while this waited.
        let cluster = &cluster.again(&self.host().store().snapshot()).ok_or_else(discarded)?;
        let leader = self.0.registry.leader();
        let suits = |awake: &Awake| awake.suits(&cluster.spec.setup, leader.is_some());
        if let Some(visit) = Visit::begin(instance, is_use, suits) {
            return Ok(visit);
        }
        let outdated = instance.presence.lock().awake.take();
        outdated.iter().for_each(|awake| awake.api().shutdown());

        let berth = Berth::take(&self.0.registry.wakefulness, cluster.namespace())?;
        let api = RunningApi(self.assemble(instance, cluster, leader)?);
        api.0.start().await?;
        instance.progress.lock().established_by = process_id().into();

        let setup = cluster.spec.setup.clone();
        let awake = Arc::new(Awake { api, setup, attachment: OnceLock::new(), _berth: berth });
        instance.presence.lock().awake = Some(awake.clone());
        let visit = Visit::begin(instance, is_use, |_| true);
        self.0.registry.note_recent(cluster.uid(), instance);
        self.host().spawn(attendant::run(self.clone(), cluster.clone(), instance.clone(), awake));
        visit.ok_or_else(discarded)
    }

    /// An API over a cluster's store, which has yet to be started. Its controllers run only if there is a `leader`.
    pub(crate) fn assemble(&self, instance: &Instance, cluster: &VirtualCluster, leader: Option<Api>) -> Result<Api> {
        let (state, store) = (cluster.state(), instance.guest.store().clone());
        let outbound = if state.is_imported {
            OutboundPolicy::Imported
        } else {
            let (host, creator) = (self.host().clone(), state.creator.clone());
            OutboundPolicy::Conditional(Arc::new(move || may_call_out(&host, &creator)))
        };

        let (revision, progress) = (store.revision(), instance.progress.lock().clone());
        let idle = progress.idle_at(instance.guest.last_write(), &cluster.spec);
        let hosting = Hosting {
            leads: leader.is_some(),
            host: leader.unwrap_or_else(|| self.host().clone()),
            name: format!("{}/{}", cluster.namespace(), cluster.name()).into(),
            uid: cluster.uid().into(),
            outbound,
            is_established: progress.established_by == process_id(),
            rest: idle.map(|idle| Rest { revision, until: idle.until }),
        };
        let order = ApiOrder { store, hosting, setup: &cluster.spec.setup, keys: &state.keys };
        self.0.assembler.assemble(order).map_err(|error| Status::unavailable(format_args!("it cannot start: {error}")))
    }
}

/// How many clusters are awake.
#[derive(Default)]
pub(crate) struct Wakefulness {
    by_namespace: Mutex<HashMap<Str, usize>>,
    /// How many of them are kept so in case that they are used again.
    pub(super) lingering: AtomicUsize,
}

/// One cluster's place among those that are awake.
struct Berth {
    all: Arc<Wakefulness>,
    namespace: Str,
}

impl Berth {
    fn take(all: &Arc<Wakefulness>, namespace: &str) -> Result<Self> {
        let mut counts = all.by_namespace.lock();
        let free = MAX_AWAKE.saturating_sub(counts.values().sum());
        if counts.get(namespace).copied().unwrap_or(0) >= free * HELD_PER_FREE {
            return Err(Status::too_many_requests("too many virtual clusters are in use at once", 1));
        }
        *counts.entry(namespace.into()).or_default() += 1;
        Ok(Self { all: all.clone(), namespace: namespace.into() })
    }
}

impl Drop for Berth {
    fn drop(&mut self) {
        let mut counts = self.all.by_namespace.lock();
        match counts.get_mut(&self.namespace) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(&self.namespace)),
        }
    }
}
