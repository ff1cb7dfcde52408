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

#[cfg(test)]
mod tests {
    use roadstead_model::schema::{self, Shape};

    use super::*;
    use crate::testing::NOW;

    fn converted(mut event: Value, convert: fn(&mut Value), shape: &Shape) -> Value {
        convert(&mut event);
        schema::canonicalize(shape, &mut event);
        event
    }

    #[test]
    fn any_event_survives_a_round_trip_and_reads_the_same_in_a_table() {
        let view = Event.view().unwrap();
        let [core, ours] = ["", "events.k8s.io"].map(|group| schema::of_kind(group, "v1", "Event").unwrap());
        let row = |event| Event.columns().iter().map(|column| column.read(&event, NOW)).collect::<Value>();
        for (home, out, abroad, back) in
            [(&core, view.from_stored, &ours, view.to_stored), (&ours, view.to_stored, &core, view.from_stored)]
        {
            for seed in 0..200 {
                let event = schema::arbitrary(home, seed);
                let other = converted(event.clone(), out, abroad);
                assert_eq!(converted(other.clone(), back, home), event, "seed {seed}");
                assert_eq!(row(other), row(event), "seed {seed}");
            }
        }
    }
}
