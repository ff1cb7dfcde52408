//! APIService.

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::{Cursor, Value, value};

use crate::port;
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
        let group = spec.field("group");
        let version = spec.field("version");
        let name = format!("{}.{}", version.str(), group.str());
        for given in [api.field("metadata.generateName"), api.field("metadata.name")] {
            let rule = format_args!("must be `spec.version+\".\"+spec.group`: {name:?}");
            given.check(given.is_zero() || given.str() == name || !PATH_SEGMENT.accepts(given.str()), rule);
        }
        if group.is_zero() && version.str() != "v1" {
            group.missing("only v1 may have an empty group and it better be legacy kube");
        }
        group.is_empty_or(DNS_SUBDOMAIN);
        version.is(DNS_1035_LABEL);
        for (name, most) in [("groupPriorityMinimum", 20_000), ("versionPriority", 1000)] {
            let rule = format_args!("must be positive and less than {most}");
            spec.field(name).check((1..=most).contains(&spec[name].int()), rule);
        }
        let bundle = spec.field("caBundle");
        let insecure = spec.field("insecureSkipTLSVerify");
        if let Some(service) = spec.field("service").present() {
            service.field("namespace").required();
            service.field("name").required();
            port::of_service(service.field("port"));
            insecure.check(insecure.is_zero() || bundle.is_zero(), "may not be true if caBundle is present");
        } else {
            if !bundle.is_zero() {
                let size = format!("{} bytes", bundle.str().trim_end_matches('=').len() * 3 / 4);
                bundle.invalid_showing(size, "local APIServices may not have a caBundle");
            }
            insecure.check(insecure.is_zero(), "local APIServices may not have insecureSkipTLSVerify");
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
