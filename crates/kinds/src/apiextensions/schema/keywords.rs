//! Validation of each keyword in a CRD's schema.

use roadstead_model::cel::{Environment, StoredExpressions, Type};
use roadstead_model::{Cursor, Value};

use super::rules::{self, Costs, RuleSite};
use super::{EMBEDDED, LIST_TYPE, PRESERVE, RESOURCE_FIELDS, RULES, each_alternative, lists, structure};

const TYPES: [&str; 6] = ["array", "boolean", "integer", "number", "object", "string"];

/// Validates the keywords at and below `root`. CEL rules are compiled only if the schema `is_sound`.
pub(super) fn validate(root: Cursor<'_>, is_sound: bool, spared: &StoredExpressions) {
    let environment = Environment::new().under(root.features()).sparing(spared);
    let mut walk = KeywordValidator { environment, costs: Costs::default(), rule_faults: 0 };
    let site = is_sound.then_some(RuleSite { declared: None, repeats: Some(1), uncorrelated: None });
    walk.visit(root, SchemaContext { is_root: true, in_metadata: false, no_defaults: None, site });
    walk.costs.validate_total(root);
}

/// What follows from a schema's position in its CRD.
#[derive(Clone, Copy)]
struct SchemaContext<'a> {
    is_root: bool,
    /// In the `apiVersion`, `kind` or `metadata` of a resource.
    in_metadata: bool,
    /// Why it may have no default.
    no_defaults: Option<&'a str>,
    /// `None` where rules are not compiled.
    site: Option<RuleSite<'a>>,
}

struct KeywordValidator {
    /// What rules are compiled in, once `self` and `oldSelf` are declared.
    environment: Environment,
    costs: Costs,
    /// How many faults came from compiling CEL rules. Unlike other faults, they do not keep enclosing rules from being
    /// compiled.
    rule_faults: usize,
}

impl KeywordValidator {
    fn visit(&mut self, schema: Cursor<'_>, place: SchemaContext<'_>) {
        let faults_before = schema.report().count() - self.rule_faults;
        // The type is derived at the outermost rule, and shared by those below it.
        let needs_type = place.site.is_some_and(|site| site.declared.is_none()) && schema[RULES].is_set();
        let derived = needs_type.then(|| Type::from_schema_under(&schema, place.is_root, schema.features())).flatten();
        let site = place.site.map(|site| RuleSite { declared: site.declared.or(derived.as_ref()), ..site });
        let place = SchemaContext { site, ..place };

        schema.each_field().for_each(|(keyword, value)| validate_keyword(keyword, value, &schema, place));
        if schema.field("dependencies").was_sent_empty() {
            schema.field("dependencies").forbidden("dependencies is not supported");
        }
        lists::validate(schema);
        self.descend(schema, place);
        let Some(rules) = schema.field(RULES).present() else { return };
        rules.each().for_each(|rule| rules::validate_wording(rule, &schema));
        let count = schema.report().count();
        if let Some(site) = place.site.filter(|_| count - self.rule_faults == faults_before) {
            rules::compile(rules, site, &self.environment, &mut self.costs);
            self.rule_faults += schema.report().count() - count;
        }
    }

    fn descend(&mut self, schema: Cursor<'_>, place: SchemaContext<'_>) {
        let inner = SchemaContext { is_root: false, ..place };
        let is_resource = place.is_root || schema[EMBEDDED].is_true();
        for (name, property) in schema.field("properties").each_entry() {
            let is_metadata = is_resource && RESOURCE_FIELDS.contains(&name);
            let on_top = (is_metadata && place.is_root).then(|| format!("in top-level {name}"));
            let site =
                place.site.map(|site| RuleSite { declared: site.declared.and_then(|it| it.field(name)), ..site });
            let in_metadata = place.in_metadata || is_metadata;
            let no_defaults = on_top.as_deref().or(place.no_defaults);
            self.visit(property, SchemaContext { is_root: false, in_metadata, no_defaults, site });
        }
        let values = schema.field("additionalProperties");
        let items = schema.field("items");
        if values.as_object().is_some() {
            let in_map = place.in_metadata.then_some("inside additionalProperties applying to object metadata");
            let site = place.site.map(|site| site.element(&schema["maxProperties"]));
            self.visit(values, SchemaContext { no_defaults: in_map.or(place.no_defaults), site, ..inner });
        }
        if items.as_object().is_some() {
            let list = (schema[LIST_TYPE] != "map").then(|| schema.path());
            let site = place.site.map(|site| site.element(&schema["maxItems"]));
            let site = site.map(|site| RuleSite { uncorrelated: site.uncorrelated.or(list), ..site });
            self.visit(items, SchemaContext { site, ..inner });
        }
        each_alternative(schema, |alternative| self.visit(alternative, SchemaContext { site: None, ..inner }));
    }
}

fn validate_keyword(keyword: &str, value: Cursor<'_>, schema: &Value, place: SchemaContext<'_>) {
    match keyword {
        "type" => {
            value.one_of(&TYPES);
            if *value == "null" {
                value.forbidden("type cannot be set to null, use nullable as an alternative");
            }
        }
        "description" | "properties" => {}
        "default" if let Some(why) = place.no_defaults => value.forbidden(format_args!("must not be set {why}")),
        "items" if value.as_array().is_some() => value.forbidden("items must be a schema object and not an array"),
        "uniqueItems" => {
            value.forbidden("uniqueItems cannot be set to true since the runtime complexity becomes quadratic")
        }
        "additionalProperties" if schema["properties"].is_set() && !value.is_true() => {
            value.forbidden("additionalProperties and properties are mutual exclusive");
        }
        PRESERVE => _ = value.check(value.is_true(), "must be true or undefined"),
        EMBEDDED if place.in_metadata => value.forbidden("must not be used inside of resource meta"),
        _ if structure::UNSUPPORTED.contains(&keyword) => value.forbidden(format_args!("{keyword} is not supported")),
        _ => {}
    }
}
