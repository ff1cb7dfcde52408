//! The versions that a definition is giving up. A migration moves their field managers to the storage version, since an
//! apply fails beside a manager whose version has been removed.

use roadstead_model::Value;
use roadstead_model::time::Timestamp;
use roadstead_store::Record;

use super::family::Family;
use super::outline::Outline;
use crate::{Resource, stored};

impl Family {
    /// Whether this version is removed, no longer served, or an earlier storage version that has yet to be trimmed.
    pub fn is_retiring(&self, api_version: &str) -> bool {
        let definition = Outline::of(&self.definition);
        let Some(position) = self.versions.iter().position(|version| version.api_version == api_version) else {
            return true;
        };
        let declared = &definition.versions()[position];
        let was_stored = definition.at("status.storedVersions").items().contains(&declared["name"]);
        !declared["storage"].is_true() && (was_stored || !declared["served"].is_true())
    }

    /// The entries of an object's `managedFields` that are in such a version.
    pub fn retiring_owners<'a>(&'a self, object: &'a Value) -> impl Iterator<Item = &'a Value> {
        object.at("metadata.managedFields").items().iter().filter(|entry| self.is_retiring(entry["apiVersion"].str()))
    }
}

impl Resource {
    /// Whether a record has a field manager in a retiring version who has not written since `moment`.
    pub fn has_retiring_owner(&self, record: &Record, moment: Timestamp) -> bool {
        let Some(defined) = &self.defined else { return false };
        let object = stored::decode(record).unwrap_or_default();
        let is_idle = |entry: &Value| entry["time"].time().is_none_or(|written| written <= moment);
        defined.family.retiring_owners(&object).any(is_idle)
    }
}
