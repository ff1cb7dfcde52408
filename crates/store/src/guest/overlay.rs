//! A durable guest: opening its overlay, and turning its transactions into the host's.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use roadstead_model::Release;
use tokio_util::sync::CancellationToken;

use super::follow::OverlayLink;
use super::image::write_of;
use super::layer::{Head, LAYER_RECORDS, LayerKind, content, tombstone};
use super::{Guest, Guests, Image, LayerId};
use crate::backend::Backend;
use crate::journal::Section;
use crate::publisher::Publisher;
use crate::record::Change;
use crate::snapshot::State;
use crate::{
    CommitError, Envelope, EtcdStatus, Expect, Key, Payload, QuotaError, Record, Revision, Snapshot, Store, StoreError,
    Txn,
};

impl Guests {
    /// Opens a durable guest, unless the host lacks its overlay. Its history is what the host's has of it.
    ///
    /// Blocks while it reads the overlay, and those of its images that are not in use under this release.
    pub fn open(&self, overlay: &LayerId, release: Release, quota: Option<u64>) -> Option<Guest> {
        loop {
            let (host, recent) = self.recent_changes(overlay, Revision::default());
            let head_record = host.get(&overlay.head_key())?;
            let (head, began) = (Head::of(&head_record)?, head_record.revision());
            let image = match &head.parent {
                Some(parent) => self.load(&host, parent, release)?,
                None => Image::empty(),
            };
            let base = match head.kind {
                LayerKind::Overlay => image,
                LayerKind::RenumberingOverlay => image.renumbered(began),
                LayerKind::Draft | LayerKind::Image => return None,
            };

            let link = self.link(overlay, base.clone(), began, quota, records_before(overlay, &host, &recent));
            link.take_in(&recent);
            if !self.follow(&link, &head_record, host.revision()) {
                continue;
            }
            let journal = self.host.section().of_guest(&overlay.id);
            let backend = Overlay { host: self.host.clone(), link: link.clone(), head_revision: began, journal };
            return Some(Guest {
                store: Store::new(backend, link.publisher.clone()),
                namespace: overlay.namespace.to_string(),
                began: began.max(base.snapshot.revision()),
                base,
                overlay: Some(overlay.clone()),
                discarded: link.discarded.clone(),
                last_capture: Default::default(),
                last_saved: Default::default(),
            });
        }
    }

    /// The host, and the changes to an overlay that lead up to it: those after a revision, as far as history has them.
    fn recent_changes(&self, overlay: &LayerId, after: Revision) -> (Snapshot, Vec<Change>) {
        let publisher = self.host.publisher();
        let feed = publisher.feed.lock();
        let host = publisher.snapshot();
        let began = host.get(&overlay.head_key()).map_or(host.revision(), |head| head.revision());
        let after = after.max(began).max(feed.history.floor(Some(LAYER_RECORDS), Some(&overlay.namespace)));
        let changes = feed.history.after(Some(LAYER_RECORDS), after).filter(|change| overlay.holds(change.key()));
        (host, changes.cloned().collect())
    }

    fn link(
        &self,
        overlay: &LayerId,
        base: Arc<Image>,
        began: Revision,
        quota: Option<u64>,
        records: Vec<Record>,
    ) -> Arc<OverlayLink> {
        let whole = base.with_writes(records.iter().filter_map(write_of));
        let mut state = State::clone(&whole.snapshot.0);
        state.revision = records.iter().map(Record::revision).fold(state.revision.max(began), Revision::max);
        let publisher = Publisher::measured(state, whole.held, &self.options(quota));
        publisher.quota.count_as_written(whole.own_bytes);
        Arc::new(OverlayLink { layer: overlay.clone(), base, publisher, discarded: CancellationToken::new() })
    }

    /// Catches up from a revision of the host, and has later ones passed on. Fails if the overlay must be read again.
    fn follow(&self, link: &Arc<OverlayLink>, head: &Record, since: Revision) -> bool {
        let publisher = self.host.publisher();
        let mut overlays = publisher.overlays.lock();
        let (host, missed) = self.recent_changes(&link.layer, since);
        let floor = publisher.feed.lock().history.floor(Some(LAYER_RECORDS), Some(&link.layer.namespace));
        if floor > since || host.get(head.key()).as_ref() != Some(head) {
            return false;
        }
        link.take_in(&missed);
        overlays.add(link);
        true
    }
}

/// An overlay's records as they were before its recent changes.
fn records_before(overlay: &LayerId, host: &Snapshot, recent: &[Change]) -> Vec<Record> {
    let mut earlier = BTreeMap::new();
    for change in recent {
        earlier.entry(change.key()).or_insert(&change.previous);
    }
    let unchanged = overlay.records(host).filter(|record| !earlier.contains_key(record.key()));
    unchanged.chain(earlier.values().copied().flatten().cloned()).collect()
}

struct Overlay {
    host: Store,
    link: Arc<OverlayLink>,
    head_revision: Revision,
    journal: Section,
}

/// One key of a guest, as a state of the host has it.
struct Place<'a> {
    /// Its key in the host, and what the overlay has there.
    key: Key,
    own: Option<&'a Record>,
    in_image: Option<&'a Record>,
}

