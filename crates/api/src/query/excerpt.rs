//! The few fields of an object that a query is about, read from its record without parsing the others.

use roadstead_model::json::{self, Mask};
use roadstead_model::{Status, Value};
use roadstead_store::{Record, stored};

use crate::catalog::Form;
use crate::{Resource, Result};

/// How many misspelt fields a reply warns of.
const MAX_STRAYS: usize = 8;

pub(super) struct Excerpt {
    mask: Mask,
    /// Whether it has `apiVersion`, `kind` or `resourceVersion`, which are not in a record's body.
    has_stamps: bool,
}

impl Excerpt {
    pub fn new(mask: Mask) -> Self {
        let has_stamps =
            mask.touches(&["apiVersion"]) || mask.touches(&["kind"]) || mask.touches(&["metadata", "resourceVersion"]);
        Self { mask, has_stamps }
    }

    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    /// Whether all of it lies in the body of a record that is in the right version.
    pub fn is_in_body(&self) -> bool {
        !self.has_stamps
    }

    /// The excerpt of a whole object.
    pub fn of(&self, object: &Value) -> Value {
        self.mask.read(&json::to_vec(object)).unwrap_or_default()
    }

    /// The records' objects in the resource's version, with at least these fields. One that has to be converted is whole.
    pub async fn read_all(&self, resource: &Resource, records: &[Record]) -> Result<Vec<Value>> {
        let scanned: Vec<_> = records.iter().map(|record| self.scan(resource, record)).collect();
        let others = records.iter().zip(&scanned).filter(|(_, object)| object.is_none());
        let others: Vec<_> = others.map(|(record, _)| record.clone()).collect();
        let mut decoded = resource.read_all(&others).await?.into_iter();

        let objects: Option<_> = scanned.into_iter().map(|object| object.or_else(|| decoded.next())).collect();
        objects.ok_or_else(|| Status::internal("a conversion has lost objects"))
    }

    /// `None` for a record of another version, and for a damaged one, which decoding will report.
    fn scan(&self, resource: &Resource, record: &Record) -> Option<Value> {
        if !resource.is_verbatim(record) {
            return None;
        }
        let mut object = self.mask.read(record.body())?;
        if self.has_stamps {
            resource.form.stamp(&mut object);
            stored::set_revision(&mut object, record.revision());
        }
        Some(object)
    }
}

/// A misspelt field is absent from every object, and the answer would pass for true. It is not refused, as a member of a
/// fleet may have fields that its hub does not know.
pub(super) fn warn_of_strays(mask: &Mask, form: &Form) -> Vec<String> {
    let strays = mask.strays(&form.shape).into_iter().take(MAX_STRAYS);
    strays.map(|path| format!("{} in {} has no field {path}", form.kind, form.api_version)).collect()
}
