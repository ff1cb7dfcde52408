//! CSIDriver.

use std::collections::HashSet;

use roadstead_model::{Cursor, Features, Gate, Value, value};

use crate::core::volume_source::token_lifetime;
use crate::strategy::without_disabled;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const MIN_UPDATE_PERIOD_SECONDS: i64 = 10;

pub(super) struct CsiDriver;

impl Strategy for CsiDriver {
    fn traits(&self) -> Traits {
        Traits { unconditional_update: false, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, driver: &mut Value) {
        let spec = driver.entry("spec");
        spec.set_default("attachRequired", true);
        spec.set_default("fsGroupPolicy", "ReadWriteOnceWithFSType");
        for flag in ["podInfoOnMount", "requiresRepublish", "seLinuxMount", "storageCapacity"] {
            spec.set_default(flag, false);
        }
        if spec["volumeLifecycleModes"].is_zero() {
            spec.set("volumeLifecycleModes", value!(["Persistent"]));
        }
    }

    fn apply_gated_defaults(&self, driver: &mut Value, features: Features) {
        if features.is_on(Gate::VolumeLimitScaling) {
            driver.set_default("spec.preventPodSchedulingIfMissing", false);
        }
    }

    /// Unlike other kinds, a driver has no generation until its first change. Gaining a new default is no change.
    fn prepare_update(&self, driver: &mut Value, old: &Value, context: &Context<'_>) {
        let kept = without_disabled("io.k8s.api.storage.v1.CSIDriver", driver, old, context.features);
        let mut before = old.clone();
        self.apply_gated_defaults(&mut before, context.features);
        if self.is_new_generation(&kept, &before) {
            driver.set("metadata.generation", old.generation().saturating_add(1));
        }
    }

    fn validate(&self, driver: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let spec = driver.field("spec");
        spec.field("fsGroupPolicy").one_of(&["File", "None", "ReadWriteOnceWithFSType"]);
        let mut audiences = HashSet::new();
        for request in spec.field("tokenRequests").each() {
            let seconds = request.field("expirationSeconds");
            if request.field("audience").unique(&mut audiences) && seconds.is_set() {
                token_lifetime(seconds);
            }
        }
        tokens_in_secrets(spec, old);
        let period = spec.field("nodeAllocatableUpdatePeriodSeconds");
        let rule = format_args!("must be greater than or equal to {MIN_UPDATE_PERIOD_SECONDS} seconds");
        period.check(period.is_null() || period.int() >= MIN_UPDATE_PERIOD_SECONDS, rule);
        let modes = spec.field("volumeLifecycleModes");
        for mode in modes.items() {
            modes.holding(mode).one_of(&["Persistent", "Ephemeral"]);
        }
    }

    fn validate_update(&self, driver: Cursor<'_>, old: &Value, _: &Context<'_>) {
        // The path is misspelt in Kubernetes.
        let attach = driver.field("spec.attachedRequired");
        attach.holding(driver.at("spec.attachRequired")).unchanged(old.at("spec.attachRequired"));
        driver.immutable(old, &["spec.volumeLifecycleModes"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::boolean("AttachRequired", "Whether volumes are attached first.", Cell::Flag("spec.attachRequired")),
            Column::boolean("PodInfoOnMount", "Whether it is told of the pod.", Cell::Flag("spec.podInfoOnMount")),
            Column::boolean("StorageCapacity", "Whether it reports capacity.", Cell::Flag("spec.storageCapacity")),
            Column::text("TokenRequests", "The audiences of the tokens that it gets.", Cell::Of(audiences)),
            Column::boolean("RequiresRepublish", "Whether mounts are renewed.", Cell::Flag("spec.requiresRepublish")),
            Column::text(
                "Modes",
                "The sorts of volume that it serves.",
                Cell::Of(|driver| table::or(&table::join(driver.at("spec.volumeLifecycleModes").strs()), "<none>")),
            ),
            AGE,
        ];
        COLUMNS
    }
}

fn tokens_in_secrets(spec: Cursor<'_>, old: Option<&Value>) {
    let in_secrets = spec.field("serviceAccountTokenInSecrets");
    let requests = &spec["tokenRequests"];
    if in_secrets.is_set() {
        in_secrets.check(!requests.is_zero(), "serviceAccountTokenInSecrets is set but no tokenRequests are specified");
    } else if spec.features().is_on(Gate::CSIServiceAccountTokenSecrets)
        && !requests.is_zero()
        && old.is_none_or(|old| old.at("spec.tokenRequests") != requests)
    {
        spec.report().warn(
            "spec.serviceAccountTokenInSecrets is unset; if supported by this CSI driver, \
             set to true to prevent possible logging of tokens in volume attributes",
        );
    }
}

fn audiences(driver: &Value) -> Value {
    match driver.at("spec.tokenRequests").items() {
        [] => "<unset>".into(),
        requests => table::join(requests.iter().map(|request| request["audience"].str())).into(),
    }
}
