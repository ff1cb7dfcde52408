//! The table of Services.

use roadstead_model::Value;

use super::Spec;
use crate::port::load_balancer_addresses;
use crate::table::{self, AGE, Cell, Column, NAME};

pub(super) const COLUMNS: &[Column] = &[
    NAME,
    Column::text("Type", "How it is exposed.", Cell::Text("spec.type")),
    Column::text("Cluster-IP", "Its address inside the cluster.", Cell::TextOr("spec.clusterIP", "<none>")),
    Column::text("External-IP", "Its addresses outside the cluster.", Cell::Of(external)),
    Column::text("Port(s)", "Its ports, with their node ports.", Cell::Of(ports)),
    AGE,
    Column::text("Selector", "The labels of its pods.", Cell::Of(|service| table::labels(service.at("spec.selector"))))
        .wide(),
];

fn external(service: &Value) -> Value {
    let spec = Spec::of(service);
    let listed = service.at("spec.externalIPs").strs();
    if spec.is_external_name() {
        service.at("spec.externalName").str().into()
    } else if spec.is_load_balancer() {
        table::or(&table::join(load_balancer_addresses(service).chain(listed)), "<pending>")
    } else {
        table::or(&table::join(listed), "<none>")
    }
}

fn ports(service: &Value) -> Value {
    let each = Spec::of(service).ports().iter().map(|port| match port["nodePort"].int() {
        0 => format!("{}/{}", port["port"], port["protocol"].str()),
        node_port => format!("{}:{node_port}/{}", port["port"], port["protocol"].str()),
    });
    table::or(&table::join(each), "<none>")
}
