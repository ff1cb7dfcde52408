//! The objects that would go with a CustomResourceDefinition.

use roadstead_model::{GroupVersion, Status, Value};
use roadstead_outbound::ApiError;
use roadstead_store::Key;

use super::Remote;
use crate::copy::key_of;
use crate::kind::RemoteKind;

impl Remote {
    /// The keys and the metadata of the first objects that the member has of this CRD. They are read with the hub's own
    /// credential, so that none is missed for want of a right.
    pub async fn objects_of(&self, crd: &Value) -> Result<Vec<(Key, Value)>, ApiError> {
        let spec = &crd["spec"];
        let served = spec["versions"].items().iter().find(|version| version["served"].is_true());
        let served =
            served.ok_or_else(|| Status::unprocessable("it serves no version in which to look for its objects"))?;
        let version = GroupVersion::new(spec["group"].str(), served["name"].str());
        let kind = RemoteKind::named(version, spec.at("names.kind").str(), spec.at("names.plural").str(), false);
        let objects = match kind.pages(self.member.client()?, "", "").metadata_only().next().await {
            // One that was never established has never been served, and so has no objects.
            Err(error) if error.code() == Some(404) && !crd.condition_holds("Established") => None,
            listed => listed?,
        };
        Ok(objects.unwrap_or_default().into_iter().map(|object| (key_of(&kind, &object), object)).collect())
    }
}
