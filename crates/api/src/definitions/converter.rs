//! How the objects of a custom resource get from one version to another: the one place where that is chosen.

use roadstead_model::Value;
use roadstead_store::Record;

use super::family::{Family, Version};
use super::outline::Outline;
use super::webhook::Webhook;
use crate::Result;

pub(crate) enum Converter {
    /// Only `apiVersion` changes, and what the new version does not declare is lost.
    None,
    Webhook(Box<Webhook>),
}

impl Converter {
    /// This runs for every stored definition, so a converter puts off its work until it is used.
    pub fn choose(definition: &Record, _conversion: Option<&Record>) -> Self {
        let declared = Outline::of(definition).at("spec.conversion");
        match declared["strategy"].str() {
            "Webhook" => Self::Webhook(Box::new(Webhook::new(&declared["webhook"]))),
            _ => Self::None,
        }
    }

    /// Whether two versions with one schema show an object alike.
    pub fn only_renames(&self) -> bool {
        matches!(self, Self::None)
    }

    /// Stored objects, in the version `to`.
    pub async fn read(&self, family: &Family, records: &[Record], to: &Version) -> Result<Vec<Value>> {
        let mut objects = records.iter().map(|record| family.decode(record)).collect::<Result<Vec<_>>>()?;
        self.convert_all(family, &mut objects, to).await?;
        Ok(objects)
    }

    /// An object that is to replace `old`, in the storage version, and what its record keeps out of sight.
    pub async fn store(&self, family: &Family, object: &Value, _old: Option<&Record>) -> Result<(Value, Vec<u8>)> {
        Ok((self.convert(family, object.clone(), family.storage()).await?, Vec::new()))
    }

    /// An object that is not stored, such as one under admission, in the version `to`.
    pub async fn convert(&self, family: &Family, mut object: Value, to: &Version) -> Result<Value> {
        self.convert_all(family, std::slice::from_mut(&mut object), to).await?;
        Ok(object)
    }

    /// The same for field ownership, which cannot wait. `None` if it takes a call to another server.
    pub fn convert_now(&self, _family: &Family, object: &Value, to: &Version) -> Option<Value> {
        self.only_renames().then(|| {
            let mut object = object.clone();
            fit(&mut object, to);
            object
        })
    }

    async fn convert_all(&self, family: &Family, objects: &mut [Value], to: &Version) -> Result<()> {
        let mut others: Vec<_> = objects.iter_mut().filter(|it| it["apiVersion"] != *to.api_version).collect();
        if let (Self::Webhook(webhook), false) = (self, others.is_empty()) {
            Box::pin(webhook.convert(&family.store, &mut others, &to.api_version)).await?;
        }
        others.into_iter().for_each(|object| fit(object, to));
        Ok(())
    }
}

/// As in Kubernetes, a converted object is pruned but does not get the new version's defaults.
fn fit(object: &mut Value, to: &Version) {
    object.set("apiVersion", &to.api_version);
    // What pruning cannot read, it leaves as it is.
    let _ = to.schema.get().prune(object);
}
