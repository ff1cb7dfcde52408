//! CustomResourceDefinition (CRD).

use std::collections::HashSet;

use roadstead_model::time::Timestamp;
use roadstead_model::{Cursor, Value, value};

use super::{CLEANUP, conversion, names, versions};
use crate::admissionregistration::client_config;
use crate::{Context, Strategy, Traits};

pub(super) struct Definition;

impl Strategy for Definition {
    fn traits(&self) -> Traits {
        Traits { generation: true, unconditional_update: false, strict_finalizers: false, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, definition: &mut Value) {
        let spec = definition.entry("spec");
        names::apply_defaults(spec.entry("names"));
        spec.set_default("conversion", value!({"strategy": "None"}));
        if let Some(config) = spec.at_mut("conversion.webhook.clientConfig") {
            client_config::apply_defaults(config);
        }
        if definition.at("status.storedVersions").is_zero() {
            note_storage_version(definition);
        }
    }

    fn prepare_create(&self, definition: &mut Value, _: &Context<'_>) {
        note_storage_version(definition);
    }

    fn prepare_update(&self, definition: &mut Value, _: &Value, _: &Context<'_>) {
        note_storage_version(definition);
    }

    fn validate(&self, definition: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let spec = definition.field("spec");
        if old.is_none() {
            names::validate_own(definition);
        }
        names::validate_group(spec.field("group"));
        let scope = spec.field("scope");
        if scope.required() {
            scope.one_of(&["Cluster", "Namespaced"]);
        }
        versions::validate(spec);
        names::validate(spec.field("names"));
        versions::validate_settings(spec, old.map(|old| &old["spec"]));
        conversion::validate(spec, old);
        if let Some(old) = old {
            if old.condition_holds("Established") {
                definition.immutable(old, &["spec.scope", "spec.names.kind"]);
            }
            definition.immutable(old, &["spec.group", "spec.names.plural"]);
        }
        names::validate_formats(definition.field("status.acceptedNames"));
        validate_stored_versions(definition.field("status.storedVersions"), &spec["versions"]);
        names::validate_approval(definition, old);
        let preserves = spec.field("preserveUnknownFields");
        preserves.check(
            !preserves.is_true(),
            "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead",
        );
    }

    fn validate_status(&self, definition: Cursor<'_>, _: &Value, _: &Context<'_>) {
        names::validate_formats(definition.field("status.acceptedNames"));
    }

    fn begin_deletion(&self, definition: &mut Value, now: Timestamp) {
        definition.set_finalizer(CLEANUP, true);
        definition.set_condition(value!({
            "type": "Terminating",
            "status": "True",
            "reason": "InstanceDeletionPending",
            "message": "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
            "lastTransitionTime": now,
        }));
    }
}

/// Adds the storage version to `status.storedVersions`, as objects may be stored in it from now on.
fn note_storage_version(definition: &mut Value) {
    let storage = definition.at("spec.versions").items().iter().find(|version| version["storage"].is_true());
    let Some(name) = storage.map(|version| Value::from(version["name"].str())) else { return };
    if !definition.at("status.storedVersions").items().contains(&name) {
        definition.push("status.storedVersions", name);
    }
}

fn validate_stored_versions(stored: Cursor<'_>, versions: &Value) {
    if !stored.check(!stored.is_zero(), "must have at least one stored version") {
        return;
    }
    let listed = stored.strs().collect::<HashSet<_>>();
    let declared = versions.items().iter();
    for name in declared.clone().filter(|version| version["storage"].is_true()).map(|version| version["name"].str()) {
        stored.check(listed.contains(name), format_args!("must have the storage version {name}"));
    }
    let declared: HashSet<_> = declared.map(|version| version["name"].str()).collect();
    for listed in stored.each().filter(|listed| !declared.contains(listed.str())) {
        let name = listed.str();
        listed.invalid(format_args!(
            "missing from spec.versions; {name} was previously a storage version, and must remain in spec.versions \
             until a storage migration ensures no data remains persisted in {name} and removes {name} from \
             status.storedVersions"
        ));
    }
}
