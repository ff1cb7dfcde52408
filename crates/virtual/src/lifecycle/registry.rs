//! The virtual clusters that are open in this process.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use roadstead_api::{Api, Result};
use roadstead_model::{Status, Str};
use roadstead_store::guest::{Guest, Image, LayerId};
use roadstead_store::{Key, StoreError};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Instance;
use super::waking::Wakefulness;
use crate::kind::Spec;
use crate::stored::{ClusterState, Progress};
use crate::{VirtualCluster, VirtualClusters};

#[derive(Default)]
pub(crate) struct Registry {
    /// The clusters that are open or being opened, by their uids.
    pub(super) places: Mutex<HashMap<Str, Arc<Place>>>,
    /// Those that the janitor has yet to finish with. It is told when there are any.
    pub(super) recent: Mutex<HashMap<Str, Arc<Instance>>>,
    /// The ephemeral clusters whose creates may yet fail, each with the time at which it was added.
    pub(super) unconfirmed: Mutex<VecDeque<(Instant, Key, Str)>>,
    pub(super) has_chores: Notify,
    /// The clusters that the agenda is to look at, although the host's store has not changed.
    pub(super) nudged: Mutex<Vec<Key>>,
    pub(super) has_nudges: Notify,
    /// The host's handle for its latest term as the leader, which may have ended.
    pub(super) leader: Mutex<Option<Api>>,
    pub(super) wakefulness: Arc<Wakefulness>,
}

/// Where one cluster's contents are, and the cluster once it is open.
pub(super) struct Place {
    contents: Contents,
    pub instance: OnceLock<Arc<Instance>>,
    opening: Mutex<()>,
}

#[derive(Clone)]
enum Contents {
    Durable(LayerId),
    /// In memory. This is how it was made.
    Ephemeral(Arc<Image>),
}

impl Place {
    fn new(contents: Contents) -> Arc<Self> {
        Arc::new(Self { contents, instance: OnceLock::new(), opening: Mutex::default() })
    }

    pub fn is_durable(&self) -> bool {
        matches!(self.contents, Contents::Durable(_))
    }

    fn is_discarded(&self) -> bool {
        self.instance.get().is_some_and(|instance| instance.guest.store().is_discarded())
    }

    /// Ends the cluster's watches, and refuses its later requests. Blocks while it is being opened.
    fn discard(&self) {
        let _opened = self.opening.lock();
        if let Some(instance) = self.instance.get() {
            instance.guest.discard();
        }
    }
}

impl VirtualClusters {
    /// Opens a cluster unless it is open. It is not woken.
    pub(crate) async fn open(&self, cluster: &VirtualCluster) -> Result<Arc<Instance>> {
        let place = self.place_of(cluster)?;
        if let Some(instance) = place.instance.get() {
            return Ok(instance.clone());
        }
        let (clusters, cluster) = (self.clone(), cluster.clone());
        tokio::task::spawn_blocking(move || clusters.open_now(&place, &cluster)).await.map_err(Status::internal)?
    }

    /// A cluster if it is open.
    pub(super) fn opened(&self, cluster: &VirtualCluster) -> Option<Arc<Instance>> {
        let places = self.0.registry.places.lock();
        places.get(cluster.uid()).filter(|place| !place.is_discarded())?.instance.get().cloned()
    }

    /// Whether a cluster was in the memory of an earlier process.
    pub(super) fn is_lost(&self, cluster: &VirtualCluster) -> bool {
        cluster.state().overlay.is_none() && !self.0.registry.places.lock().contains_key(cluster.uid())
    }

    fn place_of(&self, cluster: &VirtualCluster) -> Result<Arc<Place>> {
        let mut places = self.0.registry.places.lock();
        let known = places.get(cluster.uid());
        let Some(overlay) = &cluster.state().overlay else {
            return known.cloned().ok_or_else(|| Status::new(410, "Gone", "the ephemeral virtual cluster has ended"));
        };
        let is_current = |place: &&Arc<Place>| matches!(&place.contents, Contents::Durable(known) if known == overlay);
        if let Some(place) = known.filter(|place| is_current(place) && !place.is_discarded()) {
            return Ok(place.clone());
        }
        // A request that found the cluster before a reset must not displace what came after it.
        if !overlay.is_in(&self.host().store().snapshot()) {
            return Err(discarded());
        }
        let place = Place::new(Contents::Durable(overlay.clone()));
        places.insert(cluster.uid().into(), place.clone());
        Ok(place)
    }

