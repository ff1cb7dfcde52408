//! What `/fleet` last saw of each member, in the hub's store. With it a member that is unreachable keeps its objects
//! across a restart of the hub or a change of replica.

mod backlog;
mod batch;
mod journal;
mod members;
mod objects;
mod restore;
#[cfg(test)]
mod tests;
mod writer;

use roadstead_store::Scope;
use tokio::time::sleep;

pub(crate) use self::backlog::{Backlog, FlushSignal};
pub(crate) use self::members::recall_members;
pub(crate) use self::objects::{Unsaved, recall_objects};
pub use self::restore::forget_after_restore;
pub(crate) use self::writer::record;
use crate::Fleet;
use crate::mirror::IDLE;

/// The name in the store of the records in which a hub keeps the metadata of its members' objects.
pub const LAST_SEEN: &str = "roadstead:fleet-last-seen";

impl Fleet {
    /// If the store holds journals from an earlier run, waits until they are due to be dropped. Only the holder of
    /// `/fleet` drops them, so there should be one by then, even if no request has come.
    pub fn leftovers_are_due(&self) -> Option<impl Future<Output = ()> + use<>> {
        let count = self.api().store().snapshot().count(&Scope::resource(journal::RESOURCE), None);
        (count > 0).then(|| sleep(IDLE))
    }
}
