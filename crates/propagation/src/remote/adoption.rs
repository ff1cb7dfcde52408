//! Taking over the `spec` of an object that a member already has.
//!
//! An apply removes only fields that its own manager had set, so an adopted Deployment would keep its old sidecar. The
//! fields are therefore handed to our manager first, as kubectl does when it moves an object to server-side apply.

use roadstead_model::{Value, value};
use roadstead_outbound::ApiError;

use super::Remote;
use crate::copy::our_part;
use crate::hub::is_written_by_hub;
use crate::kind::{self, RemoteKind};
use crate::marks::{DIGEST, MANAGER};
use crate::render::allocated;

const JSON_PATCH: &str = "application/json-patch+json";

impl Remote {
    /// Whether an adopted object has a `spec` that has yet to be taken over. That of an object which holds data, or
    /// which cannot change, is left as it is.
    pub fn awaits_takeover(&self, live: &Value) -> bool {
        let resource = self.kind.stored_as.as_str();
        live.has("spec")
            && !kind::holds_data(resource)
            && !["jobs.batch", "pods"].contains(&resource)
            && our_part(live).annotation(DIGEST).is_none()
    }

    /// Returns the object with its `spec` owned by us. Nothing but its `managedFields` changes.
    pub async fn take_over(&self, mut live: Value) -> Result<Value, ApiError> {
        if live.at("metadata.managedFields").is_zero() {
            // At the first apply a server gives all that is there an owner.
            let mut nothing = value!({"metadata": {"name": live.name(), "uid": live.uid()}});
            self.kind.stamp(&mut nothing);
            live = self.apply(&nothing, false).await?;
        }
        let entries = handed_over(&self.kind, live.at("metadata.managedFields").items());
        let patch = value!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": live.resource_version()},
            {"op": "add", "path": "/metadata/managedFields", "value": entries},
        ]);
        self.patch(JSON_PATCH, "", &patch).await
    }

    /// The `spec` that taking over `live` and applying `object` would leave, as the member says in a dry run.
    pub async fn spec_after_takeover(&self, live: &Value, object: &Value) -> Result<Value, ApiError> {
        let mut object = object.clone();
        for path in left_to_member(&self.kind) {
            object.set_default(path, live.at(path));
        }
        let patch = value!([{"op": "replace", "path": "/spec", "value": &object["spec"]}]);
        Ok(self.patch(JSON_PATCH, "", &patch).await?.take("spec"))
    }
}

/// What a member allocates, and replicas, which may be an autoscaler's.
fn left_to_member(kind: &RemoteKind) -> impl Iterator<Item = &str> {
    allocated(&kind.api_resource.version.group, &kind.api_resource.kind).iter().copied().chain(kind.replicas.as_deref())
}

/// The entries of `managedFields`, with what users had set in the `spec` moved to ours.
fn handed_over(kind: &RemoteKind, entries: &[Value]) -> Vec<Value> {
    let is_ours = |entry: &Value| entry["manager"] == MANAGER && entry["operation"] == "Apply";
    let mut others = Vec::new();
    let mut fields = Value::object();
    for mut entry in entries.iter().cloned() {
        if is_ours(&entry) {
            unite(&mut fields, &entry["fieldsV1"]);
            continue;
        }
        if entry["subresource"].is_zero() && !is_written_by_hub(&entry) {
            let mut taken = value!({"f:spec": entry.take("fieldsV1.f:spec")});
            for path in left_to_member(kind).map(|path| format!("f:{}", path.replace('.', ".f:"))) {
                entry.entry("fieldsV1").set(&path, taken.take(&path));
            }
            unite(&mut fields, &taken);
        }
        if !entry["fieldsV1"].is_zero() {
            others.push(entry);
        }
    }
    others.push(value!({
        "manager": MANAGER, "operation": "Apply", "apiVersion": &kind.api_version, "fieldsType": "FieldsV1", "fieldsV1": fields,
    }));
    others
}

/// Adds one set of fields to another.
fn unite(set: &mut Value, more: &Value) {
    for (step, below) in more.entries().iter().filter(|(_, below)| below.is_set()) {
        let known = set.make_object().entry(step);
        known.make_object();
        unite(known, below);
    }
}

#[cfg(test)]
mod tests {
    use roadstead_model::GroupVersion;

    use super::*;

    #[test]
    fn users_fields_in_the_spec_are_handed_over_and_no_others() {
        let mut kind = RemoteKind::named(GroupVersion::new("apps", "v1"), "Deployment", "deployments", true);
        kind.replicas = Some("spec.replicas".into());
        let entries = [
            value!({"manager": "helm", "fieldsV1": {"f:metadata": {"f:labels": {}}, "f:spec": {"f:replicas": {}, "f:a": {"f:x": {}}}}}),
            value!({"manager": "kubectl-edit", "fieldsV1": {"f:spec": {"f:a": {"f:y": {}}}}}),
            value!({"manager": "kube-controller-manager", "fieldsV1": {"f:spec": {"f:b": {}}}}),
        ];
        let sets: Value = handed_over(&kind, &entries).iter().map(|entry| &entry["fieldsV1"]).collect();
        let expected = value!([
            {"f:metadata": {"f:labels": {}}, "f:spec": {"f:replicas": {}}},
            {"f:spec": {"f:b": {}}},
            {"f:spec": {"f:a": {"f:x": {}, "f:y": {}}}},
        ]);
        assert_eq!(sets, expected);
    }
}
