//! `selectableFields`.
//!
//! A CRD can gain one at any time, and each version has its own. So their values are not stored with an object, as
//! those of built-in kinds are: they are worked out when a selector first asks, and kept with the record.

use parking_lot::Mutex;
use roadstead_model::{FieldSelector, Str, Value};
use roadstead_store::Record;

use super::outline::CrdOutline;
use super::served::CustomVersion;
use crate::Result;

/// Cached with a record as its [digest](Record::digest): for each epoch and version, the values of the selectable
/// fields.
#[derive(Default)]
struct Selected(Mutex<Vec<(u64, usize, Vec<Str>)>>);

impl CustomVersion {
    /// The paths of the selectable fields as selectors name them: without the leading dot.
    pub fn selectable(&self) -> impl Iterator<Item = &str> {
        let declared = &CrdOutline::of(&self.crd.record).versions()[self.position];
        declared["selectableFields"].items().iter().map(|field| field["jsonPath"].str().trim_start_matches('.'))
    }

    /// The records whose objects match a field selector, which must name only selectable fields.
    pub async fn select_by_fields(&self, records: Vec<Record>, selector: &FieldSelector) -> Result<Vec<Record>> {
        let (epoch, paths) = (self.crd.epoch.id, self.selectable().collect::<Vec<_>>());
        let chooses = |values: &[Str]| {
            selector.matches_by(|field| paths.iter().position(|path| *path == field).map_or("", |at| &values[at]))
        };
        let recall = |record: &Record| {
            let known = record.digest(|_| Selected::default()).0.lock();
            known.iter().find(|it| (it.0, it.1) == (epoch, self.position)).map(|(.., values)| chooses(values))
        };
        let known_matches: Vec<_> = records.iter().map(recall).collect();
        let unknown =
            records.iter().zip(&known_matches).filter(|(_, it)| it.is_none()).map(|(record, _)| record.clone());
        let mut objects = self.read(&unknown.collect::<Vec<_>>()).await?.into_iter();
        let mut learn = |record: &Record| {
            let object = objects.next().unwrap_or_default();
            let values: Vec<_> = paths.iter().map(|path| text(object.at(path))).collect();
            let (is_match, mut known) = (chooses(&values), record.digest(|_| Selected::default()).0.lock());
            known.retain(|it| it.0 == epoch && it.1 != self.position);
            known.push((epoch, self.position, values));
            is_match
        };
        let candidates = records.into_iter().zip(known_matches);
        Ok(candidates.filter(|(record, is_match)| is_match.unwrap_or_else(|| learn(record))).map(|it| it.0).collect())
    }
}

fn text(value: &Value) -> Str {
    match value {
        Value::Bool(_) | Value::Int(_) => value.to_string().into(),
        _ => value.str().into(),
    }
}
