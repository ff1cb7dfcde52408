//! Node.

use std::collections::{BTreeSet, HashSet};

use roadstead_model::validation::format::{LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::{Cursor, FaultReason, Value, json, value};

use super::resources;
use crate::phrases::ABOVE_ZERO;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Selectable, Strategy, Traits, address};

const TAINTS_ANNOTATION: &str = "scheduler.alpha.kubernetes.io/taints";
const RESOURCE_LISTS: [&str; 2] = ["status.capacity", "status.allocatable"];

pub(super) struct Node;

impl Strategy for Node {
    /// A kubelet registers its Node and reports its status in one request.
    fn traits(&self) -> Traits {
        Traits { status_on_create: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, node: &mut Value) {
        let spec = node.entry("spec");
        if spec.has("podCIDR") && spec["podCIDR"] != spec["podCIDRs"][0] {
            spec.set("podCIDRs", value!([&spec["podCIDR"]]));
        }
        spec.set("podCIDR", spec["podCIDRs"][0].clone());
        if node.at("status.allocatable").is_zero() {
            node.set("status.allocatable", node.at("status.capacity").clone());
        }
        for list in RESOURCE_LISTS {
            node.at_mut(list).map(resources::round);
        }
    }

    /// Kubelets no longer take their configuration from the API.
    fn prepare_create(&self, node: &mut Value, _: &Context<'_>) {
        node.take("spec.configSource");
        node.take("status.config");
    }

    fn prepare_update(&self, node: &mut Value, _: &Value, context: &Context<'_>) {
        self.prepare_create(node, context);
    }

    fn prepare_status(&self, node: &mut Value, _: &Value, context: &Context<'_>) {
        self.prepare_create(node, context);
    }

    fn validate(&self, node: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        taints(node.field("metadata.taints").holding(node.value().at("spec.taints")));
        annotated_taints(node);
        capacity(node);
        node.field("metadata.nodeSwapStatus.capacity")
            .holding(node.value().at("status.nodeInfo.swap.capacity"))
            .positive(ABOVE_ZERO);
        let ranges = node.field("spec.podCIDRs");
        for range in ranges.each() {
            address::legacy_cidr(range);
        }
        address::one_cidr_of_each_family(ranges, "may specify no more than one CIDR for each IP family");
        if let Some(id) = node.field("spec.externalID").present() {
            id.warn("this field is deprecated, and is unused by Kubernetes");
        }
    }

    fn validate_update(&self, node: Cursor<'_>, old: &Value, _: &Context<'_>) {
        distinct_addresses(node);
        for (set_once, name) in [("spec.podCIDRs", "podCIDR"), ("spec.providerID", "providerID")] {
            if old.has(set_once) && node.at(set_once) != old.at(set_once) {
                node.field(set_once)
                    .forbidden(format_args!("node updates may not change {name} except from \"\" to valid"));
            }
        }
        if node.at("spec.externalID") != old.at("spec.externalID") {
            node.field("spec.externalID").forbidden("may not be updated");
        }
    }

    fn validate_status(&self, node: Cursor<'_>, _: &Value, _: &Context<'_>) {
        annotated_taints(node);
        capacity(node);
        distinct_addresses(node);
    }

    fn columns(&self) -> &[Column] {
        COLUMNS
    }

    fn selectable(&self) -> &[Selectable] {
        &[Selectable::Computed("spec.unschedulable", |node| if is_cordoned(node) { "true" } else { "false" }.into())]
    }
}

fn taints(taints: Cursor<'_>) {
    let mut seen = HashSet::new();
    for (taint, value) in taints.each().zip(taints.items()) {
        taint.field("key").is(QUALIFIED_NAME);
        taint.field("value").is(LABEL_VALUE);
        let effect = taint.field("effect");
        if effect.required() {
            effect.one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]);
        }
        if !seen.insert((value["key"].str(), value["effect"].str())) {
            let rule = "taints must be unique by key and effect pair";
            taint.fault_showing_as(FaultReason::Duplicate, "io.k8s.api.core.v1.Taint", rule);
        }
    }
}

fn annotated_taints(node: Cursor<'_>) {
    let Some(text) = node.annotation(TAINTS_ANNOTATION).filter(|text| !text.is_empty()) else { return };
    let annotations = node.field("metadata.annotations");
    match json::parse(text.as_bytes()).map(|parsed| parsed.value) {
        Ok(list @ (Value::Array(_) | Value::Null)) => taints(annotations.field(TAINTS_ANNOTATION).holding(&list)),
        _ => annotations.invalid(format_args!("{TAINTS_ANNOTATION} must be a JSON list of taints")),
    }
}

fn capacity(node: Cursor<'_>) {
    for list in RESOURCE_LISTS.map(|list| node.field(list)) {
        for (name, amount) in list.entries().iter() {
            resources::validate_amount(list.field(name).holding(amount), name);
        }
    }
}

fn distinct_addresses(node: Cursor<'_>) {
    let addresses = node.field("status.addresses");
    let mut seen = HashSet::new();
    for (address, value) in addresses.each().zip(addresses.items()) {
        if !seen.insert((value["type"].str(), value["address"].str())) {
            address.duplicate();
        }
    }
}

const COLUMNS: &[Column] = &[
    NAME,
    Column::text("Status", "Whether it is ready, and takes new pods.", Cell::Of(status)),
    Column::text("Roles", "The roles in its labels.", Cell::Of(roles)),
    AGE,
    Column::text("Version", "Its kubelet's version.", Cell::Text("status.nodeInfo.kubeletVersion")),
    Column::text("Internal-IP", "Its address in the cluster.", Cell::Of(|node| first_address(node, "InternalIP")))
        .wide(),
    Column::text("External-IP", "Its address from outside.", Cell::Of(|node| first_address(node, "ExternalIP"))).wide(),
    reported("OS-Image", "Its operating system.", "status.nodeInfo.osImage"),
    reported("Kernel-Version", "Its kernel's version.", "status.nodeInfo.kernelVersion"),
    reported("Container-Runtime", "What runs its containers.", "status.nodeInfo.containerRuntimeVersion"),
];

const fn reported(name: &'static str, description: &'static str, path: &'static str) -> Column {
    Column::text(name, description, Cell::TextOr(path, "<unknown>")).wide()
}

fn is_cordoned(node: &Value) -> bool {
    node.at("spec.unschedulable").is_true()
}

fn status(node: &Value) -> Value {
    let readiness = match node.condition("Ready") {
        Some(ready) if ready["status"] == "True" => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    table::join([readiness].into_iter().chain(is_cordoned(node).then_some("SchedulingDisabled"))).into()
}

fn roles(node: &Value) -> Value {
    let by_key = node.labels().entries().keys().filter_map(|key| key.strip_prefix("node-role.kubernetes.io/"));
    let roles: BTreeSet<_> = by_key.chain(node.label("kubernetes.io/role")).filter(|role| !role.is_empty()).collect();
    table::or(&table::join(roles), "<none>")
}

fn first_address(node: &Value, kind: &str) -> Value {
    let found = node.at("status.addresses").items().iter().find(|address| address["type"] == kind);
    found.map_or("<none>", |address| address["address"].str()).into()
}
