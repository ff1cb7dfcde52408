//! The objects that a binding gives its policy as `params`.

use std::sync::Arc;

use roadstead_api::admission::Request;
use roadstead_api::{Api, Resource, Result};
use roadstead_model::{Selector, Status, Value};
use roadstead_store::Scope;

use crate::dynamic::review::reviewed_namespace;

/// The resource that a policy's `paramKind` names, if it has one.
pub(super) fn resource(api: &Api, param_kind: &Value) -> Result<Option<Arc<Resource>>, String> {
    if param_kind.is_null() {
        return Ok(None);
    }
    let (api_version, kind) = (param_kind["apiVersion"].str(), param_kind["kind"].str());
    match api.catalog().of_kind(api_version, kind).filter(|resource| resource.served) {
        Some(resource) => Ok(Some(resource.clone())),
        None => Err(format!("failed to find resource referenced by paramKind: '{api_version}, Kind={kind}'")),
    }
}

/// The parameter objects, with each of which the policy is checked once. Unless both the policy and the binding ask for
/// parameters, that is once with null.
pub(super) async fn find(
    request: &Request<'_>,
    object: &Value,
    resource: Option<&Resource>,
    reference: &Value,
) -> Result<Vec<Value>> {
    let Some(resource) = resource.filter(|_| reference.is_set()) else { return Ok(vec![Value::Null]) };
    let refuse = |why| Err(Status::unprocessable(why));
    let namespace = match (resource.namespaced, reference["namespace"].str()) {
        (false, "") => "",
        (false, _) => return refuse("paramRef.namespace must not be provided for a cluster-scoped `paramKind`"),
        (true, "") => reviewed_namespace(request, object),
        (true, given) => given,
    };
    if resource.namespaced && namespace.is_empty() {
        return refuse("a paramRef to a namespaced kind needs a namespace when the object has none");
    }
    let records: Vec<_> = match reference["name"].str() {
        "" => {
            let selector = Selector::from_label_selector(&reference["selector"]).map_err(Status::unprocessable)?;
            let all = request.snapshot.scan(&Scope::resource(&resource.stored_as).in_namespace(namespace), None);
            all.filter(|record| selector.matches_by(|key| record.label(key))).collect()
        }
        name => request.snapshot.find(&resource.stored_as, namespace, name).cloned().into_iter().collect(),
    };
    if records.is_empty() && reference["parameterNotFoundAction"] != "Allow" {
        return refuse("no params found for policy binding with `Deny` parameterNotFoundAction");
    }
    resource.read_all(&records).await
}