impl Place<'_> {
    /// The record that the guest shows. One of the overlay has the host's key.
    fn shown(&self) -> Option<&Record> {
        match self.own {
            Some(own) => content(own).map(|_| own),
            None => self.in_image,
        }
    }

    /// Requires that the overlay has not changed here.
    fn pin(&self, txn: &mut Txn) {
        txn.require(self.key.clone(), self.own.map_or(Expect::Absent, |own| Expect::At(own.revision())));
    }
}

impl Overlay {
    fn check_open(&self) -> Result<(), StoreError> {
        if self.link.discarded.is_cancelled() { Err(StoreError::Discarded) } else { Ok(()) }
    }

    async fn commit(&self, txn: Txn) -> Result<Revision, CommitError> {
        // Whether the host shows every write from before this call, so that a conflict needs no question to etcd.
        let mut is_level = !self.host.is_shared();
        loop {
            self.check_open()?;
            let translated = self.translate(&self.host.snapshot().0, &txn).or_else(|_| {
                // A guest shows a revision a moment before its host, which holds this lock from the one to the other.
                drop(self.host.publisher().overlays.lock());
                self.translate(&self.host.snapshot().0, &txn)
            });
            let for_host = match translated {
                Err(_) if !is_level => None,
                translated => Some(translated?),
            };
            let Some(for_host) = for_host else {
                self.host.sync().await?;
                is_level = true;
                continue;
            };
            match self.host.commit(for_host).await {
                Ok(revision) => return Ok(revision.min(self.link.publisher.revision())),
                Err(CommitError::Conflict(key)) if self.link.layer.holds(&key) => is_level = true,
                Err(CommitError::Conflict(key)) if key == self.link.layer.head_key() => {
                    return Err(StoreError::Discarded.into());
                }
                Err(CommitError::Quota(_)) => return Err(QuotaError::OfHost.into()),
                Err(other) => return Err(other),
            }
        }
    }

    /// The host's transaction for a guest's whose conditions hold. Its own conditions may be stricter.
    fn translate(&self, host: &State, txn: &Txn) -> Result<Txn, CommitError> {
        let layer = &self.link.layer;
        let place_of = |key: &Key| {
            let in_host = layer.key_for(key, None);
            Place { own: host.get(&in_host), key: in_host, in_image: self.link.base.snapshot.0.get(key) }
        };
        let mut out = Txn::new();
        out.set_priority(txn.priority()).require(layer.head_key(), Expect::At(self.head_revision));
        out.record_for(&layer.id, txn);
        for (key, expect) in txn.host_conditions() {
            out.require(key.clone(), *expect);
        }

        for (key, expect) in txn.conditions() {
            let place = place_of(key);
            if !expect.holds(place.shown()) {
                return Err(CommitError::Conflict(key.clone()));
            } else if *expect == Expect::Exists && place.in_image.is_none() {
                out.require(place.key, Expect::Exists);
            } else {
                place.pin(&mut out);
            }
        }

        let last_writes: BTreeMap<_, _> = txn.writes().iter().map(|(key, payload)| (key, payload)).collect();
        for (key, payload) in last_writes {
            write(place_of(key), payload.as_ref(), layer, &mut out);
        }

        for (key, amend) in txn.amendments() {
            let (place, own_key) = (place_of(key), key.clone());
            let as_guest = move |record: &Record| {
                amend(&Record::new(own_key.clone(), record.revision(), content(record)?.clone()))
            };
            let amended = place.shown().and_then(&as_guest).ok_or_else(|| CommitError::Conflict(key.clone()))?;
            if place.own.is_some() {
                out.amend(place.key, as_guest);
            } else {
                place.pin(&mut out);
                out.put(place.key, amended);
            }
        }
        Ok(out)
    }
}

fn write(place: Place<'_>, payload: Option<&Payload>, layer: &LayerId, out: &mut Txn) {
    match payload {
        Some(payload) => _ = out.put(place.key, payload.clone()),
        None if place.shown().is_none() => place.pin(out),
        None if place.in_image.is_some() => _ = out.put(place.key, tombstone()),
        None => _ = out.delete(place.key).put(layer.tip_key(), Envelope::default().encode()),
    }
}

impl Backend for Overlay {
    fn commit(&self, txn: Txn) -> BoxFuture<'_, Result<Revision, CommitError>> {
        Box::pin(self.commit(txn))
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async {
            self.host.sync().await?;
            self.check_open()
        })
    }

    fn journal(&self) -> &Section {
        &self.journal
    }

    fn health(&self) -> Result<(), StoreError> {
        self.check_open()?;
        self.host.health()
    }

    fn is_alive(&self) -> bool {
        self.host.is_alive()
    }

    fn is_shared(&self) -> bool {
        self.host.is_shared()
    }

    fn is_disk_full(&self) -> bool {
        self.host.is_disk_full()
    }

    fn etcd_status(&self) -> Option<EtcdStatus> {
        self.host.etcd_status()
    }

    fn discarded(&self) -> Option<&CancellationToken> {
        Some(&self.link.discarded)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        self.link.discarded.cancel();
        Box::pin(ready(()))
    }
}
