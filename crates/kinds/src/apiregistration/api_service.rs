//! APIService.

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::{Cursor, FaultReason, Value, value};

use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

pub(super) struct ApiService;

impl Strategy for ApiService {
    fn traits(&self) -> Traits {
        Traits {
            names: PATH_SEGMENT,
            unconditional_update: false,
            strict_finalizers: false,
            status_ignores: Traits::SPEC_AND_METADATA,
            ..Traits::DEFAULT
        }
    }

    fn apply_defaults(&self, api: &mut Value) {
        if let Some(service) = api.at_mut("spec.service") {
            service.set_default("port", 443);
        }
    }

    fn prepare_create(&self, api: &mut Value, context: &Context<'_>) {
        if !api.has("spec.service") {
            api.set_condition(value!({
                "type": "Available",
                "status": "True",
                "lastTransitionTime": context.now,
                "reason": "Local",
                "message": "Local APIServices are always available",
            }));
        }
    }

    fn validate(&self, api: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = api.field("spec");
        let (group, version) = (spec.field("group"), spec.field("version"));
        let name = format!("{}.{}", version.str(), group.str());
        for given in [api.field("metadata.generateName"), api.field("metadata.name")] {
            given
                .check(given.is_zero() || given.str() == name, format_args!("must be the version and group: {name:?}"));
        }
        if group.is_zero() && version.str() != "v1" {
            group.missing("only v1 may have an empty group");
        }
        group.is_empty_or(DNS_SUBDOMAIN);
        version.is(DNS_1035_LABEL);
        spec.field("groupPriorityMinimum").within(1..=20_000);
        spec.field("versionPriority").within(1..=1000);
        let (bundle, insecure) = (spec.field("caBundle"), spec.field("insecureSkipTLSVerify"));
        if let Some(service) = spec.field("service").present() {
            service.field("namespace").required();
            service.field("name").required();
            service.field("port").within(1..=65_535);
            insecure.check(insecure.is_zero() || bundle.is_zero(), "may not be true together with a caBundle");
        } else {
            if !bundle.is_zero() {
                bundle.fault(FaultReason::Invalid, "is only for an API behind a service");
            }
            insecure.check(insecure.is_zero(), "is only for an API behind a service");
        }
    }

    fn validate_status(&self, api: Cursor<'_>, _: &Value, _: &Context<'_>) {
        for condition in api.field("status.conditions").each() {
            condition.field("status").one_of(&["True", "False", "Unknown"]);
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Service", "What serves it.", Cell::Of(service)),
            Column::text("Available", "Whether it answers.", Cell::Of(availability)),
            AGE,
        ];
        COLUMNS
    }
}

fn service(api: &Value) -> Value {
    match api.at("spec.service") {
        Value::Null => "Local".into(),
        service => format!("{}/{}", service["namespace"].str(), service["name"].str()).into(),
    }
}

fn availability(api: &Value) -> Value {
    match api.condition("Available").map(|condition| (condition["status"].str(), condition["reason"].str())) {
        None => "Unknown".into(),
        Some((status @ "True", _) | (status, "")) => status.into(),
        Some((status, reason)) => format!("{status} ({reason})").into(),
    }
}
