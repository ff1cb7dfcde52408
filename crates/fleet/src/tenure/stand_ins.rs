//! Versions for objects that no mirror shows: their resource cannot be watched, or the hub fails to list it.

use std::collections::HashMap;

use parking_lot::Mutex;
use roadstead_model::Str;
use roadstead_store::{Key, Revision};

/// How many objects are remembered. A write with a version that is forgotten gets 409.
const MAX_OBJECTS: usize = 10_000;

/// For each object the latest version that was issued, and the member's that it stands for.
#[derive(Default)]
pub(crate) struct StandIns(Mutex<HashMap<Key, (Revision, Str)>>);

impl StandIns {
    /// The version that stands for a member's. It is `fresh` unless there is one already.
    pub fn issue(&self, object: &Key, members: &str, fresh: Revision) -> Revision {
        let mut issued = self.0.lock();
        if let Some((known, _)) = issued.get(object).filter(|(_, known)| known == members) {
            return *known;
        }
        if issued.len() >= MAX_OBJECTS {
            let mut by_age: Vec<_> = issued.drain().collect();
            by_age.sort_unstable_by_key(|(_, (version, _))| *version);
            issued.extend(by_age.drain(MAX_OBJECTS / 2..));
        }
        issued.insert(object.clone(), (fresh, members.into()));
        fresh
    }

    /// The member's version for which one stands.
    pub fn resolve(&self, object: &Key, version: Revision) -> Option<Str> {
        self.0.lock().get(object).filter(|(issued, _)| *issued == version).map(|(_, members)| members.clone())
    }
}
