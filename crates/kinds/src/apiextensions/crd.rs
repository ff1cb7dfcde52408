//! CustomResourceDefinition (CRD).

use std::collections::HashSet;

use roadstead_model::time::Timestamp;
use roadstead_model::{Cursor, Features, Release, Value, value};

use super::{CLEANUP, columns, conversion, names, versions};
use crate::admissionregistration::client_config;
use crate::table::Column;
use crate::{Context, Strategy, Traits};

pub(super) struct Crd {
    pub(super) columns: &'static [Column],
}

impl Strategy for Crd {
    fn variant(&self, features: Features) -> Option<&'static dyn Strategy> {
        static LATER: Crd = Crd { columns: columns::COLUMNS };
        features.since(Release::V1_37).then_some(&LATER)
    }

    fn traits(&self) -> Traits {
        Traits { generation: true, unconditional_update: false, strict_finalizers: false, ..Traits::DEFAULT }
    }

    fn apply_defaults(&self, crd: &mut Value) {
        let spec = crd.entry("spec");
        names::apply_defaults(spec.entry("names"));
        spec.set_default("conversion", value!({"strategy": "None"}));
        if let Some(config) = spec.at_mut("conversion.webhook.clientConfig") {
            client_config::apply_defaults(config);
        }
        if crd.at("status.storedVersions").is_zero() {
            note_storage_version(crd);
        }
    }

    fn prepare_create(&self, crd: &mut Value, _: &Context<'_>) {
        note_storage_version(crd);
    }

    fn prepare_update(&self, crd: &mut Value, _: &Value, _: &Context<'_>) {
        note_storage_version(crd);
    }

    fn validate(&self, crd: Cursor<'_>, old: Option<&Value>, _: &Context<'_>) {
        let spec = crd.field("spec");
        if old.is_none() {
            names::validate_own(crd);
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
                crd.immutable(old, &["spec.scope", "spec.names.kind"]);
            }
            crd.immutable(old, &["spec.group", "spec.names.plural"]);
        }
        names::validate_formats(crd.field("status.acceptedNames"));
        validate_stored_versions(crd.field("status.storedVersions"), &spec["versions"]);
        names::validate_approval(crd, old);
        let preserves = spec.field("preserveUnknownFields");
        preserves.check(
            !preserves.is_true(),
            "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead",
        );
    }

    fn validate_status(&self, crd: Cursor<'_>, _: &Value, _: &Context<'_>) {
        names::validate_formats(crd.field("status.acceptedNames"));
    }

    fn begin_deletion(&self, crd: &mut Value, now: Timestamp) {
        crd.set_finalizer(CLEANUP, true);
        crd.set_condition(value!({
            "type": "Terminating",
            "status": "True",
            "reason": "InstanceDeletionPending",
            "message": "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
            "lastTransitionTime": now,
        }));
    }

    fn columns(&self) -> &[Column] {
        self.columns
    }
}

/// Adds the storage version to `status.storedVersions`, as objects may be stored in it from now on.
fn note_storage_version(crd: &mut Value) {
    let storage = crd.at("spec.versions").items().iter().find(|version| version["storage"].is_true());
    let Some(name) = storage.map(|version| Value::from(version["name"].str())) else { return };
    if !crd.at("status.storedVersions").items().contains(&name) {
        crd.push("status.storedVersions", name);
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
