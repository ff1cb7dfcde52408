//! CSIDriver.

use std::collections::HashSet;

use roadstead_model::{Cursor, Value, value};

use crate::core::volume_source::token_lifetime;
use crate::strategy::count_generation;
use crate::table::{self, AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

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

    fn prepare_create(&self, driver: &mut Value, _: &Context<'_>) {
        driver.take("spec.nodeAllocatableUpdatePeriodSeconds");
    }

    /// Unlike other kinds, a driver has no generation until its first change.
    fn prepare_update(&self, driver: &mut Value, old: &Value, context: &Context<'_>) {
        self.prepare_create(driver, context);
        count_generation(self, driver, old);
    }

    fn validate(&self, driver: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let spec = driver.field("spec");
        spec.field("fsGroupPolicy").one_of(&["File", "None", "ReadWriteOnceWithFSType"]);
        let mut audiences = HashSet::new();
        for request in spec.field("tokenRequests").each() {
            let seconds = request.field("expirationSeconds");
            if request.field("audience").unique(&mut audiences) && seconds.is_set() {
                token_lifetime(seconds);
            }
        }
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

fn audiences(driver: &Value) -> Value {
    match driver.at("spec.tokenRequests").items() {
        [] => "<unset>".into(),
        requests => table::join(requests.iter().map(|request| request["audience"].str())).into(),
    }
}
