//! What a backup holds of the members is not what was last seen: objects have been made since, and grants revoked.
//!
//! So a restore leaves both out, and marks each member as one of which clients may know more than the hub.

use roadstead_kinds::roadstead::cluster::CLUSTERS;
use roadstead_store::{Backup, Envelope, Key, Record, Scope, Snapshot};

use super::{journal, members};
use crate::{Fleet, Member};

/// The marks, by the names of their Clusters. The rest of a backup may be sealed.
const MARKS: &str = "roadstead:fleet-restored";

/// Keeps the hub that is restored from a backup from taking that for the latest sight of its members.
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
