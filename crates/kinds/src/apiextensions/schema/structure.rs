//! What makes a schema structural: every field has one type, stated outside `allOf`, `anyOf`, `oneOf` and `not`.

use std::collections::HashSet;

use roadstead_model::{Cursor, Pattern, Value, value};

use super::{EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE, PRESERVE, RULES, each_alternative, require_type};

/// The keywords of JSON Schema that no CRD may use.
pub(super) const UNSUPPORTED: [&str; 6] =
    ["$ref", "additionalItems", "definitions", "dependencies", "id", "patternProperties"];

/// For a keyword that describes a field rather than constrains its value: the zero value that it must have inside
/// `allOf`, `anyOf`, `oneOf` and `not`.
fn zero_of_structural(keyword: &str) -> Option<&'static str> {
    match keyword {
        "description" | "title" | "type" | LIST_KEYS | RULES => Some("empty"),
        "nullable" | EMBEDDED | INT_OR_STRING | PRESERVE => Some("false"),
        "additionalProperties" | "default" | LIST_TYPE | MAP_TYPE => Some("undefined"),
        _ => None,
    }
}

/// What keeps the schema from being read as a structure at all.
pub(super) fn find_unsupported(root: &Value) -> Option<String> {
    let mut found = None;
    super::any(root, &mut |schema| {
        let unsupported = schema.entries().iter().find(|(keyword, value)| match *keyword {
            "$schema" => true,
            "items" => value.as_array().is_some(),
            PRESERVE => !value.is_true(),
            _ => UNSUPPORTED.contains(keyword),
        });
        let name = unsupported.map(|(keyword, _)| if keyword == "$schema" { "schema" } else { keyword });
        found = name.map(|name| format!("OpenAPIV3Schema '{name}' is not supported"));
        found.is_some()
    });
    found
}

/// Where the schema of a field stands.
#[derive(Clone, Copy, PartialEq)]
enum SchemaLevel {
    Root,
    Item,
    Field,
}

pub(super) fn validate(root: Cursor<'_>) {
    StructureValidator::default().field(root, SchemaLevel::Root);
    let kind = root.field("type");
    kind.check(kind.is_null() || *kind == "object", "must be object at the root");
    root.field("additionalProperties").absent("must not be used at the root");
    if let Some(metadata) = root.field("properties").key("metadata").present() {
        validate_root_metadata(metadata);
    }
    each_alternative(root, |alternative| require_declared(root, alternative));
}

#[derive(Default)]
struct StructureValidator {
    /// The patterns that are known to compile. Generated schemas repeat a few patterns hundreds of times.
    good_patterns: HashSet<String>,
}

impl StructureValidator {
    fn field(&mut self, schema: Cursor<'_>, level: SchemaLevel) {
        let is_embedded = schema[EMBEDDED].is_true();
        let preserves = schema[PRESERVE].is_true();
        let items = schema.field("items");
        let properties = schema.field("properties");
        let additional = schema.field("additionalProperties");
        if schema["type"] == "array" && items.is_null() {
            items.missing("must be specified");
        }
        let fields = properties.each_entry().map(|(_, property)| property).chain([additional]);
        for (inner, level) in fields.map(|field| (field, SchemaLevel::Field)).chain([(items, SchemaLevel::Item)]) {
            if inner.as_object().is_some() {
                self.field(inner, level);
            }
        }

        if schema[INT_OR_STRING].is_true() {
            for flag in [schema.field(PRESERVE), schema.field(EMBEDDED)] {
                flag.check(!flag.is_true(), format_args!("must be false if {INT_OR_STRING} is true"));
            }
        } else if !is_embedded && !preserves && schema["type"].is_null() {
            schema.field("type").missing(match level {
                SchemaLevel::Root => "must not be empty at the root",
                SchemaLevel::Item => "must not be empty for specified array items",
                SchemaLevel::Field => "must not be empty for specified object fields",
            });
        }
        if is_embedded {
            require_type(schema, "object", format_args!("{EMBEDDED} is true"));
            additional.absent(format_args!("must not be used if {EMBEDDED} is set"));
            if !preserves && properties.is_zero() {
                properties.missing(format_args!("must not be empty if {EMBEDDED} is true without {PRESERVE}"));
            }
        }
        if is_embedded || level == SchemaLevel::Root {
            for (name, wanted) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
                let property = properties.key(name);
                if property.is_set() && property["type"] != wanted {
                    property.field("type").invalid_showing(property["type"].str(), format_args!("must be {wanted}"));
                }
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
                _ if let Some(zero) = zero_of_structural(keyword) => {
                    value.forbidden(format_args!("must be {zero} to be structural"));
                }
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
        metadata.forbidden(
            "must not specify anything other than name and generateName, but metadata is implicitly specified",
        );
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
