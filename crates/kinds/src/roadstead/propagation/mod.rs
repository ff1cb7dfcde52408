//! Propagation and ClusterPropagation: which objects go to which members, and how each copy differs.

pub mod orphan_review;
pub mod overrides;
mod placement;
pub mod plan;
pub mod rollout;
mod table;

use roadstead_model::validation::format::{DNS_LABEL, DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, GroupVersion, Value, value};

use crate::table::Column;
use crate::{CompiledKind, Context, Strategy, Traits};

/// The name in the store of the policies that have a namespace.
pub const PROPAGATIONS: &str = "propagations.roadstead.dev";

/// The name in the store of the policies that have none.
pub const CLUSTER_PROPAGATIONS: &str = "clusterpropagations.roadstead.dev";

/// The group whose objects are selected only by name.
pub const RBAC: &str = "rbac.authorization.k8s.io";

/// The annotation of a policy that approves a held removal or a stage: its value is `status.held.id` or
/// `status.rollout.approval`.
pub const APPROVED: &str = "roadstead.dev/approved";

/// The annotation that keeps an object of one of the [`ACTING_RESOURCES`] from taking effect on the server that stores it.
pub const MEMBERS_ONLY: &str = "roadstead.dev/members-only";

/// The resources, by their names in the store, whose objects change how a server treats requests just by being stored.
pub const ACTING_RESOURCES: [&str; 7] = [
    "apiservices.apiregistration.k8s.io",
    "clusterrolebindings.rbac.authorization.k8s.io",
    "mutatingadmissionpolicybindings.admissionregistration.k8s.io",
    "mutatingwebhookconfigurations.admissionregistration.k8s.io",
    "rolebindings.rbac.authorization.k8s.io",
    "validatingadmissionpolicybindings.admissionregistration.k8s.io",
    "validatingwebhookconfigurations.admissionregistration.k8s.io",
];

/// Whether an object of a resource is stored only to be copied to members.
pub fn is_members_only(resource: &str, object: &Value) -> bool {
    object.annotation(MEMBERS_ONLY).is_some() && ACTING_RESOURCES.contains(&resource)
}

/// How many resources, weights and overrides a policy may have, and how many operations one override.
const MAX_ENTRIES: usize = 256;
const MAX_WEIGHT: i64 = 1_000_000;

/// The longest name that Helm gives a release.
const MAX_RELEASE_BYTES: usize = 53;

/// The kind Propagation.
pub const KIND: CompiledKind = CompiledKind {
    api_version: super::API_VERSION,
    kind: "Propagation",
    plural: "propagations",
    short_names: &["prop"],
    namespaced: true,
    schema: include_str!("schema.yaml"),
    strategy: &Policy,
};

/// The kind ClusterPropagation.
pub const CLUSTER_KIND: CompiledKind = CompiledKind {
    kind: "ClusterPropagation",
    plural: "clusterpropagations",
    short_names: &["cprop"],
    namespaced: false,
    ..KIND
};

struct Policy;

impl Strategy for Policy {
    fn traits(&self) -> Traits {
        Traits { generation: true, status_ignores: Traits::SPEC_AND_METADATA, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, policy: &mut Value) {
        policy.set_default("spec.clusterSelector", Value::object());
        policy.set_default("spec.replicas.mode", "Duplicate");
        policy.set_default("spec.onConflict", "Report");
        placement::apply_defaults(policy);
    }

    fn prepare_create(&self, policy: &mut Value, context: &Context<'_>) {
        // Helm takes an object that has no status to be ready.
        policy.set("status", value!({"observedGeneration": 0, "author": context.user.to_value()}));
    }

    fn prepare_update(&self, policy: &mut Value, old: &Value, context: &Context<'_>) {
        if super::differ_beyond_paused(policy, old) {
            policy.set("status.author", context.user.to_value());
        }
    }

    fn prepare_status(&self, policy: &mut Value, old: &Value, _: &Context<'_>) {
        policy.copy_from(old, "status.author");
    }

    fn validate(&self, policy: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = policy.field("spec");
        spec.field("resources").required();
        let has_namespace = !policy.value().namespace().is_empty();
        each(spec.field("resources"), |entry| match entry.has("helmRelease") {
            true => validate_release(entry, has_namespace),
            false => validate_resource(entry),
        });
        meta::label_selector(spec.field("clusterSelector"));
        placement::validate(spec);
        spec.field("onConflict").one_of(&["Adopt", "Report"]);
        overrides::validate(spec.field("overrides"));

        rollout::validate(spec.field("rollout"));

        let mode = spec.field("replicas.mode");
        let weights = spec.field("replicas.weights");
        if mode.one_of(&["Divide", "Duplicate"]) && *mode != "Divide" && !weights.is_zero() {
            weights.warn("has no effect unless the mode is Divide");
        }
        each(weights, |entry| {
            meta::label_selector(entry.field("clusterSelector"));
            if entry.field("weight").required_set() {
                entry.field("weight").within(0..=MAX_WEIGHT);
            }
        });
    }

    fn columns(&self) -> &[Column] {
        table::COLUMNS
    }
}

fn each(list: Cursor<'_>, validate: impl FnMut(Cursor<'_>)) {
    if list.max_items(MAX_ENTRIES) {
        list.each().for_each(validate);
    }
}

fn validate_resource(resource: Cursor<'_>) {
    let api_version = resource.field("apiVersion");
    let kind = resource.field("kind");
    let name = resource.field("name");
    let version = GroupVersion::parse(api_version.str()).filter(|it| !it.version.is_empty());
    if api_version.required() && api_version.max_bytes(320) {
        api_version.check(version.is_some(), "must be like apps/v1");
    }
    if kind.required() {
        kind.max_bytes(63);
    }
    if name.max_bytes(1024) {
        name.is_empty_or(PATH_SEGMENT);
    }
    meta::label_selector(resource.field("labelSelector"));
    resource.field("releaseNamespace").absent("is only for helmRelease");
    match version.unwrap_or_default().group.as_str() {
        RBAC if name.is_zero() => resource.warn("selects nothing: roles and bindings are selected only by name"),
        "roadstead.dev" if *kind == "Operation" => kind.forbidden("an operation is for the server that has it"),
        _ => {}
    }
}

fn validate_release(entry: Cursor<'_>, has_namespace: bool) {
    let name = entry.field("helmRelease");
    if name.required() && name.max_bytes(MAX_RELEASE_BYTES) {
        name.is(DNS_SUBDOMAIN);
    }
    let namespace = entry.field("releaseNamespace");
    if has_namespace || namespace.needed("the namespace in which the release is installed") {
        namespace.is_empty_or(DNS_LABEL);
    }
    for field in ["apiVersion", "kind", "labelSelector", "name"] {
        entry.field(field).absent("may not be set together with helmRelease");
    }
}
