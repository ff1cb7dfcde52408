//! Node.

use std::collections::{BTreeSet, HashSet};

use roadstead_model::validation::Format;
use roadstead_model::validation::format::{LABEL_VALUE, QUALIFIED_NAME};
use roadstead_model::{Cursor, FaultReason, Features, Release, Value, json, value};

use super::resources;
use crate::address::{self, Strictness};
use crate::phrases::ABOVE_ZERO;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Selectable, Strategy, Traits};

const TAINTS_ANNOTATION: &str = "scheduler.alpha.kubernetes.io/taints";
const RESOURCE_LISTS: [&str; 2] = ["status.capacity", "status.allocatable"];

/// The name of a feature that a node declares: words in camel case with slashes between them.
const FEATURE_NAME: Format = Format::new(
    |name| {
        let is_word = |word: &str| {
            word.starts_with(|first: char| first.is_ascii_alphabetic())
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        name.len() <= 253 && name.starts_with(|first: char| first.is_ascii_uppercase()) && name.split('/').all(is_word)
    },
    "must be a name in UpperCamelCase of at most 253 characters, such as 'MyFeature' or 'MyFeature/subFeature'",
);

pub(super) struct Node {
    /// Whether a table has the architecture beside the kernel's version.
    pub shows_architecture: bool,
}

impl Strategy for Node {
    fn variant(&self, features: Features) -> Option<&'static dyn Strategy> {
        features.since(Release::V1_36).then_some(&Self { shows_architecture: true })
    }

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

    fn validate(&self, node: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        taints(node.field("metadata.taints").holding(node.value().at("spec.taints")));
        annotated_taints(node);
        capacity(node);
        declared_features(node);
        node.field("metadata.nodeSwapStatus.capacity")
            .holding(node.value().at("status.nodeInfo.swap.capacity"))
            .positive(ABOVE_ZERO);
        let ranges = node.field("spec.podCIDRs");
        let strictness = Strictness::sparing(context.features, old.unwrap_or(&Value::Null).at("spec.podCIDRs").strs());
        for range in ranges.each() {
            strictness.check_cidr(range, range.str());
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
        declared_features(node);
        distinct_addresses(node);
    }

    fn columns(&self) -> &[Column] {
        if self.shows_architecture { COLUMNS_WITH_ARCHITECTURE } else { COLUMNS }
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

fn declared_features(node: Cursor<'_>) {
    let features = node.field("status.declaredFeatures");
    for feature in features.each() {
        feature.is(FEATURE_NAME);
    }
    for (feature, previous) in features.each().skip(1).zip(features.strs()) {
        if feature.str() == previous {
            feature.duplicate();
        }
        feature.check(feature.str() >= previous, "list must be sorted alphabetically");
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

const COLUMNS: &[Column] =
    &columns(reported("Kernel-Version", "Its kernel's version.", "status.nodeInfo.kernelVersion"));

const COLUMNS_WITH_ARCHITECTURE: &[Column] =
    &columns(Column::text("Kernel-Version", "Its kernel's version and architecture.", Cell::Of(kernel)).wide());

const fn columns(kernel: Column) -> [Column; 10] {
    [
        NAME,
        Column::text("Status", "Whether it is ready, and takes new pods.", Cell::Of(status)),
        Column::text("Roles", "The roles in its labels.", Cell::Of(roles)),
        AGE,
        Column::text("Version", "Its kubelet's version.", Cell::Text("status.nodeInfo.kubeletVersion")),
        Column::text("Internal-IP", "Its address in the cluster.", Cell::Of(|node| first_address(node, "InternalIP")))
            .wide(),
        Column::text("External-IP", "Its address from outside.", Cell::Of(|node| first_address(node, "ExternalIP")))
            .wide(),
        reported("OS-Image", "Its operating system.", "status.nodeInfo.osImage"),
        kernel,
        reported("Container-Runtime", "What runs its containers.", "status.nodeInfo.containerRuntimeVersion"),
    ]
}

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

fn kernel(node: &Value) -> Value {
    let version = table::or(node.at("status.nodeInfo.kernelVersion").str(), "<unknown>");
    match node.at("status.nodeInfo.architecture").str() {
        "" => version,
        architecture => format!("{} ({architecture})", version.str()).into(),
    }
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

#[cfg(test)]
mod tests {
    use roadstead_model::{Features, Release};

    use crate::testing::Kind;

    #[test]
    fn declared_features_are_sorted_names_in_camel_case() {
        let node = Kind("", "v1", "Node").under(Features::of(Release::V1_36)).create("metadata: {name: a}");
        for (features, faults) in [
            ("A, B/sub2", &[][..]),
            ("a", &["Invalid status.declaredFeatures[0]"]),
            ("B, A", &["Invalid status.declaredFeatures[1]"]),
            ("A, A", &["Duplicate status.declaredFeatures[1]"]),
        ] {
            node.update_part("status", &format!("status: {{declaredFeatures: [{features}]}}")).check(faults);
        }
    }
}
