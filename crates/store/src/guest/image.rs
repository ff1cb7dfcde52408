//! What guests start from.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use roadstead_model::Release;

use super::charge::Charge;
use super::layer::{Head, content, key_within};
use super::{Guest, Guests, LayerId};
use crate::quota::{BytesByNamespace, footprint};
use crate::snapshot::State;
use crate::{Key, Options, Payload, Record, Revision, Snapshot};

/// A whole store at one revision, for guests to start from. Starting one costs the same however large it is.
pub struct Image {
    pub(super) snapshot: Snapshot,
    pub(super) held: BytesByNamespace,
    /// Where the host has stored it.
    pub(super) layer: Option<LayerId>,
    /// The image with which it shares records, and how many bytes it has besides.
    pub(super) parent: Option<Arc<Image>>,
    pub(super) own_bytes: u64,
    /// What the host is charged while guests in memory keep it alive.
    pub(super) charge: Mutex<Weak<Charge>>,
}

/// The image that was last made of a guest.
pub(super) struct Capture {
    image: Weak<Image>,
    /// How many bytes the guest had written by then.
    written: u64,
    /// How many captures lie between this one and the guest's base.
    depth: usize,
}

/// How many captures of a guest may build on one another. Each keeps alive what the next has replaced.
pub(super) const MAX_CAPTURES: usize = 8;

impl Image {
    /// An image without records.
    pub fn empty() -> Arc<Self> {
        Arc::new(Self::blank())
    }

    fn blank() -> Self {
        let state = State::new(Revision::FIRST, Vec::new(), &Options::default().indexed_fields);
        Self::new(state, BytesByNamespace::default(), None, 0)
    }

    fn new(state: State, held: BytesByNamespace, parent: Option<Arc<Self>>, own_bytes: u64) -> Self {
        Self { snapshot: Snapshot(Arc::new(state)), held, layer: None, parent, own_bytes, charge: Mutex::default() }
    }

    /// Its records.
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// How many bytes they take, as a quota counts them.
    pub fn used_bytes(&self) -> u64 {
        self.held.total()
    }

    /// An image with these records in place of any others under their keys.
    pub fn with(self: &Arc<Self>, records: impl IntoIterator<Item = (Key, Payload)>) -> Arc<Self> {
        let revision = self.snapshot.revision().next();
        Arc::new(self.with_writes(records.into_iter().map(|(key, payload)| (key, revision, Some(payload)))))
    }

    pub(super) fn with_writes(
        self: &Arc<Self>,
        writes: impl Iterator<Item = (Key, Revision, Option<Payload>)>,
    ) -> Self {
        let (mut state, mut held) = (State::clone(&self.snapshot.0), self.held.clone());
        let mut own_bytes = 0;
        // In the order of revisions, so that each resource ends up with that of its last change.
        let mut writes: Vec<_> = writes.collect();
        writes.sort_by_key(|(_, revision, _)| *revision);
        for (key, revision, payload) in writes {
            own_bytes += payload.as_ref().map_or(0, footprint);
            if let Some(change) = state.write(revision, key, payload) {
                held.count(&change);
            }
        }
        state.revision = state.revision.max(self.snapshot.revision());
        Self::new(state, held, Some(self.clone()), own_bytes)
    }

    /// An image with the same content, all of it at this revision. It shares only the payloads.
    pub(super) fn renumbered(self: &Arc<Self>, revision: Revision) -> Arc<Self> {
        let old = &self.snapshot.0;
        let renumber =
            |record: &Record| Record::sharing(record.shared_key().clone(), revision, record.payload().clone());
        let records: Vec<_> = old.records().map(renumber).collect();
        let own_bytes = records.len() as u64 * crate::quota::RECORD_OVERHEAD;
        let state = State::new(revision, records, &old.indexed_fields);
        let image = Self::new(state, self.held.clone(), Some(self.clone()), own_bytes);
        Arc::new(Self { layer: self.layer.clone(), ..image })
    }
}

impl Guest {
    /// The guest as it is now. It takes a time that grows with the number of namespaces alone.
    pub fn capture(&self) -> Arc<Image> {
        let mut last = self.last_capture.lock();
        let (snapshot, held, written) = self.store.publisher().measured_snapshot();
        let previous = last.as_ref().and_then(|last| Some((last.image.upgrade()?, last)));
        let (parent, written_before, depth) = match previous {
            Some((image, _)) if image.snapshot.revision() == snapshot.revision() => return image,
            Some((image, last)) if last.depth < MAX_CAPTURES => (image, last.written, last.depth + 1),
            _ => (self.base.clone(), 0, 0),
        };

        let own_bytes = (written - written_before).min(held.total());
        let image =
            Arc::new(Image { snapshot, held, layer: None, parent: Some(parent), own_bytes, charge: Mutex::default() });
        *last = Some(Capture { image: Arc::downgrade(&image), written, depth });
        image
    }
}

impl Guests {
    /// A stored image, which is read unless it is in use already. `None` if the host lacks it.
    pub(super) fn load(&self, host: &Snapshot, layer: &LayerId, release: Release) -> Option<Arc<Image>> {
        let name = (layer.clone(), release);
        if let Some(image) = self.images.lock().get(&name).and_then(Weak::upgrade) {
            return Some(image);
        }
        let parent = match Head::find(host, layer)?.parent {
            Some(parent) => self.load(host, &parent, release)?,
            None => Image::empty(),
        };
        let image = parent.with_writes(layer.records(host).filter_map(|record| write_of(&record)));
        let image = Arc::new(Image { layer: Some(layer.clone()), ..image });

        let mut images = self.images.lock();
        if images.len() == images.capacity() {
            images.retain(|_, image| image.strong_count() > 0);
        }
        let entry = images.entry(name).or_default();
        Some(entry.upgrade().unwrap_or_else(|| {
            *entry = Arc::downgrade(&image);
            image
        }))
    }
}

/// The write that a layer's record stands for.
pub(super) fn write_of(record: &Record) -> Option<(Key, Revision, Option<Payload>)> {
    let (key, revision) = key_within(record.key())?;
    Some((key, revision.unwrap_or(record.revision()), content(record).cloned()))
}
