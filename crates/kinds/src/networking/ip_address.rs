//! IPAddress.

use roadstead_model::validation::format::{DNS_SUBDOMAIN, PATH_SEGMENT};
use roadstead_model::{Cursor, Value};

use super::reference;
use crate::table::{Cell, Column, NAME};
use crate::{Context, Strategy, Traits, address};

pub(super) struct IPAddress;

impl Strategy for IPAddress {
    fn traits(&self) -> Traits {
        // One spelling for each address, so that the store itself keeps it from being taken twice.
        Traits { names: address::CANONICAL_IP, ..Traits::DEFAULT }
    }

    fn validate(&self, ip: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let parent = ip.field("spec.parentRef");
        if parent.required_set() {
            parent.field("group").is_empty_or(DNS_SUBDOMAIN);
            reference::segments(parent, ["resource", "name"]);
            parent.field("namespace").is(PATH_SEGMENT);
        }
    }

    fn validate_update(&self, ip: Cursor<'_>, old: &Value, _: &Context<'_>) {
        ip.immutable(old, &["spec.parentRef"]);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[NAME, Column::text("ParentRef", "What has the address.", Cell::Of(parent))];
        COLUMNS
    }
}

/// The PARENTREF column, such as `services/default/web` or `gateways.example.com/edge`.
fn parent(ip: &Value) -> Value {
    let parent = ip.at("spec.parentRef");
    let part =
        |separator, name: &str| parent[name].as_str().map(|text| format!("{separator}{text}")).unwrap_or_default();
    let resource = part("", "resource") + &part(".", "group");
    (resource.to_lowercase() + &part("/", "namespace") + &part("/", "name")).into()
}