    fn open_now(&self, place: &Arc<Place>, cluster: &VirtualCluster) -> Result<Arc<Instance>> {
        let _turn = place.opening.lock();
        if let Some(instance) = place.instance.get() {
            return Ok(instance.clone());
        }
        let Spec { setup, quota, .. } = &*cluster.spec;
        let instance = match &place.contents {
            Contents::Durable(overlay) => {
                let Some(guest) = self.0.guests.open(overlay, setup.release, *quota) else {
                    self.0.registry.vacate(cluster.uid(), |known| std::ptr::eq(known, &**place));
                    return Err(discarded());
                };
                Instance::new(guest, cluster.state().progress.clone())
            }
            Contents::Ephemeral(made_as) => {
                let guest = self.guest_in_memory(cluster.namespace(), self.0.guests.renumber(made_as), *quota)?;
                Instance::new(guest, Progress::default())
            }
        };
        self.0.registry.note_recent(cluster.uid(), &instance);
        Ok(place.instance.get_or_init(|| instance).clone())
    }

    fn guest_in_memory(&self, namespace: &str, image: Arc<Image>, quota: Option<u64>) -> Result<Guest> {
        self.0.guests.in_memory(namespace, image, quota).map_err(Status::insufficient_storage)
    }

    /// Opens a new ephemeral cluster, ahead of the commit of its object. It is dropped if that does not come. Its records
    /// are `renumbered` if they come from another release.
    pub(crate) async fn add_ephemeral(
        &self,
        key: Key,
        state: &ClusterState,
        mut image: Arc<Image>,
        renumbered: bool,
        spec: &Spec,
    ) -> Result<()> {
        if renumbered {
            let clusters = self.clone();
            let renumber = move || clusters.0.guests.renumber(&image);
            image = tokio::task::spawn_blocking(renumber).await.map_err(Status::internal)?;
        }
        let guest = self.guest_in_memory(&key.namespace, image.clone(), spec.quota)?;
        let place = Place::new(Contents::Ephemeral(image));
        place.instance.get_or_init(|| Instance::new(guest, state.progress.clone()));

        let registry = &self.0.registry;
        registry.places.lock().insert(state.uid.clone(), place);
        registry.unconfirmed.lock().push_back((Instant::now(), key, state.uid.clone()));
        registry.has_chores.notify_one();
        Ok(())
    }

    /// Takes an ephemeral cluster back to how it was made, or to another image, which is how it was made from then on.
    pub(crate) async fn reset_ephemeral(&self, cluster: &VirtualCluster, image: Option<Arc<Image>>) -> Result<()> {
        let (clusters, cluster) = (self.clone(), cluster.clone());
        let reset = move || {
            let old = clusters.place_of(&cluster)?;
            let new = Place::new(image.map_or_else(|| old.contents.clone(), Contents::Ephemeral));
            // The old one must have taken its last revision before the new one takes its first.
            let opening = new.opening.lock();
            let mut places = clusters.0.registry.places.lock();
            let replaced = places.get_mut(cluster.uid()).map(|place| std::mem::replace(place, new.clone()));
            drop(places);
            replaced.ok_or_else(discarded)?.discard();
            drop((old, opening));

            clusters.0.registry.nudge(cluster.record().key().clone());
            clusters.open_now(&new, &cluster).map(drop)
        };
        tokio::task::spawn_blocking(reset).await.map_err(Status::internal)?
    }
}

impl Registry {
    /// Has the janitor look after a cluster that has been opened or woken.
    pub(super) fn note_recent(&self, uid: &str, instance: &Arc<Instance>) {
        self.recent.lock().insert(uid.into(), instance.clone());
        self.has_chores.notify_one();
    }

    /// Has the agenda look at a cluster.
    pub(super) fn nudge(&self, key: Key) {
        if self.leader().is_some() {
            self.nudged.lock().push(key);
            self.has_nudges.notify_one();
        }
    }

    /// The host's handle as the leader, while it is that.
    pub(crate) fn leader(&self) -> Option<Api> {
        self.leader.lock().clone().filter(Api::is_current)
    }

    /// Forgets a cluster if `is_meant` accepts its place, and returns that.
    pub(super) fn vacate(&self, uid: &str, is_meant: impl FnOnce(&Place) -> bool) -> Option<Arc<Place>> {
        let mut places = self.places.lock();
        places.get(uid).filter(|place| is_meant(place))?;
        places.remove(uid)
    }

    /// Ends a cluster that has been deleted, or was never stored.
    pub(super) fn remove(&self, uid: &str) {
        let (place, recent) = (self.vacate(uid, |_| true), self.recent.lock().remove(uid));
        // Freeing a large cluster takes a while.
        tokio::task::spawn_blocking(move || {
            place.iter().for_each(|place| place.discard());
            drop(recent);
        });
    }
}

/// The answer to a request that has crossed a reset or a deletion.
pub(super) fn discarded() -> Status {
    roadstead_api::commit_failure(StoreError::Discarded.into())
}
