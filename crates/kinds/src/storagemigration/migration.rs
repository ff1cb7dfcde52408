//! StorageVersionMigration: asks that every object of a resource be stored again.

use roadstead_model::validation::format::{DNS_1035_LABEL, DNS_SUBDOMAIN};
use roadstead_model::validation::{Format, meta};
use roadstead_model::{Cursor, GroupResource, Release, Value};

use crate::table::{Cell, Column};
use crate::{Context, Strategy, Traits};

pub(super) struct Migration;

impl Strategy for Migration {
    fn traits(&self) -> Traits {
        Traits { unconditional_update: false, status_ignores: Traits::SPEC_AND_METADATA, ..Traits::DEFAULT }
    }

    fn validate(&self, migration: Cursor<'_>, _: Option<&Value>, _: &Context<'_>) {
        let plural = migration.field("spec.resource.resource");
        if plural.needed("resource is required to be set") {
            validate_format(plural, DNS_1035_LABEL);
        }
        let group = migration.field("spec.resource.group");
        if !group.is_zero() {
            validate_format(group, DNS_SUBDOMAIN);
        }
    }

    fn validate_update(&self, migration: Cursor<'_>, old: &Value, _: &Context<'_>) {
        migration.immutable(old, &["spec"]);
    }

    fn validate_status(&self, migration: Cursor<'_>, old: &Value, _: &Context<'_>) {
        validate_version(migration.field("status.resourceVersion"), old.at("status.resourceVersion"));
        validate_conditions(migration, old);
    }

    fn columns(&self) -> &[Column] {
        const COLUMNS: &[Column] = &[
            // Kubernetes does not mark this column as the name.
            Column::text("Name", "The object's name.", Cell::Text("metadata.name")),
            Column::text("Resource", "What is migrated.", Cell::Of(|it| migrated_resource(it).to_string().into())),
        ];
        COLUMNS
    }
}

/// The resource that a StorageVersionMigration names.
pub fn migrated_resource(migration: &Value) -> GroupResource {
    let resource = migration.at("spec.resource");
    GroupResource::new(resource["group"].str(), resource["resource"].str())
}

/// Reports all that is wrong with a text as one fault.
fn validate_format(text: Cursor<'_>, format: Format) {
    let objections = format.objections(text.str());
    text.check(objections.is_empty(), objections.join(","));
}

fn validate_version(version: Cursor<'_>, old: &Value) {
    let text = version.str();
    // From 1.36 on, a migration may have conditions before it has a version.
    let is_well_formed = match text {
        "" => version.features().since(Release::V1_36),
        _ => !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit()),
    };
    if !is_well_formed {
        version.invalid_showing(text, format_args!("resource version is not well formed: {text}"));
    }
    if !old.is_zero() && old.str() != text {
        version.invalid_showing(text, "field is immutable");
    }
}

fn validate_conditions(migration: Cursor<'_>, old: &Value) {
    let conditions = migration.field("status.conditions");
    meta::conditions(conditions);

    let [is_running, has_succeeded, has_failed] =
        ["Running", "Succeeded", "Failed"].map(|kind| migration.condition_holds(kind));
    conditions
        .check(!(has_succeeded && has_failed), "Both success and failed conditions cannot be true at the same time");

    // From 1.36 on, kube-controller-manager clears `Running` in a later write.
    if is_running && !migration.features().since(Release::V1_36) {
        conditions.check(!has_succeeded, "Running condition cannot be true when success condition is true");
        conditions.check(!has_failed, "Running condition cannot be true when failed condition is true");
    }

    if old.condition_holds("Succeeded") {
        conditions.check(has_succeeded, "Success condition cannot be set to false once it is true");
    }
    if old.condition_holds("Failed") {
        conditions.check(has_failed, "Failed condition cannot be set to false once it is true");
    }
}
