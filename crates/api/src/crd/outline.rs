//! A stored CRD without its schemas, which are nearly all of it.

use std::ops::{Deref, Range};

use roadstead_model::{Value, json, value};
use roadstead_store::{Record, unreadable};

use super::status::{self, APPROVAL};

/// A parsed CRD in which each version's schema is replaced by the position of its text in the record.
pub(crate) struct CrdOutline {
    crd: Value,
    /// Whether the CRD's status needs no change, whatever other CRDs do.
    pub is_at_rest: bool,
}

impl CrdOutline {
    pub fn of(record: &Record) -> &Self {
        record.digest(|record| {
            // What cannot be read defines nothing.
            let parsed = json::parse_outline(record.body(), "openAPIV3Schema");
            let mut crd = parsed.map_err(|error| unreadable::report(record, error)).unwrap_or_default();
            let approval = crd.remove_annotation(APPROVAL);
            crd.take("metadata.managedFields");
            crd.set("metadata.annotations", approval.map(|approval| value!({APPROVAL: approval})));
            let wanted = status::wanted(&crd, &status::TakenNames::default(), Default::default());
            Self { is_at_rest: wanted == crd["status"], crd }
        })
    }

    pub fn group(&self) -> &str {
        self.at("spec.group").str()
    }

    pub fn versions(&self) -> &[Value] {
        self.at("spec.versions").items()
    }

    /// Where in the record's body the schema of one of its versions lies.
    pub fn schema_place(version: &Value) -> Range<usize> {
        let [start, end] = [0, 1].map(|side| version.at("schema.openAPIV3Schema")[side].int().try_into().unwrap_or(0));
        start..end
    }
}

impl Deref for CrdOutline {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.crd
    }
}
