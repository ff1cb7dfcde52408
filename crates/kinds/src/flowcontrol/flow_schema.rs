//! FlowSchema.

use roadstead_model::validation::Format;
use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN};
use roadstead_model::{Cursor, Value};

use super::mandatory;
use crate::table::{AGE, Cell, Column, NAME};
use crate::wildcard::{self, ANY};
use crate::{Context, Strategy, Traits};

const VERBS: &[&str] = &["create", "delete", "deletecollection", "get", "list", "patch", "proxy", "update", "watch"];

/// Each kind of subject, and the field that describes it.
const SUBJECTS: [(&str, &str); 3] = [("Group", "group"), ("ServiceAccount", "serviceAccount"), ("User", "user")];

const URL_PATTERN: Format = Format::new(
    |text| {
        let fixed = text.strip_suffix("/*").unwrap_or(text);
        text.starts_with('/') && !text.contains("//") && !fixed.contains([' ', '*'])
    },
    "must start with '/', hold no space and no '//', and have '*' only as its last segment",
);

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
        precedence.within(1..=10_000);
        precedence.check(precedence.int() != 1 || schema.name() == mandatory::EXEMPT, "1 is reserved for 'exempt'");
        if let Some(method) = spec.field("distinguisherMethod").present() {
            method.field("type").one_of(&["ByNamespace", "ByUser"]);
        }
        let level = spec.field("priorityLevelConfiguration.name");
        let _ = level.required() && level.is(DNS_SUBDOMAIN);
        for rule in spec.field("rules").each() {
            let subjects = rule.field("subjects");
            subjects.required();
            subjects.each().for_each(validate_subject);
            if rule["resourceRules"].is_zero() && rule["nonResourceRules"].is_zero() {
                rule.missing("needs resourceRules or nonResourceRules");
            }
            rule.field("resourceRules").each().for_each(validate_resource_rule);
            rule.field("nonResourceRules").each().for_each(validate_non_resource_rule);
        }
        if let Some(fixed) = mandatory::flow_schema(schema.name()) {
            spec.check(*spec == fixed, "the spec of a mandatory schema is fixed");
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
            details.absent(format_args!("is only for the kind {described}"));
        } else if details.required_set() {
            let (name, namespace) = (details.field("name"), details.field("namespace"));
            name.required();
            if described == "ServiceAccount" {
                let _ = name.str() == ANY || name.is_empty_or(DNS_SUBDOMAIN);
                let _ = namespace.required() && namespace.is(DNS_LABEL);
            }
        }
    }
}

fn validate_resource_rule(rule: Cursor<'_>) {
    validate_verbs(rule.field("verbs"));
    wildcard::required_list(rule.field("apiGroups"));
    wildcard::required_list(rule.field("resources"));
    let namespaces = rule.field("namespaces");
    let cluster_only = rule["clusterScope"].is_true() && namespaces.is_zero();
    if !cluster_only && !wildcard::required_list(namespaces) {
        namespaces.each().for_each(|namespace| _ = namespace.is(DNS_LABEL));
    }
}

fn validate_non_resource_rule(rule: Cursor<'_>) {
    validate_verbs(rule.field("verbs"));
    let urls = rule.field("nonResourceURLs");
    if !wildcard::required_list(urls) {
        urls.each().for_each(|url| _ = url.is(URL_PATTERN));
    }
}

fn validate_verbs(verbs: Cursor<'_>) {
    if !wildcard::required_list(verbs) && !verbs.strs().all(|verb| VERBS.contains(&verb)) {
        verbs.unsupported(VERBS);
    }
}
