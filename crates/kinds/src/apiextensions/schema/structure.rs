//! What makes a schema structural: every field has one type, stated outside `allOf`, `anyOf`, `oneOf` and `not`.

use std::collections::HashSet;

use roadstead_model::cel::Pattern;
use roadstead_model::{Cursor, Value, value};

use super::{EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE, RULES, each_alternative, require_type};

/// The keywords of JSON Schema that no definition may use.
pub(super) const UNSUPPORTED: [&str; 6] =
    ["$ref", "additionalItems", "definitions", "dependencies", "id", "patternProperties"];

/// What describes a field rather than constrains its value.
const STRUCTURAL: [&str; 13] = [
    "additionalProperties",
    "default",
    "description",
    "nullable",
    "title",
    "type",
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    PRESERVE,
    RULES,
];

/// A keyword that keeps the schema from being read as a structure at all.
pub(super) fn find_unsupported(root: &Value) -> Option<String> {
    let mut found = None;
    super::any(root, &mut |schema| {
        let unsupported = schema.entries().iter().find(|(keyword, value)| match *keyword {
            "$schema" => true,
            "items" => value.as_array().is_some(),
            PRESERVE => !value.is_true(),
            _ => UNSUPPORTED.contains(keyword),
        });
        found = unsupported.map(|(keyword, _)| keyword.to_owned());
        found.is_some()
    });
    found
}

pub(super) fn validate(root: Cursor<'_>) {
    Walk::default().field(root, true);
    let kind = root.field("type");
    kind.check(kind.is_null() || *kind == "object", "must be object at the root");
    root.field("additionalProperties").absent("must not be used at the root");
    if let Some(metadata) = root.field("properties").key("metadata").present() {
        validate_root_metadata(metadata);
    }
    each_alternative(root, |alternative| require_declared(root, alternative));
}

#[derive(Default)]
struct Walk {
    /// Generated schemas repeat a few patterns hundreds of times.
    good_patterns: HashSet<String>,
}

impl Walk {
    fn field(&mut self, schema: Cursor<'_>, is_root: bool) {
        let (is_embedded, preserves) = (schema[EMBEDDED].is_true(), schema[PRESERVE].is_true());
        let (items, properties) = (schema.field("items"), schema.field("properties"));
        let additional = schema.field("additionalProperties");
        if schema["type"] == "array" && items.is_null() {
            items.missing("must be specified");
        }
        let inner = properties.each_entry().map(|(_, property)| property).chain([items, additional]);
        inner.filter(|inner| inner.as_object().is_some()).for_each(|inner| self.field(inner, false));

        if schema[INT_OR_STRING].is_true() {
            for flag in [schema.field(PRESERVE), schema.field(EMBEDDED)] {
                flag.check(!flag.is_true(), format_args!("must be false if {INT_OR_STRING} is true"));
            }
        } else if !is_embedded && !preserves && schema["type"].is_null() {
            schema.field("type").missing(if is_root {
                "must not be empty at the root"
            } else {
                "must not be empty for specified object fields and array items"
            });
        }
        if is_embedded {
            require_type(schema, "object", EMBEDDED);
            additional.absent(format_args!("must not be used if {EMBEDDED} is set"));
            if !preserves && properties.is_zero() {
                properties.missing(format_args!("must not be empty if {EMBEDDED} is true without {PRESERVE}"));
            }
        }
        if is_embedded || is_root {
            for (name, wanted) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
                let property = properties.key(name);
                let kind = property.field("type");
                kind.check(property.is_null() || *kind == wanted, format_args!("must be {wanted}"));
            }
        }
        self.constraints(schema, is_int_or_string(&schema), is_int_or_string(&schema["allOf"][0]));
    }

    /// The choice between integer and string is the one place where an alternative may state a type.
    fn constraints(&mut self, schema: Cursor<'_>, spare_any_of: bool, spare_first_all_of: bool) {
        for (keyword, value) in schema.each_field() {
            match keyword {
                "anyOf" if spare_any_of => {}
                "allOf" => value.each().enumerate().for_each(|(index, inner)| {
                    self.alternative(inner, spare_first_all_of && index == 0);
                }),
                "anyOf" | "oneOf" => value.each().for_each(|inner| self.alternative(inner, false)),
                "not" => self.alternative(value, false),
                "pattern" if !self.good_patterns.contains(value.str()) => match Pattern::new(value.str()) {
                    Ok(_) => _ = self.good_patterns.insert(value.str().to_owned()),
                    Err(why) => value.invalid(format_args!("must be a valid regular expression, but isn't: {why}")),
                },
                _ => {}
            }
        }
    }

    fn alternative(&mut self, schema: Cursor<'_>, spare_any_of: bool) {
        self.constraints(schema, spare_any_of, false);
        for (keyword, value) in schema.each_field() {
            match keyword {
                "items" => self.alternative(value, false),
                "properties" => {
                    value.each_entry().for_each(|(_, property)| self.alternative(property, false));
                    value.key("metadata").absent("must not be specified in a nested context");
                }
                "additionalProperties" if value.as_bool() == Some(false) => {}
                _ if STRUCTURAL.contains(&keyword) => value.forbidden("must be undefined to be structural"),
                _ => {}
            }
        }
    }
}

fn is_int_or_string(schema: &Value) -> bool {
    schema["anyOf"].is_set() && schema["anyOf"] == value!([{"type": "integer"}, {"type": "string"}])
}

fn validate_root_metadata(metadata: Cursor<'_>) {
    let says_more = metadata.entries().iter().any(|(keyword, value)| match keyword {
        "default" | "example" | "externalDocs" | "type" => false,
        "properties" => value.entries().keys().any(|name| name != "name" && name != "generateName"),
        _ => true,
    });
    if says_more {
        metadata.forbidden("must not specify anything other than name and generateName");
    }
}

/// What an alternative constrains must also be declared outside it.
fn require_declared(declared: Cursor<'_>, alternative: Cursor<'_>) {
    if declared.is_null() {
        return declared.missing(format_args!("because it is defined in {}", alternative.path()));
    }
    each_alternative(alternative, |inner| require_declared(declared, inner));
    if let Some(items) = alternative.field("items").present() {
        require_declared(declared.field("items"), items);
    }
    for (name, property) in alternative.field("properties").each_entry() {
        require_declared(declared.field("properties").key(name), property);
    }
}
