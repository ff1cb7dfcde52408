//! From the host's changes to those of its open guests.
//!
//! The host publishes a revision to its guests before it shows that revision itself. So whoever has waited for the host,
//! as for a commit or a sync, finds every guest up to date too.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use compact_str::CompactString;
use tokio_util::sync::CancellationToken;

use super::layer::{LAYER_RECORDS, LAYERS, content, id_in, key_within};
use super::{Image, LayerId};
use crate::publisher::Publisher;
use crate::record::Change;

/// One open overlay.
pub(super) struct OverlayLink {
    pub layer: LayerId,
    pub base: Arc<Image>,
    pub publisher: Arc<Publisher>,
    pub discarded: CancellationToken,
}

impl OverlayLink {
    /// Publishes changes of the host to this overlay's records, which must be whole revisions.
    pub fn take_in<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) {
        let mut draft = self.publisher.draft();
        for change in changes {
            if let Some((key, _)) = key_within(change.key()) {
                draft.apply(change.revision, [(key, change.current.as_ref().and_then(content).cloned())]);
            }
            draft.state.revision = change.revision;
        }
        self.publisher.publish(draft);
    }

    pub fn discard(&self) {
        self.discarded.cancel();
        self.publisher.close();
    }
}

/// The overlays of a host that are open, by their ids. An entry outlasts its guest, since a guest may be dropped on a
/// thread that holds the host's lock on this.
#[derive(Default)]
pub(crate) struct Overlays(HashMap<CompactString, Weak<OverlayLink>>);

impl Overlays {
    /// Begins to pass changes on to an overlay, in place of any earlier opening of it.
    pub(super) fn add(&mut self, link: &Arc<OverlayLink>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, link| link.strong_count() > 0);
        }
        let earlier = self.0.insert(link.layer.id.clone(), Arc::downgrade(link));
        if let Some(earlier) = earlier.as_ref().and_then(Weak::upgrade) {
            earlier.discard();
        }
    }

    /// Publishes each guest's part of the changes. A guest whose head has changed is discarded.
    pub fn pass_on(&mut self, changes: &[Change]) {
        if self.0.is_empty() {
            return;
        }
        let of = |resource| changes.iter().filter(move |change| change.key().resource == resource);
        let mut records: Vec<_> = of(LAYER_RECORDS).collect();
        records.sort_by_key(|change| id_in(change.key()));
        for own in records.chunk_by(|a, b| id_in(a.key()) == id_in(b.key())) {
            if let Some(link) = self.0.get(id_in(own[0].key())).and_then(Weak::upgrade) {
                // What follows the head's removal is the sweep, and not the guest's doing.
                let end = of(LAYERS).find(|head| head.key().name == link.layer.id).map(|head| head.revision);
                link.take_in(own.iter().copied().filter(|change| end.is_none_or(|end| change.revision < end)));
            }
        }

        for head in of(LAYERS) {
            if let Some(link) = self.0.remove(&head.key().name).as_ref().and_then(Weak::upgrade) {
                link.discard();
            }
        }
    }

    /// Discards every guest, for a host that has missed changes or is closed.
    pub fn discard_all(&mut self) {
        self.0.drain().filter_map(|(_, link)| link.upgrade()).for_each(|link| link.discard());
    }
}
