//! StatefulSet.

use std::collections::BTreeSet;

use roadstead_model::validation::format::DNS_LABEL;
use roadstead_model::{Cursor, Features, Gate, Value, value};

use crate::core::persistent_volume_claim as claim;
use crate::core::pod::template;
use crate::table::{AGE, Column, NAME};
use crate::workload::{self, CONTAINERS, IMAGES, READY, TEMPLATE};
use crate::{Context, Scale, Strategy, Traits, equality, int_or_percent};

const IMMUTABLE: [&str; 4] = ["podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates"];

const RETENTION: [&str; 2] =
    ["persistentVolumeClaimRetentionPolicy.whenDeleted", "persistentVolumeClaimRetentionPolicy.whenScaled"];

const MAX_UNAVAILABLE: &str = "updateStrategy.rollingUpdate.maxUnavailable";

pub(super) struct StatefulSet;

impl Strategy for StatefulSet {
    fn traits(&self) -> Traits {
        Traits { names: DNS_LABEL, generation: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, set: &mut Value) {
        let spec = set.entry("spec");
        spec.set_default("replicas", 1);
        spec.set_default("revisionHistoryLimit", 10);
        spec.set_default("podManagementPolicy", "OrderedReady");
        for path in RETENTION {
            spec.set_default(path, "Retain");
        }
        let strategy = spec.entry("updateStrategy");
        // A client that spells out the type gets no default for `rollingUpdate`, unless it has sent that field.
        if !strategy.has("type") || (strategy["type"] == "RollingUpdate" && strategy.has("rollingUpdate")) {
            strategy.set("type", "RollingUpdate");
            strategy.set_default("rollingUpdate.partition", 0);
        }
        for claim in spec.each_mut("volumeClaimTemplates") {
            claim.set("apiVersion", "v1");
            claim.set("kind", "PersistentVolumeClaim");
            claim::apply_defaults(claim);
        }
        template::apply_defaults(set.entry(TEMPLATE));
    }

    fn apply_gated_defaults(&self, set: &mut Value, features: Features) {
        workload::default_gated_template(set, features);
        if features.is_on(Gate::MaxUnavailableStatefulSet) {
            default_max_unavailable(set.entry("spec"));
        }
    }

    fn prepare_create(&self, set: &mut Value, context: &Context<'_>) {
        workload::prepare_template(set, None, context.features);
    }

    fn prepare_update(&self, set: &mut Value, old: &Value, context: &Context<'_>) {
        workload::prepare_template(set, Some(old), context.features);
    }

    fn validate(&self, set: Cursor<'_>, old: Option<&Value>, context: &Context<'_>) {
        let spec = set.field("spec");
        workload::not_negative(spec, &["replicas", "minReadySeconds", "ordinals.start"]);
        let policy = spec.field("podManagementPolicy");
        policy.check(matches!(policy.str(), "OrderedReady" | "Parallel"), "must be 'OrderedReady' or 'Parallel'");
        validate_strategy(spec.field("updateStrategy"));
        for path in RETENTION {
            spec.field(path).one_of(&["Retain", "Delete"]);
        }
        if workload::require_selector("statefulset", spec) {
            let with_claims = template_with_claims(&spec);
            let pod = spec.field("template");
            template::validate(
                pod.holding(with_claims.as_ref().unwrap_or(&pod)),
                old.map(|old| old.at(TEMPLATE)),
                context,
            );
        }
        workload::runs_for_ever("StatefulSet", spec);
        if spec["revisionHistoryLimit"].int() < 0 {
            let advice = "a negative value retains all historical revisions; a value >= 0 is recommended";
            spec.field("revisionHistoryLimit").warn(advice);
        }
        if old.is_none() {
            spec.field("serviceName").is_empty_or(DNS_LABEL);
            for claim in spec.field("volumeClaimTemplates").each() {
                claim::validate_spec(claim.field("spec"), None);
                claim::warn_of_fractional_bytes(claim.holding(&claim["spec"]));
            }
        }
    }

    fn validate_update(&self, set: Cursor<'_>, old: &Value, _: &Context<'_>) {
        let spec = set.field("spec");
        if IMMUTABLE.into_iter().any(|field| !equality::same(&spec[field], &old["spec"][field])) {
            // Operators look for the opening words to decide that they must recreate the object.
            spec.forbidden(
                "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', \
                 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden",
            );
        }
    }

    fn validate_status(&self, set: Cursor<'_>, old: &Value, _: &Context<'_>) {
        workload::validate_replica_counts(
            set.field("status"),
            &["currentReplicas", "updatedReplicas"],
            "status.readyReplicas",
        );
        workload::validate_collision_count(set.field("status"), old);
    }

    /// An object that was stored before `maxUnavailable` had a default does not change by gaining it.
    fn is_new_generation(&self, set: &Value, old: &Value) -> bool {
        let mut before = old["spec"].clone();
        if set["spec"].has(MAX_UNAVAILABLE) {
            default_max_unavailable(&mut before);
        }
        set["spec"] != before
    }

    fn scale(&self) -> Option<Scale<'_>> {
        Some(workload::SCALE)
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[NAME, READY, AGE, CONTAINERS, IMAGES];
        COLUMNS
    }
}

fn default_max_unavailable(spec: &mut Value) {
    if spec.at("updateStrategy.type") == "RollingUpdate" && spec.has("updateStrategy.rollingUpdate") {
        spec.set_default(MAX_UNAVAILABLE, 1);
    }
}

fn validate_strategy(strategy: Cursor<'_>) {
    let rolling = strategy.field("rollingUpdate");
    match strategy["type"].str() {
        "OnDelete" => _ = rolling.check(rolling.is_null(), "only allowed for updateStrategy 'RollingUpdate'"),
        "RollingUpdate" => validate_rolling_update(rolling),
        _ => strategy.invalid("must be 'RollingUpdate' or 'OnDelete'"),
    }
}

fn validate_rolling_update(rolling: Cursor<'_>) {
    rolling.field("partition").at_least(0);
    if let Some(unavailable) = rolling.field("maxUnavailable").present() {
        int_or_percent::validate_share(unavailable);
        unavailable.check(!int_or_percent::is_zero(&unavailable), "cannot be 0");
    }
}

/// The template as its pods will have it, if there are claims: each is a volume, and replaces any of the same name.
fn template_with_claims(spec: &Value) -> Option<Value> {
    let claims: BTreeSet<_> = spec["volumeClaimTemplates"].items().iter().map(Value::name).collect();
    (!claims.is_empty()).then(|| {
        let mut pod = spec["template"].clone();
        let volumes = pod.entry("spec.volumes").make_array();
        volumes.retain(|volume| !claims.contains(volume["name"].str()));
        volumes.splice(
            ..0,
            claims.iter().map(|&name| value!({"name": name, "persistentVolumeClaim": {"claimName": name}})),
        );
        pod
    })
}
