//! Writing images, and the heads by which durable guests come and go.

use std::collections::BTreeSet;
use std::iter::successors;

use roadstead_model::Release;

use super::image::MAX_CAPTURES;
use super::layer::{Head, LAYERS, LayerKind, SOURCE, tombstone};
use super::{Guest, Guests, Image, LayerId};
use crate::{CommitError, Expect, Key, Payload, Priority, Scope, Snapshot, Txn};

/// One transaction of an image ends at either limit. Both leave room under etcd's.
const BATCH_RECORDS: usize = 512;
const BATCH_BYTES: usize = 512 << 10;

/// An image that would have this many below it is written whole.
const MAX_DEPTH: usize = 32;

/// The image that was last stored of a guest.
pub(super) struct Saved {
    layer: LayerId,
    snapshot: Snapshot,
}

impl Guests {
    /// Stores a [capture](Guest::capture) of a guest, as its differences from what the host has already. It is swept
    /// unless a layer is built on it within minutes. The first time after the guest was opened, this can block while it
    /// reads an earlier image.
    pub async fn save(&self, guest: &Guest, image: &Image, release: Release) -> Result<LayerId, CommitError> {
        let mut last_saved = guest.last_saved.lock().await;
        let host = self.host.snapshot();
        let earlier = last_saved.take().filter(|saved| saved.layer.is_in(&host));
        let earlier = earlier.or_else(|| self.find_saved(&host, guest, release));
        let below = choose_parent(&host, guest, earlier, image);

        let from = below.as_ref().map_or_else(|| Image::empty().snapshot.clone(), |below| below.snapshot.clone());
        let parent = below.map(|below| below.layer);
        let layer = LayerId::new(&guest.namespace);
        let records = differences(&from, &image.snapshot, &layer, &host);
        let layer = match parent {
            Some(parent) if records.is_empty() => parent,
            parent => {
                let head = Head { kind: LayerKind::Draft, parent, source: guest.overlay.clone() };
                let rest = self.write_all_but_last_batch(&layer, &head, LayerKind::Draft, records).await?;
                self.host.commit(rest).await?;
                layer
            }
        };
        *last_saved = Some(Saved { layer: layer.clone(), snapshot: image.snapshot.clone() });
        Ok(layer)
    }

    /// The latest image that was stored of a guest before it was opened.
    fn find_saved(&self, host: &Snapshot, guest: &Guest, release: Release) -> Option<Saved> {
        let scope = Scope::resource(LAYERS).with_label(SOURCE, &guest.overlay.as_ref()?.to_string());
        // A draft may be unfinished.
        let is_whole = |head: &crate::Record| Head::of(head).is_some_and(|head| head.kind == LayerKind::Image);
        let layer = LayerId::of(host.scan(&scope, None).filter(is_whole).max_by_key(|head| head.revision())?.key())?;
        Some(Saved { snapshot: self.load(host, &layer, release)?.snapshot.clone(), layer })
    }

    /// Adds a new image to a transaction: its parent, with these records in place of any others under their keys. If
    /// they are too many for one transaction, the first are stored beforehand.
    pub async fn stage_image(
        &self,
        namespace: &str,
        parent: Option<LayerId>,
        records: Vec<(Key, Payload)>,
        txn: &mut Txn,
    ) -> Result<LayerId, CommitError> {
        let layer = LayerId::new(namespace);
        let records = records.into_iter().map(|(key, payload)| (layer.key_for(&key, None), payload)).collect();
        let head = Head { kind: LayerKind::Draft, parent, source: None };
        txn.append(self.write_all_but_last_batch(&layer, &head, LayerKind::Image, records).await?);
        Ok(layer)
    }

