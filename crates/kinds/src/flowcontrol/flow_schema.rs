//! FlowSchema.

use roadstead_model::validation::Format;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value, value};

use super::mandatory;
use crate::phrases;
use crate::table::{AGE, Cell, Column, NAME};
use crate::wildcard::{self, ANY};
use crate::{Context, Strategy, Traits};

const VERBS: &[&str] = &["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];

const METHODS: &[&str] = &["ByNamespace", "ByUser"];

/// Each kind of subject, and the field that describes it.
const SUBJECTS: [(&str, &str); 3] = [("Group", "group"), ("ServiceAccount", "serviceAccount"), ("User", "user")];

const URL_PATTERN: Format = Format::in_parts(
    |text, found| {
        let fixed = text.strip_suffix("/*").unwrap_or(text);
        if found.require(!text.is_empty(), "must not be empty")
            && found.require(text.starts_with('/'), URL_RULE)
            && found.require(!text.contains(' '), "must not contain white-space")
            && found.require(!text.contains("//"), "must not contain double slash")
        {
            found.require(!fixed.contains('*'), "wildcard can only do suffix matching");
        }
    },
    URL_RULE,
);

const URL_RULE: &str = "must start with slash";

const NAMESPACE: Format =
    Format::in_parts(|text, found| _ = found.include(NAMESPACE_RULE, text, DNS_LABEL), NAMESPACE_RULE);

const NAMESPACE_RULE: &str = "each member of this list must be '*' or a DNS-1123 label; ";

pub(super) struct FlowSchema;

impl Strategy for FlowSchema {
    fn traits(&self) -> Traits {
        super::TRAITS
    }

    fn apply_defaults(&self, schema: &mut Value) {
        schema.set_default("spec.matchingPrecedence", 1000);
    }

    fn validate(&self, schema: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = schema.field("spec");
        let precedence = spec.field("matchingPrecedence");
        precedence.positive("must be a positive value");
        precedence.check(precedence.int() <= 10_000, "must not be greater than 10000");
        precedence.check(
            precedence.int() != 1 || schema.name() == mandatory::EXEMPT,
            "only the schema named 'exempt' may have matchingPrecedence 1",
        );
        if let Some(method) = spec.field("distinguisherMethod").present()
            && !METHODS.contains(&method["type"].str())
        {
            method.field("type").holding(&value!({"Type": &method["type"]})).unsupported(METHODS);
        }
        let level = spec.field("priorityLevelConfiguration.name");
        if level.needed("must reference a priority level") {
            level.is(DNS_SUBDOMAIN);
        }
        for rule in spec.field("rules").each() {
            let subjects = rule.field("subjects");
            subjects.needed("subjects must contain at least one value");
            subjects.each().for_each(validate_subject);
            if rule["resourceRules"].is_zero() && rule["nonResourceRules"].is_zero() {
                rule.missing("at least one of resourceRules and nonResourceRules has to be non-empty");
            }
            rule.field("resourceRules").each().for_each(validate_resource_rule);
            rule.field("nonResourceRules").each().for_each(validate_non_resource_rule);
        }
        if let Some(fixed) = mandatory::flow_schema(schema.name()) {
            spec.check(*spec == fixed, format_args!("spec of '{}' must equal the fixed value", schema.name()));
        }
    }

    fn validate_status(&self, schema: Cursor<'_>, _: &Value, _: &Context<'_>) {
        super::validate_status(schema);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("PriorityLevel", "Where its requests go.", Cell::Text("spec.priorityLevelConfiguration.name")),
            Column::text("MatchingPrecedence", "Lower numbers are tried first.", Cell::Int("spec.matchingPrecedence")),
            Column::text(
                "DistinguisherMethod",
                "How its requests divide into flows.",
                Cell::TextOr("spec.distinguisherMethod.type", "<none>"),
            ),
            AGE,
            Column::text(
                "MissingPL",
                "Whether its priority level is missing.",
                Cell::Of(|schema| schema.condition("Dangling").map_or("?", |it| it["status"].str()).into()),
            ),
        ];
        COLUMNS
    }
}

fn validate_subject(subject: Cursor<'_>) {
    let kind = subject.field("kind");
    if !kind.one_of(&SUBJECTS.map(|(kind, _)| kind)) {
        return;
    }
    for (described, name) in SUBJECTS {
        let details = subject.field(name);
        if described != kind.str() {
            details.absent(format_args!("{name} is forbidden when subject kind is not '{described}'"));
        } else if details.needed_set(format_args!("{name} is required when subject kind is '{described}'")) {
            let name = details.field("name");
            let namespace = details.field("namespace");
            name.required();
            if described == "ServiceAccount" {
                if name.str() != ANY {
                    name.is_empty_or(DNS_SUBDOMAIN);
                }
                if namespace.needed("must specify namespace for service account") {
                    namespace.is(DNS_LABEL);
                }
            }
        }
    }
}

fn validate_resource_rule(rule: Cursor<'_>) {
    validate_verbs(rule.field("verbs"));
    wildcard::required_list(rule.field("apiGroups"), "api groups", phrases::NEEDS_GROUPS);
    wildcard::required_list(rule.field("resources"), "resources", phrases::NEEDS_RESOURCES);
    let namespaces = rule.field("namespaces");
    let cluster_only = rule["clusterScope"].is_true() && namespaces.is_zero();
    let missing = "resource rules that are not cluster scoped must supply at least one namespace";
    if !cluster_only && !wildcard::required_list(namespaces, "namespaces", missing) {
        for namespace in namespaces.each() {
            namespace.is(NAMESPACE);
        }
    }
}

fn validate_non_resource_rule(rule: Cursor<'_>) {
    validate_verbs(rule.field("verbs"));
    let urls = rule.field("nonResourceURLs");
    if !wildcard::required_list(urls, "non-resource URLs", "nonResourceURLs must contain at least one value") {
        for url in urls.each() {
            url.is(URL_PATTERN);
        }
    }
}

fn validate_verbs(verbs: Cursor<'_>) {
    if !wildcard::required_list(verbs, "verbs", phrases::NEEDS_VERBS) && !verbs.strs().all(|verb| VERBS.contains(&verb))
    {
        verbs.unsupported(VERBS);
    }
}
