//! Ingress.

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN, PORT_NAME, WILDCARD_SUBDOMAIN};
use roadstead_model::{Cursor, Fault, FaultReason, Value};

use super::reference;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits, port};

const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

pub(super) struct Ingress;

impl Strategy for Ingress {
    fn traits(&self) -> Traits {
        Traits { generation: true, ..Traits::DEFAULT }
    }

    fn validate(&self, ingress: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let spec = ingress.field("spec");
        if !spec.has("rules") && !spec.has("defaultBackend") {
            let fault =
                Fault::new(FaultReason::Invalid, "spec", "either `defaultBackend` or `rules` must be specified");
            spec.report().add(|| fault.showing(&Value::Null));
        }
        spec.field("defaultBackend").present().map(backend);
        spec.field("ingressClassName").present().map(|class| class.is(DNS_SUBDOMAIN));
        spec.field("rules").each().for_each(rule);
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

    fn validate_status(&self, ingress: Cursor<'_>, _: &Value, _: &Context<'_>) {
        ingress.field("status.loadBalancer.ingress").each().for_each(port::load_balancer_ingress);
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

fn host(host: Cursor<'_>) {
    host.is(if host.str().contains('*') { WILDCARD_SUBDOMAIN } else { DNS_SUBDOMAIN });
}

fn rule(rule: Cursor<'_>) {
    if let Some(name) = rule.field("host").present() {
        port::not_an_ip(name);
        host(name);
    }
    let routes = rule.field("http.paths");
    if rule.has("http") && routes.required() {
        routes.each().filter(|route| route.field("pathType").needed_set("pathType must be specified")).for_each(route);
    }
}

fn route(route: Cursor<'_>) {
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
    backend(route.field("backend"));
}

fn backend(backend: Cursor<'_>) {
    match (backend.field("resource").present(), backend.field("service").present()) {
        (Some(resource), None) => reference::typed(resource),
        (None, Some(service)) => {
            service.field("name").required();
            service.field("name").is_empty_or(DNS_1035_LABEL);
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
