//! List and map types.

use std::collections::HashSet;

use roadstead_model::{Cursor, FaultReason, Value};

use super::{LIST_KEYS, LIST_TYPE, MAP_TYPE, require_type};

pub(super) fn validate(schema: Cursor<'_>) {
    if let Some(map_type) = schema.field(MAP_TYPE).present() {
        require_type(schema, "object", format_args!("{MAP_TYPE} is specified"));
        map_type.one_of(&["atomic", "granular"]);
    }
    let list_type = schema.field(LIST_TYPE);
    let items = schema.field("items");
    if schema[LIST_KEYS].is_set() {
        let rule = format_args!("must be map if {LIST_KEYS} is non-empty");
        if list_type.is_null() {
            list_type.missing(rule);
        } else {
            list_type.check(*list_type == "map", rule);
        }
    }
    if list_type.is_null() {
        return;
    }
    list_type.one_of(&["atomic", "set", "map"]);
    if require_type(schema, "array", format_args!("{LIST_TYPE} is specified")) && *list_type == "set" {
        validate_set_items(items);
    }
    if matches!(list_type.str(), "set" | "map") && items["nullable"].is_true() {
        items.field("nullable").forbidden(format_args!("cannot be nullable when {LIST_TYPE} is {}", list_type.str()));
    }
    if *list_type == "map" {
        validate_keys(schema.field(LIST_KEYS), items);
    }
}

fn validate_set_items(items: Cursor<'_>) {
    let rule = format_args!("must be atomic as item of a list with {LIST_TYPE}=set");
    match items["type"].str() {
        "array" => items.field(LIST_TYPE).check(items[LIST_TYPE].as_str().is_none_or(|it| it == "atomic"), rule),
        "object" => items.field(MAP_TYPE).holding(&items[LIST_TYPE]).check(items[MAP_TYPE] == "atomic", rule),
        _ => true,
    };
}

fn validate_keys(keys: Cursor<'_>, items: Cursor<'_>) {
    let why = format_args!("if {LIST_TYPE} is map");
    if keys.is_zero() {
        keys.missing(format_args!("must not be empty {why}"));
    }
    if items.is_null() {
        return items.missing(format_args!("must have a schema {why}"));
    }
    if items.as_object().is_none() {
        return items.fault(FaultReason::Invalid, format_args!("must only have a single schema {why}"));
    }
    let why = format_args!("if parent array's {LIST_TYPE} is map");
    let kind = Value::from(items["type"].str());
    let has_objects = items.field("type").holding(&kind).check(kind == "object", format_args!("must be object {why}"));
    let is_key = format_args!("this property is in {LIST_KEYS}, so it");
    let properties = items.field("properties");
    let mut seen = HashSet::new();
    let required: HashSet<_> = items["required"].strs().collect();
    for name in keys.strs() {
        let key = properties.key(name);
        if has_objects {
            keys.check(key.is_set(), "entries must all be names of item properties");
            keys.check(seen.insert(name), "must not contain duplicate entries");
            let is_scalar = !matches!(key["type"].str(), "array" | "object");
            key.field("type").holding(&kind).check(is_scalar, format_args!("must be a scalar type {why}"));
        }
        if key.is_set() && !required.contains(name) && key["default"].is_null() {
            key.field("default").missing(format_args!("{is_key} must have a default or be a required property"));
        }
        if key["nullable"].is_true() {
            key.field("nullable").forbidden(format_args!("{is_key} cannot be nullable"));
        }
    }
}
