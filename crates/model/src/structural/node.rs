//! A schema as a tree of what its keywords ask for, without its prose.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::formats::{self, FormatTest};
use super::rules::Rules;
use crate::cel::Type;
use crate::schema::{self, ListKind};
use crate::value::compare;
use crate::{Cursor, Pattern, PatternError, Release, Str, Value, json};

/// One place in a schema.
#[derive(Default)]
pub(super) struct SchemaNode {
    /// The JSON type that it takes, as messages name it; empty for all.
    pub kind: Str,
    pub nullable: bool,
    pub keeps_unknown: bool,
    /// Whether it is a whole object, with `apiVersion`, `kind` and `metadata`.
    pub is_resource: bool,
    /// Sorted by name.
    pub properties: Box<[(Str, SchemaNode)]>,
    pub additional: Option<Box<SchemaNode>>,
    /// `additionalProperties`, if that is no schema. Even `false` keeps other fields from being pruned, and refuses them.
    pub allows_any_other: Option<bool>,
    pub items: Option<Box<SchemaNode>>,
    pub list: ListKind,
    /// With its length in JSON.
    pub default: Option<Box<(Value, usize)>>,
    pub limits: Option<Box<ValueLimits>>,
    pub rules: Option<Box<Rules>>,
    pub holds: Holds,
}

/// What a schema has at or below a node, so that a walk can skip the nodes that have none of it.
#[derive(Clone, Copy, Default)]
pub(super) struct Holds {
    pub defaults: bool,
    pub rules: bool,
    /// Embedded resources, or lists whose items must differ.
    pub extensions: bool,
}

/// The keywords that only refuse values.
pub(super) struct ValueLimits {
    pub required: Vec<Str>,
    pub choices: Vec<Value>,
    pub format_name: Str,
    /// For each release, whether the format counts.
    pub checks_format: [bool; Release::ALL.len()],
    pub format: Option<FormatTest>,
    pub pattern: Option<Arc<LazyPattern>>,
    pub length: Range,
    pub items: Range,
    pub properties: Range,
    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<f64>,
    pub all_of: Vec<SchemaNode>,
    pub any_of: Vec<SchemaNode>,
    pub one_of: Vec<SchemaNode>,
    pub not: Option<SchemaNode>,
}

impl ValueLimits {
    /// The name of the format, or `""` if it does not count in this release.
    pub fn format_in(&self, release: Release) -> &str {
        if self.checks_format[release.index()] { &self.format_name } else { "" }
    }
}

pub(super) struct Range {
    pub least: usize,
    pub most: usize,
}

pub(super) struct Bound {
    pub at: f64,
    pub exclusive: bool,
}

pub(super) struct LazyPattern {
    pub source: Str,
    checked: OnceLock<Result<Pattern, PatternError>>,
}

impl LazyPattern {
    pub fn get(&self) -> &Result<Pattern, PatternError> {
        self.checked.get_or_init(|| Pattern::new(&self.source))
    }
}

const INT_OR_STRING: &str = "integer,string";

const LIMITS: [&str; 17] = [
    "allOf",
    "anyOf",
    "enum",
    "format",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "multipleOf",
    "not",
    "oneOf",
    "pattern",
    "required",
];

impl SchemaNode {
    pub fn compile(schema: &Value, is_resource: bool, subject: ValidationSubject) -> Self {
        SchemaCompiler { subject, patterns: HashMap::new() }.node(schema, is_resource, None)
    }

    /// Whether its type is this one, or includes it.
    pub fn takes(&self, kind: &str) -> bool {
        self.kind == kind || (self.kind == INT_OR_STRING && matches!(kind, "integer" | "string"))
    }

    /// The schema of a declared field.
    pub fn property(&self, name: &str) -> Option<&SchemaNode> {
        self.properties.binary_search_by(|(known, _)| compare(known, name)).ok().map(|at| &self.properties[at].1)
    }

    /// The schema of a field, declared or not.
    pub fn member(&self, name: &str) -> Option<&SchemaNode> {
        self.property(name).or(self.additional.as_deref())
    }

    /// Visits the places that are, or lead to, embedded resources and lists whose items must differ.
    pub fn each_extension(&self, value: Cursor<'_>, visit: &dyn Fn(&SchemaNode, Cursor<'_>)) {
        if !self.holds.extensions {
            return;
        }
        visit(self, value);
        match (&self.items, &self.additional) {
            (Some(items), _) => value.each().for_each(|item| items.each_extension(item, visit)),
            (_, Some(values)) if self.properties.is_empty() => {
                value.each_entry().for_each(|(_, entry)| values.each_extension(entry, visit));
            }
            _ => {
                for (name, field) in value.each_field() {
                    if let Some(property) = self.property(name) {
                        property.each_extension(field, visit);
                    }
                }
            }
        }
    }

    pub fn default_value(&self) -> Option<&Value> {
        self.default.as_ref().map(|default| &default.0)
    }
}

