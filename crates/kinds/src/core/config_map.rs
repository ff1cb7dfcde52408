//! ConfigMap.

use roadstead_model::validation::format::CONFIG_KEY;
use roadstead_model::{Cursor, FaultReason, Value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy};

/// How many bytes the values of a ConfigMap or Secret may have together.
pub(super) const MAX_DATA_BYTES: usize = 1024 * 1024;

pub(super) struct ConfigMap;

impl Strategy for ConfigMap {
    fn validate(&self, map: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let mut bytes = 0;
        for (key, entry) in map.field("data").each_entry() {
            entry.text_is(key, CONFIG_KEY);
            if map["binaryData"].get(key).is_some() {
                entry.fault_showing(FaultReason::Invalid, &key.into(), "duplicate of key present in binaryData");
            }
            bytes += entry.str().len();
        }
        for (key, entry) in map.field("binaryData").each_entry() {
            entry.text_is(key, CONFIG_KEY);
            bytes += decoded_len(entry.str());
        }
        if bytes > MAX_DATA_BYTES {
            map.key("").too_long(MAX_DATA_BYTES);
        }
    }

    fn validate_update(&self, map: Cursor<'_>, old: &Value, _: &Context<'_>) {
        frozen_while_immutable(map, old, &["immutable", "data", "binaryData"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text(
                "Data",
                "How many keys it has.",
                Cell::Of(|map| (map["data"].entries().len() + map["binaryData"].entries().len()).into()),
            ),
            AGE,
        ];
        COLUMNS
    }
}

/// Once `immutable` is true, these fields cannot change.
pub(super) fn frozen_while_immutable(object: Cursor<'_>, old: &Value, fields: &[&str]) {
    for field in fields.iter().filter(|field| old["immutable"].is_true() && object[**field] != old[**field]) {
        object.field(field).forbidden("field is immutable when `immutable` is set");
    }
}

/// How many bytes canonical base64 stands for.
pub(super) fn decoded_len(base64: &str) -> usize {
    base64.trim_end_matches('=').len() * 3 / 4
}
