//! A policy's messages and mutations can quote its parameters, so whoever chooses them must be allowed to read them.

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::{Fault, FaultReason, Status, Value};
use roadstead_store::stored;

use super::parameters;
use crate::dynamic::{MUTATING_POLICIES, VALIDATING_POLICIES};

const ANY: &str = "*";

pub(crate) struct ParameterAccess;

impl Plugin for ParameterAccess {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete && request.target.subresource.is_none() && policies_of(request).is_some()
    }

    fn validate(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        let path = if is_policy(request) { "spec.paramKind" } else { "spec.paramRef" };
        let is_kept = |old: &Value| [path, "spec.policyName"].iter().all(|path| old.at(path) == object.at(path));
        let chosen = object.at(path);
        if chosen.is_null() || request.old.is_some_and(is_kept) {
            return Ok(());
        }
        let allowed = if is_policy(request) {
            may_read(request, chosen, "get", ANY, ANY)
        } else {
            let name = object.at("spec.policyName").str();
            let policy = policies_of(request).and_then(|policies| request.snapshot.find(policies, "", name));
            let policy = policy.map(stored::decode).transpose()?.unwrap_or_default();
            let (namespace, name) = (chosen["namespace"].str(), chosen["name"].str());
            may_read(
                request,
                policy.at("spec.paramKind"),
                if name.is_empty() { "list" } else { "get" },
                namespace,
                name,
            )
        };
        allowed.map_err(|why| {
            let fault = Fault::new(FaultReason::Forbidden, path, why.to_string());
            Status::invalid(&request.target.form().group_kind(), object.name(), &[fault])
        })
    }
}

/// For a request about a policy or a binding: the name in the store of the policies of that sort.
fn policies_of(request: &Request<'_>) -> Option<&'static str> {
    let written = request.target.resource.stored_as.as_str();
    let mut sorts = [MUTATING_POLICIES, VALIDATING_POLICIES].into_iter();
    sorts.find(|sort| sort.kinds.iter().any(|kind| kind.stored_as == written)).map(|sort| sort.kinds[0].stored_as)
}

fn is_policy(request: &Request<'_>) -> bool {
    policies_of(request) == Some(request.target.resource.stored_as.as_str())
}

/// Whether the caller may read a policy's parameters. What is not known yet could become anything, and so needs the
/// right to read everything.
fn may_read(request: &Request<'_>, param_kind: &Value, verb: &str, namespace: &str, name: &str) -> Result<()> {
    let known = parameters::resource(request.api, param_kind).ok().flatten();
    let api_version = param_kind["apiVersion"].as_str().unwrap_or("*/*");
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let resource = known.as_ref().map_or(ANY, |known| &known.name.resource);
    let asked = Attributes { verb, group, version, resource, namespace, name, ..Attributes::default() };
    request.api.authorize(&request.call.user, &asked)
}