/// What a schema is to validate. Kubernetes reads it a little differently for each.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValidationSubject {
    Object,
    /// Every format counts, and `x-kubernetes-int-or-string` does not.
    Default,
}

struct SchemaCompiler {
    subject: ValidationSubject,
    /// Generated schemas repeat a few patterns many times.
    patterns: HashMap<Str, Arc<LazyPattern>>,
}

impl SchemaCompiler {
    /// `known` is the place's type in CEL, if a rule further up has needed that already.
    fn node(&mut self, schema: &Value, is_resource: bool, known: Option<&Type>) -> SchemaNode {
        let is_embedded = schema["x-kubernetes-embedded-resource"].is_true();
        let has_rules = !schema["x-kubernetes-validations"].is_zero();
        let derived = (has_rules && known.is_none()).then(|| Type::from_schema(schema, is_resource)).flatten();
        let known = known.or(derived.as_ref());
        let is_int_or_string =
            schema["x-kubernetes-int-or-string"].is_true() && self.subject == ValidationSubject::Object;
        let mut element = |schema: &Value| Box::new(self.node(schema, false, known.and_then(Type::element)));
        let additional = &schema["additionalProperties"];
        let mut node = SchemaNode {
            kind: if is_int_or_string { INT_OR_STRING } else { schema["type"].str() }.into(),
            nullable: schema["nullable"].is_true(),
            keeps_unknown: schema["x-kubernetes-preserve-unknown-fields"].is_true(),
            is_resource: is_resource || is_embedded,
            additional: match additional {
                Value::Object(_) => Some(element(additional)),
                _ => additional.as_bool().map(|_| Box::new(SchemaNode { nullable: true, ..SchemaNode::default() })),
            },
            allows_any_other: additional.as_bool(),
            items: schema.get("items").map(element),
            list: schema::list_kind(schema),
            default: (schema.get("default").filter(|default| default.is_set()))
                .map(|default| Box::new((default.clone(), json::to_vec(default).len()))),
            properties: (schema["properties"].entries().iter())
                .map(|(name, schema)| (name.into(), self.node(schema, false, known.and_then(|it| it.field(name)))))
                .collect(),
            limits: schema.entries().keys().any(|keyword| LIMITS.contains(&keyword)).then(|| self.limits(schema)),
            rules: has_rules.then(|| Box::new(Rules::new(schema, known.cloned().unwrap_or(Type::Dyn)))),
            holds: Holds::default(),
        };
        let own = Holds {
            defaults: node.default.is_some(),
            rules: has_rules,
            extensions: is_embedded || node.list != ListKind::Atomic,
        };
        let below = node.properties.iter().map(|(_, it)| it).chain(node.additional.as_deref());
        node.holds = below.chain(node.items.as_deref()).fold(own, |sum, SchemaNode { holds, .. }| Holds {
            defaults: sum.defaults || holds.defaults,
            rules: sum.rules || holds.rules,
            extensions: sum.extensions || holds.extensions,
        });
        node
    }

    fn limits(&mut self, schema: &Value) -> Box<ValueLimits> {
        let count = |keyword: &str| schema[keyword].as_int().map(|count| count.try_into().unwrap_or(0));
        let range = |least, most| Range { least: count(least).unwrap_or(0), most: count(most).unwrap_or(usize::MAX) };
        let bound = |at: &str, exclusive: &str| {
            schema[at].as_float().map(|at| Bound { at, exclusive: schema[exclusive].is_true() })
        };
        let [all_of, any_of, one_of] = ["allOf", "anyOf", "oneOf"]
            .map(|keyword| schema[keyword].items().iter().map(|schema| self.node(schema, false, None)).collect());
        let format = schema["format"].as_str();
        let counts = |name: &str, release| {
            self.subject == ValidationSubject::Default || formats::is_checked(name, schema["type"].str(), release)
        };
        let checks_format = Release::ALL.map(|release| format.is_some_and(|name| counts(name, release)));
        Box::new(ValueLimits {
            required: schema["required"].strs().map(Str::from).collect(),
            choices: schema["enum"].items().to_vec(),
            format_name: format.unwrap_or_default().into(),
            checks_format,
            format: format.and_then(formats::test),
            pattern: schema["pattern"].as_str().map(|source| {
                let fresh = || Arc::new(LazyPattern { source: source.into(), checked: OnceLock::new() });
                self.patterns.entry(source.into()).or_insert_with(fresh).clone()
            }),
            length: range("minLength", "maxLength"),
            items: range("minItems", "maxItems"),
            properties: range("minProperties", "maxProperties"),
            minimum: bound("minimum", "exclusiveMinimum"),
            maximum: bound("maximum", "exclusiveMaximum"),
            multiple_of: schema["multipleOf"].as_float(),
            not: schema.get("not").map(|schema| self.node(schema, false, None)),
            all_of,
            any_of,
            one_of,
        })
    }
}
