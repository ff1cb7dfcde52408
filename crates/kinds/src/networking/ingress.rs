//! Ingress.

use roadstead_model::validation::Format;
use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_LABEL, DNS_SUBDOMAIN, PORT_NAME, WILDCARD_SUBDOMAIN};
use roadstead_model::{Cursor, Fault, FaultReason, Features, Gate, Value};

use super::reference;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, port};

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(super) struct Ingress;

impl Strategy for Ingress {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn validate(&self, ingress: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let names = service_names(old.unwrap_or(&Value::Null), context.features);
        let spec = ingress.field("spec");
        if !spec.has("rules") && !spec.has("defaultBackend") {
            let fault =
                Fault::new(FaultReason::Invalid, "spec", "either `defaultBackend` or `rules` must be specified");
            spec.report().add(|| fault.showing(&Value::Null));
        }
        if let Some(default) = spec.field("defaultBackend").present() {
            backend(default, names);
        }
        spec.field("ingressClassName").present().map(|class| class.is(DNS_SUBDOMAIN));
        spec.field("rules").each().for_each(|each| rule(each, names));
        for tls in spec.field("tls").each() {
            tls.field("hosts").each().for_each(host);
            tls.field("secretName").is_empty_or(DNS_SUBDOMAIN);
        }
        match (ingress.annotation(CLASS_ANNOTATION).filter(|_| old.is_none()), spec["ingressClassName"].as_str()) {
            (Some(annotated), Some(named)) if annotated != named => {
                let rule = "must match `ingressClassName` when both are specified";
                ingress.field("annotations").field(CLASS_ANNOTATION).invalid_showing(annotated, rule);
            }
            (Some(_), None) => ingress.report().warn(format_args!(
                "annotation {CLASS_ANNOTATION:?} is deprecated, please use 'spec.ingressClassName' instead"
            )),
            _ => {}
        }
    }

    fn validate_status(&self, ingress: Cursor<'_>, old: &Value, _: &Context<'_>) {
        port::load_balancer_ingresses(ingress.field("status.loadBalancer.ingress"), old);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::text("Class", "Its IngressClass.", Cell::TextOr("spec.ingressClassName", "<none>")),
            Column::text("Hosts", "The first hosts of its rules.", Cell::Of(hosts)),
            Column::text(
                "Address",
                "Where its load balancer is.",
                Cell::Of(|ingress| table::join(port::load_balancer_addresses(ingress)).into()),
            ),
            Column::text(
                "Ports",
                "The ports that it opens.",
                Cell::Of(|ingress| if ingress.has("spec.tls") { "80, 443" } else { "80" }.into()),
            ),
            AGE,
        ];
        COLUMNS
    }
}

/// The format of a backend's Service. It may begin with a digit if the gate says so, or one in the stored Ingress does.
fn service_names(old: &Value, features: Features) -> Format {
    let routes = old.at("spec.rules").items().iter().flat_map(|rule| rule.at("http.paths").items());
    let mut backends = routes.map(|route| &route["backend"]).chain([old.at("spec.defaultBackend")]);
    let begins_with_digit =
        |backend: &Value| backend.at("service.name").str().starts_with(|it: char| it.is_ascii_digit());
    if features.is_on(Gate::RelaxedServiceNameValidation) || backends.any(begins_with_digit) {
        DNS_LABEL
    } else {
        DNS_1035_LABEL
    }
}

fn host(host: Cursor<'_>) {
    host.is(if host.str().contains('*') { WILDCARD_SUBDOMAIN } else { DNS_SUBDOMAIN });
}

fn rule(rule: Cursor<'_>, names: Format) {
    if let Some(name) = rule.field("host").present() {
        port::not_an_ip(name);
        host(name);
    }
    let routes = rule.field("http.paths");
    if rule.has("http") && routes.required() {
        for each in routes.each().filter(|route| route.field("pathType").needed_set("pathType must be specified")) {
            route(each, names);
        }
    }
}

fn route(route: Cursor<'_>, names: Format) {
    let kind = route.field("pathType");
    let path = route.field("path");
    if kind.one_of(&["Exact", "ImplementationSpecific", "Prefix"]) {
        let text = path.str();
        let loose = *kind == "ImplementationSpecific";
        path.check(text.starts_with('/') || (loose && text.is_empty()), "must be an absolute path");
        for odd in ["//", "/./", "/../", "%2f", "%2F"] {
            path.check(loose || !text.contains(odd), format_args!("must not contain '{odd}'"));
        }
        for odd in ["/.", "/.."] {
            path.check(loose || !text.ends_with(odd), format_args!("cannot end with '{odd}'"));
        }
    }
    backend(route.field("backend"), names);
}

fn backend(backend: Cursor<'_>, names: Format) {
    match (backend.field("resource").present(), backend.field("service").present()) {
        (Some(resource), None) => reference::typed(resource),
        (None, Some(service)) => {
            service.field("name").required();
            service.field("name").is_empty_or(names);
            match (service.field("port.name").present(), service.field("port.number").present()) {
                (Some(name), None) => drop(name.is(PORT_NAME)),
                (None, Some(number)) => drop(port::number(number)),
                (Some(_), Some(_)) => backend.invalid_showing("", "cannot set both port name & port number"),
                (None, None) => backend.missing("port name or number is required"),
            }
        }
        (Some(_), Some(_)) => backend.invalid_showing("", "cannot set both resource and service backends"),
        (None, None) => backend.invalid_showing("", "resource or service backend is required"),
    }
}

/// The HOSTS column: the first three hosts. After them every rule counts as one more, whether or not it has a host.
fn hosts(ingress: &Value) -> Value {
    let rules = ingress.at("spec.rules").items();
    let mut rest = rules.iter();
    let shown: Vec<_> = rest.by_ref().filter_map(|rule| rule["host"].as_str()).take(3).collect();
    let count = if rest.len() == 0 { shown.len() } else { rules.len() };
    table::or(&port::first_few(shown.into_iter(), count), "*")
}
