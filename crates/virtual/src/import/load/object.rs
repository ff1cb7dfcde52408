//! From any JSON to an object that the rest of the server can rely on.

use roadstead_api::{Api, CRDS, Resource, Result};
use roadstead_kinds::{Context, gates_in_use};
use roadstead_model::validation::format::PATH_SEGMENT;
use roadstead_model::validation::meta;
use roadstead_model::{Cursor, Report, Status, User, Value, ownership, schema};

use crate::import::{Notes, secrets};

const MAX_NAME_BYTES: usize = 1024;
const MAX_UID_BYTES: usize = 128;

/// The resources whose updates take the old object's validity for granted.
const JUDGED_AS_NEW: [&str; 6] = [
    CRDS,
    "certificatesigningrequests.certificates.k8s.io",
    "controllerrevisions.apps",
    "podcertificaterequests.certificates.k8s.io",
    "priorityclasses.scheduling.k8s.io",
    "servicecidrs.networking.k8s.io",
];

/// Makes a document of `resource` a canonical object of `stored`, the version in which that is kept. Notes the fields
/// that are lost.
pub(super) fn decode(
    api: &Api,
    resource: &Resource,
    stored: &Resource,
    mut object: Value,
    notes: &mut Notes,
) -> Result<Value> {
    if object.as_object().is_none() {
        return Err(Status::bad_request("it is no object"));
    }
    let form = &resource.form;
    form.stamp(&mut object);
    let unfit = |error: schema::ConformError| Status::bad_request(format_args!("{}: {}", error.path, error.problem));
    let mut lost = schema::conform(&form.shape, &mut object).map_err(unfit)?;
    form.apply_defaults(&mut object);
    schema::canonicalize(&form.shape, &mut object);

    let (mut object, features) = (resource.in_stored_form(object), api.features());
    if !form.is_custom() {
        for gate in gates_in_use(&stored.form.shape, &object).into_iter().filter(|gate| !features.is_on(*gate)) {
            notes.add(format_args!("{} lose the fields of the feature {}, which is off", resource.name, gate.name()));
        }
        lost.extend(schema::drop_disabled(&stored.form.shape, &mut object, None, features));
    }
    for path in lost {
        let (path, release) = (without_indexes(&path), features.release());
        notes.add(format_args!("{} lose the field {path}, which they lack in Kubernetes {release}", resource.name));
    }

    object.take("metadata.resourceVersion");
    object.take("metadata.selfLink");
    if object.uid().is_empty() {
        object.set("metadata.uid", uuid::Uuid::new_v4().to_string());
    }
    object.set_default("metadata.creationTimestamp", api.now());
    // An upload need not come from our reader.
    secrets::redact(&stored.stored_as, &mut object);
    roadstead_control::simulate_imported(&stored.stored_as, &mut object);
    schema::canonicalize(&stored.form.shape, &mut object);
    Ok(object)
}

/// `spec.containers[].name` for `spec.containers[3].name`, so that one note stands for all objects.
fn without_indexes(path: &str) -> String {
    let mut is_inside = false;
    let is_kept = |character: &char| {
        let is_index = is_inside && character.is_ascii_digit();
        is_inside = is_index || *character == '[';
        !is_index
    };
    path.chars().filter(is_kept).collect()
}

/// Refuses what no cluster could have stored.
///
/// A custom object's own fields are not judged, since its CRD may have had any other schema when it was written.
pub(super) fn validate(api: &Api, resource: &Resource, object: &Value) -> Result<()> {
    let (form, features) = (&resource.form, api.features());
    let report = Report::about(&form.shape).under(features);
    let root = Cursor::new(object, &report);

    // The server makes keys from a CRD's names. Any other name may date from laxer rules.
    let is_crd = resource.stored_as == CRDS;
    let metadata = root.field("metadata");
    meta::object_meta(metadata, resource.namespaced, if is_crd { form.strategy.traits().names } else { PATH_SEGMENT });
    metadata.field("name").max_bytes(MAX_NAME_BYTES);
    metadata.field("name").check(!object.name().contains(char::is_control), "may not contain control characters");
    metadata.field("uid").max_bytes(MAX_UID_BYTES);
    ownership::validate(metadata.field("managedFields"));

    if !form.is_custom() {
        let context = Context {
            now: api.now(),
            user: &User::default(),
            version: &form.version,
            features,
            allow_privileged: true,
            came_unlabelled: false,
        };
        if JUDGED_AS_NEW.contains(&resource.stored_as.as_str()) {
            form.strategy.validate(root, None, &context);
        } else {
            form.strategy.validate_inherited(root, &context);
        }
    }

    let faults = report.take_faults();
    if faults.is_empty() { Ok(()) } else { Err(Status::invalid(&form.group_kind(), object.name(), &faults)) }
}
