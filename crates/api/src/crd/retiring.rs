//! The versions that a CRD is giving up. A migration moves their field managers to the storage version, since an
//! apply fails beside a manager whose version has been removed.

use roadstead_model::Value;

use super::outline::CrdOutline;
use super::served::ServedCrd;

impl ServedCrd {
    /// Whether this version is removed, no longer served, or an earlier storage version that has yet to be trimmed.
    pub fn is_retiring(&self, api_version: &str) -> bool {
        let outline = CrdOutline::of(&self.record);
        let Some(position) = self.versions.iter().position(|version| version.api_version == api_version) else {
            return true;
        };
        let declared = &outline.versions()[position];
        let was_stored = outline.at("status.storedVersions").items().contains(&declared["name"]);
        !declared["storage"].is_true() && (was_stored || !declared["served"].is_true())
    }

    /// The entries of an object's `managedFields` whose version [is retiring](Self::is_retiring).
    pub fn retiring_owners<'a>(&'a self, object: &'a Value) -> impl Iterator<Item = &'a Value> {
        object.at("metadata.managedFields").items().iter().filter(|entry| self.is_retiring(entry["apiVersion"].str()))
    }
}