    /// Returns the transaction that completes the layer, after which its head has the kind `finished`.
    async fn write_all_but_last_batch(
        &self,
        layer: &LayerId,
        head: &Head,
        finished: LayerKind,
        records: Vec<(Key, Payload)>,
    ) -> Result<Txn, CommitError> {
        let mut txn = Txn::new();
        head.stage(layer, &self.host.snapshot(), &mut txn);
        let (mut count, mut bytes) = (0, 0);
        for (key, payload) in records {
            if count == BATCH_RECORDS || (count > 0 && bytes + payload.as_bytes().len() > BATCH_BYTES) {
                txn.set_priority(Priority::Ordinary);
                self.host.commit(std::mem::take(&mut txn)).await?;
                // Rewriting the head tells the sweeper that the draft is not abandoned.
                txn.require(layer.head_key(), Expect::Exists).put(layer.head_key(), head.encode());
                (count, bytes) = (0, 0);
            }
            (count, bytes) = (count + 1, bytes + payload.as_bytes().len());
            txn.put(key, payload);
        }
        txn.set_priority(Priority::Ordinary).put(layer.head_key(), Head { kind: finished, ..head.clone() }.encode());
        Ok(txn)
    }

    /// Adds a new durable guest to a transaction. It starts from an image, or empty.
    pub fn stage_overlay(&self, namespace: &str, image: Option<LayerId>, txn: &mut Txn) -> LayerId {
        let layer = LayerId::new(namespace);
        Head { kind: LayerKind::Overlay, parent: image, source: None }.stage(&layer, &self.host.snapshot(), txn);
        layer
    }

    /// Adds to a transaction that a guest gives way to a new one from the same image, all of whose records have a later
    /// revision than any of the old one's.
    pub fn stage_reset(&self, overlay: &LayerId, txn: &mut Txn) -> LayerId {
        let (host, layer) = (self.host.snapshot(), LayerId::new(&overlay.namespace));
        let parent = Head::find(&host, overlay).and_then(|head| head.parent);
        txn.require(overlay.head_key(), Expect::Exists).delete(overlay.head_key());
        Head { kind: LayerKind::RenumberingOverlay, parent, source: None }.stage(&layer, &host, txn);
        layer
    }

    /// Adds to a transaction that a guest becomes an image, and gives way to a new one that starts from there.
    pub fn stage_freeze(&self, overlay: &LayerId, txn: &mut Txn) -> LayerId {
        self.stage_overlay(&overlay.namespace, Some(overlay.clone()), txn)
    }

    /// Adds the end of a durable guest to a transaction.
    pub fn stage_removal(&self, overlay: &LayerId, txn: &mut Txn) {
        txn.delete(overlay.head_key());
    }
}

/// What a new image of a guest is to build on: its last one, or else the guest's own image, or else nothing.
fn choose_parent(host: &Snapshot, guest: &Guest, earlier: Option<Saved>, image: &Image) -> Option<Saved> {
    let depth = |layer: &LayerId| successors(Some(layer.clone()), |layer| Head::find(host, layer)?.parent).count();
    let base = guest.base.layer.clone().filter(|layer| layer.is_in(host));
    let base = base.map(|layer| Saved { layer, snapshot: guest.base.snapshot.clone() });
    let base = base.filter(|base| depth(&base.layer) < MAX_DEPTH);

    let most = base.as_ref().map_or(0, |base| depth(&base.layer)) + MAX_CAPTURES;
    let is_usable =
        |saved: &Saved| saved.snapshot.revision() == image.snapshot.revision() || depth(&saved.layer) < most;
    earlier.filter(is_usable).or(base)
}

/// The records of a layer that turns one state into another.
fn differences(from: &Snapshot, to: &Snapshot, layer: &LayerId, host: &Snapshot) -> Vec<(Key, Payload)> {
    let resources: BTreeSet<_> = from.resources().chain(to.resources()).map(|(resource, _)| resource).collect();
    let mut records = Vec::new();
    for resource in resources {
        let (old, new) = (from.table(resource), to.table(resource));
        records.extend(new.changes_since(&old).filter_map(|change| match change {
            // A guest in memory may be ahead of the host, whose revisions a durable one goes on with.
            (_, Some(new)) => {
                let revision = new.revision().min(host.revision());
                Some((layer.key_for(new.key(), Some(revision)), new.payload().clone()))
            }
            (old, None) => Some((layer.key_for(old?.key(), None), tombstone())),
        }));
    }
    records
}
