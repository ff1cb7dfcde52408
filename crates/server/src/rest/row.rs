//! An object's row in a table, without the row's `object`.

use roadstead_api::Result;
use roadstead_kinds::Strategy;
use roadstead_kinds::table::Cell;
use roadstead_model::time::{self, Timestamp};
use roadstead_model::{Value, json, value};
use roadstead_store::Record;
use roadstead_store::stored::Outline;

pub(super) fn value(object: &Value, strategy: &dyn Strategy, now: Timestamp) -> Value {
    value!({
        "cells": strategy.columns().iter().map(|column| column.read(object, now)).collect::<Value>(),
        "conditions": strategy.row_conditions(object),
    })
}

/// A row as JSON, with gaps for the ages. In most rows nothing else changes with time.
pub(super) struct Row {
    text: Box<[u8]>,
    /// Each gap's place in the text, and the instant whose age goes there.
    ages: Box<[(usize, Timestamp)]>,
    /// Whether the row stays right as time passes, and so can be cached.
    pub lasts: bool,
    /// See [`Outline::metadata_end`].
    pub metadata_end: usize,
}

impl Row {
    pub fn of(record: &Record, strategy: &dyn Strategy, now: Timestamp) -> Result<Self> {
        let outline = Outline::of(record);
        let object = outline.decode_lean()?;
        let row = value(&object, strategy, now);
        let (mut text, mut ages, mut lasts) = (br#"{"cells":["#.to_vec(), Vec::new(), true);
        for (index, (column, cell)) in strategy.columns().iter().zip(row["cells"].items()).enumerate() {
            text.extend((index > 0).then_some(b','));
            if let Cell::Since(path) = column.cell
                && let Some(then) = object.at(path).time()
            {
                ages.push((text.len(), then));
                continue;
            }
            if let Cell::At(_) | Cell::Dynamic(_) = column.cell {
                lasts &= *cell == column.read(&object, Timestamp::MAX);
            }
            json::write(cell, &mut text);
        }
        text.push(b']');
        for (name, field) in row.entries().iter().filter(|(name, _)| *name != "cells") {
            text.push(b',');
            json::write_entry(name, field, &mut text);
        }
        text.push(b'}');
        Ok(Self { text: text.into(), ages: ages.into(), lasts, metadata_end: outline.metadata_end() })
    }

    pub fn write(&self, now: Timestamp, out: &mut Vec<u8>) {
        let mut copied = 0;
        for &(gap, then) in &self.ages {
            out.extend_from_slice(&self.text[copied..gap]);
            json::write_string(&time::human(now.duration_since(then)), out);
            copied = gap;
        }
        out.extend_from_slice(&self.text[copied..]);
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + size_of_val(&*self.ages)
    }
}

#[cfg(test)]
mod tests {
    use roadstead_store::{Envelope, Key, Revision};

    use super::*;

    fn row(restarts: i64) -> Row {
        let ended = value!({"terminated": {"finishedAt": "2026-01-01T00:00:30Z"}});
        let pod = value!({
            "metadata": {"name": "web", "creationTimestamp": "2026-01-01T00:00:00Z"},
            "status": {"containerStatuses": [{"restartCount": restarts, "lastState": ended}]},
        });
        let payload = Envelope { body: &json::to_vec(&pod), ..Envelope::default() }.encode();
        let record = Record::new(Key::new("pods", "shop", "web"), Revision(1), payload);
        Row::of(&record, roadstead_kinds::strategy("", "v1", "Pod").unwrap(), at("2026-01-01T00:01:00Z")).unwrap()
    }

    fn at(text: &str) -> Timestamp {
        time::parse(text).unwrap()
    }

    fn cells(row: &Row, now: &str) -> Value {
        let mut out = Vec::new();
        row.write(at(now), &mut out);
        json::parse(&out).unwrap().value.take("cells")
    }

    #[test]
    fn a_kept_row_grows_older() {
        let row = row(0);
        assert!(row.lasts);
        assert_eq!(cells(&row, "2026-01-01T00:01:00Z")[4], "60s");
        assert_eq!(cells(&row, "2026-01-01T00:30:00Z")[4], "30m");
    }

    #[test]
    fn a_row_with_the_time_inside_a_cell_is_not_kept() {
        let row = row(2);
        assert!(!row.lasts);
        assert_eq!(cells(&row, "2026-01-01T00:01:00Z")[3], "2 (30s ago)");
    }
}
