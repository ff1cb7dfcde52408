//! The `flowcontrol.apiserver.k8s.io` group.

mod flow_schema;
pub mod mandatory;
mod priority_level;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use roadstead_model::Cursor;

use crate::{Kinds, Traits};

pub(crate) const KINDS: Kinds = &[
    ("v1", "FlowSchema", &flow_schema::FlowSchema),
    ("v1", "PriorityLevelConfiguration", &priority_level::PriorityLevel),
];

const TRAITS: Traits = Traits { generation: true, status_ignores: Traits::SPEC_AND_METADATA, ..Traits::DEFAULT };

fn validate_status(object: Cursor<'_>) {
    let mut seen = HashSet::new();
    for condition in object.field("status.conditions").each() {
        let kind = condition.field("type");
        kind.unique(&mut seen);
        kind.required();
    }
}
