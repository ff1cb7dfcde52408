//! What a backup holds of the members is not what was last seen: objects have been made since, and grants revoked.
//!
//! So a restore leaves both out, and marks each member as one of which clients may know more than the hub.

use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_store::{Backup, Envelope, Key, Record, Scope, Snapshot};

use super::{journal, members};
use crate::{Fleet, Member};

/// The records that mark a member as restored, named like its Cluster. They are made from keys alone, since the rest of
/// a backup may be encrypted.
const MARKS: &str = "roadstead:fleet-restored";

/// Drops the members' objects and grants from a backup that is being restored, so that the hub does not serve them as
/// last seen.
pub fn forget_after_restore(backup: &mut Backup) {
    backup.retain(|key| key.resource != journal::RESOURCE || journal::topic(key) == members::RESOURCES);

    let clusters = backup.keys().filter(|key| key.resource == CLUSTERS);
    let marks: Vec<_> = clusters.map(|cluster| Key::new(MARKS, "", &cluster.name)).collect();
    for mark in marks {
        backup.add(mark, &Envelope::default().encode());
    }
}

pub(super) fn marks(snapshot: &Snapshot) -> impl Iterator<Item = Record> + use<> {
    snapshot.scan(&Scope::resource(MARKS), None)
}

impl Fleet {
    /// Whether a restore may have lost what clients were shown of a member.
    pub(crate) fn has_forgotten(&self, member: &Member) -> bool {
        self.api().store().snapshot().get(&Key::new(MARKS, "", member.name())).is_some()
    }
}
