//! Versions for objects that no mirror shows: their resource cannot be watched, or the hub fails to list it.

use std::collections::HashMap;

use parking_lot::Mutex;
use roadstead_model::Str;
use roadstead_store::{Key, Revision};

use crate::{ApiResource, Member};

/// How many objects are remembered. A write with a version that is forgotten gets 409.
const MAX_OBJECTS: usize = 10_000;

/// The latest version that was issued for each object.
#[derive(Default)]
pub(crate) struct SyntheticVersions(Mutex<HashMap<Key, SyntheticVersion>>);

struct SyntheticVersion {
    version: Revision,
    /// The member's version that it stands for.
    members: Str,
}

impl SyntheticVersions {
    /// The key of an object, which is unique across members and resources.
    pub fn key(member: &Member, of: &ApiResource, namespace: &str, name: &str) -> Key {
        Key::new(&format!("{}/{}/{}", member.uid, of.version, of.plural), namespace, name)
    }

    /// The version that stands for a member's. It is `fresh` unless there is one already.
    pub fn issue(&self, object: &Key, members: &str, fresh: Revision) -> Revision {
        let mut issued = self.0.lock();
        if let Some(known) = issued.get(object).filter(|known| known.members == members) {
            return known.version;
        }
        if issued.len() >= MAX_OBJECTS {
            let mut by_age: Vec<_> = issued.drain().collect();
            by_age.sort_unstable_by_key(|(_, synthetic)| synthetic.version);
            issued.extend(by_age.drain(MAX_OBJECTS / 2..));
        }
        issued.insert(object.clone(), SyntheticVersion { version: fresh, members: members.into() });
        fresh
    }

    /// The member's version that an issued version stands for, if it is still remembered.
    pub fn resolve(&self, object: &Key, version: Revision) -> Option<Str> {
        self.0.lock().get(object).filter(|known| known.version == version).map(|known| known.members.clone())
    }
}
