//! What a change set has written to an object, in a form that tells later whether somebody has replaced it.
//!
//! Controllers add to most objects, so a version or a generation would be too strict. What counts is the fields that the
//! change set's manager applies, and the spec of a pod template.

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use roadstead_history::BOOKKEEPING_ANNOTATIONS;
use roadstead_model::{Map, Str, Value, json};

/// How much of the hash is kept. An Operation may have 10,000 of them.
const FINGERPRINT_BYTES: usize = 9;

const REPLICAS: &str = "spec.replicas";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Written {
    /// Stands for all but the replicas.
    pub fingerprint: Str,
    /// The replicas, if the manager applies them.
    pub replicas: Option<i64>,
}

impl Written {
    pub fn to(object: &Value, manager: &str) -> Self {
        let is_its_own =
            |entry: &&Value| entry["manager"] == manager && entry["operation"] == "Apply" && !entry.has("subresource");
        let entry = object.at("metadata.managedFields").items().iter().find(is_its_own);
        let mut applied = entry.map(|entry| owned_part(object, &entry["fieldsV1"])).unwrap_or_default();

        let replicas = applied.take(REPLICAS).as_int();
        applied.copy_from(object, "spec.template.spec");
        for path in ["status", "metadata.finalizers", "metadata.ownerReferences"] {
            applied.take(path);
        }
        for name in BOOKKEEPING_ANNOTATIONS {
            applied.remove_annotation(name);
        }
        drop_placeholders(&mut applied);

        let hash = digest(&SHA256, &json::to_vec(&applied));
        Self { fingerprint: BASE64_URL_SAFE_NO_PAD.encode(&hash.as_ref()[..FINGERPRINT_BYTES]).into(), replicas }
    }

    /// Whether the object has something else by now. An autoscaler takes the replicas from their manager, and so they
    /// count only while the manager still has them.
    pub fn is_replaced_in(&self, object: &Value, manager: &str) -> bool {
        let now = Self::to(object, manager);
        now.fingerprint != self.fingerprint || now.replicas.zip(self.replicas).is_some_and(|(now, then)| now != then)
    }
}

/// The part of a value that a set of managed fields names. A list counts as one field.
fn owned_part(value: &Value, fields: &Value) -> Value {
    if fields.is_zero() || value.as_object().is_none() {
        return value.clone();
    }
    let named = fields.entries().iter().filter_map(|(step, below)| Some((step.strip_prefix("f:")?, below)));
    Map::from_iter(named.map(|(name, below)| (name, owned_part(&value[name], below)))).into()
}

/// Removes what manifests leave for a controller to fill in: empty fields, such as the rules of an aggregated role, and
/// certificates.
fn drop_placeholders(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|name, field| {
            drop_placeholders(field);
            name != "caBundle" && !field.is_zero()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_placeholders),
        _ => {}
    }
}
