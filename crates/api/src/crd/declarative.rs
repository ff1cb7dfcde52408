//! Conversion by the rules of a Conversion object. The fields that a record's version cannot hold are kept as JSON in
//! the record's hidden section.

use std::sync::OnceLock;

use roadstead_kinds::roadstead::conversion::{self, Stored};
use roadstead_model::{GroupKind, Report, Status, Value, json};
use roadstead_store::{Record, stored};

use super::converter::fit;
use super::outline::CrdOutline;
use super::served::{CrdVersion, ServedCrd};
use crate::Result;

/// The rules of a Conversion, compiled on first use. They last until the Conversion or its CRD's spec changes.
#[derive(Default)]
pub(crate) struct Declarative {
    compiled: OnceLock<conversion::Converter>,
}

impl Declarative {
    pub(crate) fn rules(&self, crd: &ServedCrd) -> &conversion::Converter {
        self.compiled.get_or_init(|| {
            let read = |record| stored::decode(record).unwrap_or_default();
            let (conversion, report) = (crd.conversion.as_ref().map(read).unwrap_or_default(), Report::default());
            let rules = conversion::Converter::new(&read(&crd.record), &conversion, &report);
            for fault in report.take_faults() {
                tracing::warn!(conversion = conversion.name(), rule = ?fault.field, "left out: {:?}", fault.body());
            }
            rules
        })
    }

    pub(crate) async fn read(&self, crd: &ServedCrd, records: &[Record], to: &CrdVersion) -> Result<Vec<Value>> {
        let mut objects = Vec::with_capacity(records.len());
        for record in records {
            objects.push(if record.version() == to.api_version {
                crd.decode(record)?
            } else {
                let mut object =
                    self.rules(crd).read(unpack(crd, record)?, &to.api_version).ok_or_else(|| no_rules(to))?;
                fit(&mut object, to);
                object
            });
            tokio::task::consume_budget().await;
        }
        Ok(objects)
    }

    pub(crate) fn store(&self, crd: &ServedCrd, object: &Value, old: Option<&Record>) -> Result<(Value, Vec<u8>)> {
        let old = old.map(|old| unpack(crd, old)).transpose()?;
        let written = self.rules(crd).write(&as_stored(object), old.as_ref(), &crd.storage().api_version);
        let Stored { object, kept } = written.map_err(|faults| {
            let kind = GroupKind::new(CrdOutline::of(&crd.record).group(), &crd.kind);
            Status::invalid(&kind, object.name(), &faults)
        })?;
        Ok((object, if kept.is_null() { Vec::new() } else { json::to_vec(&kept) }))
    }

    /// Converts an object that is not stored, using the hidden fields of the record that it is to replace.
    pub(crate) fn preview(
        &self,
        crd: &ServedCrd,
        object: &Value,
        old: Option<&Record>,
        to: &CrdVersion,
    ) -> Result<Value> {
        let old = old.map(|old| unpack(crd, old)).transpose()?;
        let seen = self.rules(crd).preview(&as_stored(object), old.as_ref(), &to.api_version);
        let mut seen = seen.ok_or_else(|| no_rules(to))?;
        fit(&mut seen, to);
        Ok(seen)
    }

    pub(crate) fn convert_back(
        &self,
        crd: &ServedCrd,
        edited: &Value,
        original: &Value,
        old: Option<&Record>,
    ) -> Result<Value> {
        let old = old.map(|old| unpack(crd, old)).transpose()?;
        Ok(self.rules(crd).convert_back(edited, original, old.as_ref()))
    }
}

/// The object as it will be stored, so that the rules see a client's `1.0` as the integer that the store will hold.
fn as_stored(object: &Value) -> Value {
    let mut object = object.clone();
    object.round_whole_floats();
    object
}

fn no_rules(to: &CrdVersion) -> Status {
    Status::internal(format_args!("the rules of the conversion know no version {}", to.api_version))
}

/// Decodes a record's object and its hidden fields.
pub(crate) fn unpack(crd: &ServedCrd, record: &Record) -> Result<Stored> {
    let kept = match record.hidden() {
        [] => Value::Null,
        text => stored::parse_part(record, text)?,
    };
    Ok(Stored { object: crd.decode(record)?, kept })
}
