//! CSINode.

use std::collections::{HashMap, HashSet};

use roadstead_model::validation::format::QUALIFIED_NAME;
use roadstead_model::{Cursor, Gate, Value};

use crate::core::volume_source::validate_driver_name;
use crate::table::{AGE, Cell, Column, NAME};
use crate::{Context, Strategy, Traits};

const MAX_NODE_ID_BYTES: usize = 256;

pub(super) struct CsiNode;

impl Strategy for CsiNode {
    fn traits(&self) -> Traits {
        Traits { unconditional_update: false, returns_deleted: true, ..Traits::DEFAULT }
    }

    fn validate(&self, node: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let mut names = HashSet::new();
        for driver in node.field("spec.drivers").each() {
            let name = driver.field("name");
            let id = driver.field("nodeID");
            validate_driver_name(name);
            name.unique(&mut names);
            id.required();
            id.check(
                id.str().len() <= MAX_NODE_ID_BYTES,
                format_args!("must be {MAX_NODE_ID_BYTES} characters or less"),
            );
            driver.field("allocatable.count").at_least(0);
            let mut keys = HashSet::new();
            // Kubernetes reports errors in the keys at the driver.
            for key in driver["topologyKeys"].items().iter().map(|key| driver.holding(key)) {
                key.required();
                key.unique(&mut keys);
                key.is(QUALIFIED_NAME);
            }
        }
    }

    /// A driver may come or go, but not change, except perhaps in how many volumes it can attach.
    fn validate_update(&self, node: Cursor<'_>, old: &Value, context: &Context<'_>) {
        let fixed_part = |driver: &Value| {
            let mut driver = driver.clone();
            if context.features.is_on(Gate::MutableCSINodeAllocatableCount) {
                driver.take("allocatable");
            }
            driver
        };
        let before = old.at("spec.drivers").items().iter();
        let before: HashMap<_, _> = before.map(|it| (it["name"].str(), fixed_part(it))).collect();
        for driver in node.at("spec.drivers").items() {
            if let Some(old) = before.get(driver["name"].str()) {
                node.field("spec.drivers").holding(&fixed_part(driver)).unchanged(old);
            }
        }
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            NAME,
            Column::integer(
                "Drivers",
                "How many drivers the node has.",
                Cell::Of(|node| node.at("spec.drivers").items().len().into()),
            ),
            AGE,
        ];
        COLUMNS
    }
}
