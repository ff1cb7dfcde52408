//! Policies in CEL, which bindings put in force: MutatingAdmissionPolicy and ValidatingAdmissionPolicy.

mod mutating;
mod parameter_access;
mod parameters;
mod validating;

use std::sync::Arc;

use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_model::{Str, Value};
use roadstead_store::stored;

pub(crate) use self::mutating::MutatingPolicies;
pub(crate) use self::parameter_access::ParameterAccess;
pub(crate) use self::validating::ValidatingPolicies;
use super::compiled::{CompiledCache, CompiledSet};
use super::matching::Matcher;
use super::{GROUP, Sort, manifests};

/// A policy, with the `rules` that only its own kind has.
struct Policy<R> {
    name: Str,
    matcher: Matcher,
    /// The policy's `paramKind`. Null if it takes no parameters.
    param_kind: Value,
    fails_open: bool,
    rules: R,
}

struct CompiledBinding {
    name: Str,
    policy: Str,
    matcher: Matcher,
    /// The binding's `paramRef`. Null if it names no parameters.
    param_ref: Value,
    /// The `validationActions`, if it binds a validating policy.
    actions: Value,
}

/// The mutating policies with their bindings, or the validating ones.
struct PolicySource<R> {
    sort: &'static Sort,
    policies: CompiledCache<Policy<R>>,
    bindings: CompiledCache<CompiledBinding>,
}

/// Policies, and the bindings that may name them. A stored binding cannot name the policy of a static manifest.
struct PolicySet<R> {
    policies: CompiledSet<Policy<R>>,
    bindings: CompiledSet<CompiledBinding>,
}

impl<R: 'static> PolicySource<R> {
    /// `rules` compiles a policy's spec.
    fn new(sort: &'static Sort, rules: fn(&Value) -> R) -> Self {
        let policy = move |policy: &Value| Policy {
            name: policy.name().into(),
            matcher: Matcher::of_resources(policy.at("spec.matchConstraints")),
            param_kind: policy.at("spec.paramKind").clone(),
            fails_open: *policy.at("spec.failurePolicy") == "Ignore",
            rules: rules(&policy["spec"]),
        };
        let binding = |binding: &Value| CompiledBinding {
            name: binding.name().into(),
            policy: binding.at("spec.policyName").str().into(),
            matcher: Matcher::of_resources(binding.at("spec.matchResources")),
            param_ref: binding.at("spec.paramRef").clone(),
            actions: binding.at("spec.validationActions").clone(),
        };
        Self {
            sort,
            policies: CompiledCache::new(&sort.kinds[0], policy),
            bindings: CompiledCache::new(&sort.kinds[1], binding),
        }
    }

    fn applies(&self, request: &Request<'_>) -> bool {
        let has_any = manifests::in_force(request, self.sort).is_some()
            || (self.bindings.has_any(request) && !configures_policies(request));
        has_any && !is_review(request)
    }

    /// What is in force for a write: the static manifests, and then the stored objects.
    fn at(&self, request: &Request<'_>) -> Result<Vec<PolicySet<R>>> {
        let mut sets = Vec::new();
        if let Some(files) = manifests::in_force(request, self.sort) {
            sets.push(PolicySet { policies: self.policies.among(&files), bindings: self.bindings.among(&files) });
        }
        if !configures_policies(request)
            && let Some(bindings) = self.bindings.at(request)?
            && let Some(policies) = self.policies.at(request)?
        {
            sets.push(PolicySet { policies, bindings });
        }
        Ok(sets)
    }
}

impl<R> PolicySet<R> {
    fn bindings_of(&self, policy: &Policy<R>) -> Vec<&CompiledBinding> {
        self.bindings.iter().map(Arc::as_ref).filter(|binding| binding.policy == policy.name).collect()
    }
}

/// No stored policy sees policies and bindings, so none can keep itself from being mended.
fn configures_policies(request: &Request<'_>) -> bool {
    let name = &request.target.resource.name;
    name.group == GROUP && !name.resource.ends_with("webhookconfigurations")
}

/// No policy may break the reviews that other servers ask for about their callers.
fn is_review(request: &Request<'_>) -> bool {
    ["authentication.k8s.io", "authorization.k8s.io"].contains(&request.target.resource.name.group.as_str())
}

/// What `namespaceObject` stands for: null for a cluster-scoped object, even a Namespace.
fn namespace_object(request: &Request<'_>) -> Result<Value> {
    request.snapshot.find("namespaces", "", &request.target.namespace).map_or(Ok(Value::Null), stored::decode)
}
