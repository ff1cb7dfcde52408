//! Conversion by a Conversion. What a record's version cannot hold lies in its hidden part, as JSON.

use std::sync::OnceLock;

use roadstead_kinds::roadstead::conversion::{self, Stored};
use roadstead_model::{GroupKind, Report, Status, Value, json};
use roadstead_store::Record;

use super::converter::fit;
use super::family::{Family, Version};
use super::outline::Outline;
use crate::{Result, stored};

/// The rules of one term, compiled when they are first used.
#[derive(Default)]
pub(crate) struct Declared(OnceLock<conversion::Converter>);

impl Declared {
    pub(super) fn rules(&self, family: &Family) -> &conversion::Converter {
        self.0.get_or_init(|| {
            let read = |record| stored::decode(record).unwrap_or_default();
            let (conversion, report) = (family.conversion.as_ref().map(read).unwrap_or_default(), Report::default());
            let rules = conversion::Converter::new(&read(&family.definition), &conversion, &report);
            for fault in report.take_faults() {
                tracing::warn!(conversion = conversion.name(), rule = ?fault.field, "left out: {:?}", fault.body());
            }
            rules
        })
    }

    pub(super) async fn read(&self, family: &Family, records: &[Record], to: &Version) -> Result<Vec<Value>> {
        let mut objects = Vec::with_capacity(records.len());
        for record in records {
            objects.push(if record.version() == to.api_version {
                family.decode(record)?
            } else {
                let mut object =
                    self.rules(family).read(unpack(family, record)?, &to.api_version).ok_or_else(|| no_rules(to))?;
                fit(&mut object, to);
                object
            });
            tokio::task::consume_budget().await;
        }
        Ok(objects)
    }

    pub(super) fn store(&self, family: &Family, object: &Value, old: Option<&Record>) -> Result<(Value, Vec<u8>)> {
        let old = old.map(|old| unpack(family, old)).transpose()?;
        let written = self.rules(family).write(&as_stored(object), old.as_ref(), &family.storage().api_version);
        let Stored { object, kept } = written.map_err(|faults| {
            let kind = GroupKind::new(Outline::of(&family.definition).group(), &family.kind);
            Status::invalid(&kind, object.name(), &faults)
        })?;
        Ok((object, if kept.is_null() { Vec::new() } else { json::to_vec(&kept) }))
    }

    /// An object in another version, with what is kept for the record that it is to replace.
    pub(super) fn preview(&self, family: &Family, object: &Value, old: Option<&Record>, to: &Version) -> Result<Value> {
        let old = old.map(|old| unpack(family, old)).transpose()?;
        let seen = self.rules(family).preview(&as_stored(object), old.as_ref(), &to.api_version);
        let mut seen = seen.ok_or_else(|| no_rules(to))?;
        fit(&mut seen, to);
        Ok(seen)
    }

    pub(super) fn convert_back(
        &self,
        family: &Family,
        edited: &Value,
        original: &Value,
        old: Option<&Record>,
    ) -> Result<Value> {
        let old = old.map(|old| unpack(family, old)).transpose()?;
        Ok(self.rules(family).convert_back(edited, original, old.as_ref()))
    }
}

/// The rules see a client's `1.0` as the integer that the store will hold.
fn as_stored(object: &Value) -> Value {
    let mut object = object.clone();
    object.round_whole_floats();
    object
}

fn no_rules(to: &Version) -> Status {
    Status::internal(format_args!("the rules of the conversion know no version {}", to.api_version))
}

/// A record's object, and what is kept for it.
pub(super) fn unpack(family: &Family, record: &Record) -> Result<Stored> {
    let kept = match record.hidden() {
        [] => Value::Null,
        text => stored::parse_part(record, text)?,
    };
    Ok(Stored { object: family.decode(record)?, kept })
}
