//! A policy's messages can quote its parameters, so whoever chooses them must be allowed to read them.

use roadstead_access::authz::Attributes;
use roadstead_api::Result;
use roadstead_api::admission::{Operation, Plugin, Request};
use roadstead_model::{Fault, FaultReason, Status, Value};
use roadstead_store::stored;

use super::{GROUP, POLICIES, parameters};

const ANY: &str = "*";

pub(crate) struct ParameterAccess;

impl Plugin for ParameterAccess {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete
            && (is_policy(request) || request.is(GROUP, "validatingadmissionpolicybindings"))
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
            let policy = request.snapshot.find(POLICIES, "", object.at("spec.policyName").str());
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

fn is_policy(request: &Request<'_>) -> bool {
    request.is(GROUP, "validatingadmissionpolicies")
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
