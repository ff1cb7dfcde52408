//! Event: the core Event under other field names.

use roadstead_model::Value;

use crate::core::event as stored;
use crate::table::Column;
use crate::{Selectable, Strategy, Traits, View};

/// This version's name for a field, and the stored one.
const RENAMED: [(&str, &str); 7] = [
    ("regarding", "involvedObject"),
    ("note", "message"),
    ("reportingController", "reportingComponent"),
    ("deprecatedSource", "source"),
    ("deprecatedFirstTimestamp", "firstTimestamp"),
    ("deprecatedLastTimestamp", "lastTimestamp"),
    ("deprecatedCount", "count"),
];

pub(super) struct Event;

impl Strategy for Event {
    fn traits(&self) -> Traits {
        stored::TRAITS
    }

    fn columns(&self) -> &[Column] {
        stored::COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[
            Selectable::Alias("regarding.kind", "involvedObject.kind"),
            Selectable::Alias("regarding.namespace", "involvedObject.namespace"),
            Selectable::Alias("regarding.name", "involvedObject.name"),
            Selectable::Alias("regarding.uid", "involvedObject.uid"),
            Selectable::Alias("regarding.apiVersion", "involvedObject.apiVersion"),
            Selectable::Alias("regarding.resourceVersion", "involvedObject.resourceVersion"),
            Selectable::Alias("regarding.fieldPath", "involvedObject.fieldPath"),
            Selectable::Alias("reason", "reason"),
            Selectable::Alias("reportingController", "reportingComponent"),
            Selectable::Alias("type", "type"),
        ]
    }

    fn view(&self) -> Option<&View> {
        Some(&View {
            group: "",
            version: "v1",
            to_stored: |event| RENAMED.iter().for_each(|(ours, stored)| rename(event, ours, stored)),
            from_stored: |event| RENAMED.iter().for_each(|(ours, stored)| rename(event, stored, ours)),
        })
    }
}

fn rename(event: &mut Value, from: &str, to: &str) {
    if let Some(fields) = event.as_object_mut()
        && let Some(value) = fields.remove(from)
    {
        fields.insert(to, value);
    }
}
