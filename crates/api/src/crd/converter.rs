//! How the objects of a custom resource get from one version to another: the one place where that is chosen.

use roadstead_model::Value;
use roadstead_store::Record;

use super::declarative::Declarative;
use super::outline::CrdOutline;
use super::served::{CrdVersion, ServedCrd};
use super::webhook::ConversionWebhook;
use crate::Result;

pub(crate) enum CrdConverter {
    /// Only `apiVersion` changes, and what the new version does not declare is lost.
    None,
    Webhook(Box<ConversionWebhook>),
    /// The rules of a Conversion object convert between the versions.
    Declarative(Declarative),
}

impl CrdConverter {
    /// Chooses a CRD's converter. This runs for every stored CRD, so a converter puts off its work until it is used.
    pub fn choose(crd: &Record, conversion: Option<&Record>) -> Self {
        let declared = CrdOutline::of(crd).at("spec.conversion");
        match declared["strategy"].str() {
            "Webhook" => Self::Webhook(Box::new(ConversionWebhook::new(&declared["webhook"]))),
            _ if conversion.is_some() => Self::Declarative(Declarative::default()),
            _ => Self::None,
        }
    }

    /// Whether a conversion changes only `apiVersion`, so that two versions with one schema show an object alike.
    pub fn only_renames(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Reads stored objects in the version `to`.
    pub async fn read(&self, crd: &ServedCrd, records: &[Record], to: &CrdVersion) -> Result<Vec<Value>> {
        if let Self::Declarative(rules) = self {
            return rules.read(crd, records, to).await;
        }
        let mut objects = records.iter().map(|record| crd.decode(record)).collect::<Result<Vec<_>>>()?;
        self.convert_all(crd, &mut objects, to).await?;
        Ok(objects)
    }

    /// Converts an object to the storage version, and also returns the hidden section of its record: the fields that
    /// this version cannot hold. `old` is the record that it replaces.
    pub async fn store(&self, crd: &ServedCrd, object: &Value, old: Option<&Record>) -> Result<(Value, Vec<u8>)> {
        match self {
            Self::Declarative(rules) => rules.store(crd, object, old),
            _ => Ok((self.convert(crd, object.clone(), None, crd.storage()).await?, Vec::new())),
        }
    }

    /// Converts an object that is not stored, such as one under admission, to the version `to`. `old` is the record
    /// that it is to replace.
    pub async fn convert(
        &self,
        crd: &ServedCrd,
        mut object: Value,
        old: Option<&Record>,
        to: &CrdVersion,
    ) -> Result<Value> {
        if let Self::Declarative(rules) = self {
            return rules.preview(crd, &object, old, to);
        }
        self.convert_all(crd, std::slice::from_mut(&mut object), to).await?;
        Ok(object)
    }

    async fn convert_all(&self, crd: &ServedCrd, objects: &mut [Value], to: &CrdVersion) -> Result<()> {
        let mut others: Vec<_> = objects.iter_mut().filter(|it| it["apiVersion"] != *to.api_version).collect();
        if let (Self::Webhook(webhook), false) = (self, others.is_empty()) {
            Box::pin(webhook.convert(&crd.surroundings, &mut others, &to.api_version)).await?;
        }
        others.into_iter().for_each(|object| fit(object, to));
        Ok(())
    }
}

/// Prunes a converted object by its new version's schema. As in Kubernetes, it does not get that version's defaults.
pub(crate) fn fit(object: &mut Value, to: &CrdVersion) {
    object.set("apiVersion", &to.api_version);
    // What pruning cannot read, it leaves as it is.
    let _ = to.schema.get().prune(object);
}
