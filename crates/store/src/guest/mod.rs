//! Stores within a store. A *guest* is a whole [`Store`], with revisions, history and a quota of its own, whose room is
//! charged to one namespace of its *host*.
//!
//! A guest starts from an [`Image`], which never changes, and shares its records until it replaces them. A guest in
//! memory keeps its changes to itself. A durable one keeps them in the host, as a stack of *layers*:
//!
//! ```text
//! overlay     the guest's own changes, which are all that is ever written
//!    │
//!  image      what it started from, as the differences from its parent
//!    │
//!  image      shared with any number of other guests
//! ```
//!
//! So its commits are the host's, and whatever holds for those holds for them: one flush for all, replicas, backups and
//! encryption. Making, resetting or dropping a guest writes the heads of layers, in a transaction of the caller's. The
//! [`Sweeper`] then frees what nothing leads to.

mod charge;
mod follow;
mod image;
mod layer;
mod memory;
mod overlay;
mod save;
mod sweeper;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use roadstead_model::Release;
use tokio_util::sync::CancellationToken;

pub(crate) use self::follow::Overlays;
pub use self::image::Image;
pub use self::layer::{LAYER_RECORDS, LayerId};
pub(crate) use self::layer::{LAYERS, resource_within};
pub use self::sweeper::Sweeper;
use crate::history::fair_share;
use crate::journal::MemoryJournal;
use crate::{Options, Revision, Store};

/// The budget of one guest's history.
const HISTORY_BYTES: usize = 8 << 20;

/// Makes and opens the guests of one host.
pub struct Guests {
    host: Store,
    /// The options of each guest, apart from its quota.
    options: Options,
    /// The stored images that are in use. What readers keep with a record can depend on their release, so each release
    /// has records of its own.
    images: Mutex<HashMap<(LayerId, Release), Weak<Image>>>,
    /// The last revision that a guest in memory has taken. They share it, so that none repeats a predecessor's.
    last_revision: Arc<AtomicU64>,
    /// The journal that the guests in memory share. Durable ones use the host's.
    journal: MemoryJournal,
}

/// An open guest.
pub struct Guest {
    store: Store,
    namespace: String,
    base: Arc<Image>,
    /// Where a durable guest keeps its changes.
    overlay: Option<LayerId>,
    /// Its revision before any write.
    began: Revision,
    discarded: CancellationToken,
    last_capture: Mutex<Option<image::Capture>>,
    last_saved: tokio::sync::Mutex<Option<save::Saved>>,
}

impl Guests {
    /// The guests of this store.
    pub fn new(host: Store) -> Self {
        let options = Options {
            history_bytes: HISTORY_BYTES,
            assume_readers: host.is_shared(),
            encryption: host.encryption().clone(),
            ..host.section().log.policy.options()
        };
        let journal = MemoryJournal::new(&Options { quota: host.quota(), ..options.clone() });
        Self { host, options, images: Mutex::default(), last_revision: Arc::default(), journal }
    }

    /// Drops the history that has grown too old. If the guests together still have more than the host may, the largest
    /// lose their oldest.
    pub fn trim_history<'a>(&self, guests: impl Iterator<Item = &'a Guest> + Clone) {
        self.journal.section.log.trim_if_due();

        let trim = |guest: &Guest, most| guest.store.publisher().trim_history(most);
        let sizes = guests.clone().map(|guest| trim(guest, usize::MAX));
        let share = fair_share(sizes, self.host.publisher().feed.lock().history.ceiling());
        if share < usize::MAX {
            guests.for_each(|guest| _ = trim(guest, share));
        }
    }

    fn options(&self, quota: Option<u64>) -> Options {
        Options { quota, ..self.options.clone() }
    }
}

impl Guest {
    /// The guest as a store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether its changes are kept in memory only.
    pub fn is_in_memory(&self) -> bool {
        self.overlay.is_none()
    }

    /// The revision of its last write, or 0 if it has had none. Every replica gives the same.
    pub fn last_write(&self) -> Revision {
        Some(self.store.revision()).filter(|revision| *revision > self.began).unwrap_or_default()
    }

    /// Changes how many bytes its records may take.
    pub fn set_quota(&self, quota: Option<u64>) {
        self.store.publisher().quota.set_limit(quota);
    }

    /// Cancelled once the guest is [discarded](Store::is_discarded).
    pub fn discarded(&self) -> &CancellationToken {
        &self.discarded
    }

    /// Ends its watches, and refuses its later reads and writes. What the host has stored for it stays.
    pub fn discard(&self) {
        self.discarded.cancel();
        self.store.publisher().close();
    }
}
