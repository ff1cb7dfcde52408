//! ValidatingAdmissionPolicy: rules in CEL, which bindings put in force.

mod outcome;
mod parameter_access;
mod parameters;
mod rules;

use roadstead_model::{Status, Str, Value};

pub(crate) use parameter_access::ParameterAccess;

use self::outcome::PolicyDecision;
use self::rules::PolicyExpressions;
use super::GROUP;
use super::compiled::{CompiledCache, CompiledSet};
use super::matching::Matcher;
use super::review::AdmissionReview;
use futures_util::future::BoxFuture;
use roadstead_api::Result;
use roadstead_api::admission::{DynamicPlugin, Request};
use roadstead_store::stored;

const POLICIES: &str = "validatingadmissionpolicies.admissionregistration.k8s.io";

pub(crate) struct Policies {
    policies: CompiledCache<CompiledPolicy>,
    bindings: CompiledCache<CompiledBinding>,
}

struct CompiledPolicy {
    name: Str,
    matcher: Matcher,
    /// The policy's `paramKind`. Null if it takes no parameters.
    param_kind: Value,
    fails_open: bool,
    rules: PolicyExpressions,
}

struct CompiledBinding {
    name: Str,
    policy: Str,
    matcher: Matcher,
    /// The binding's `paramRef`. Null if it names no parameters.
    param_ref: Value,
    actions: Value,
}

impl Policies {
    pub fn new() -> Self {
        let policy = |policy: &Value| CompiledPolicy {
            name: policy.name().into(),
            matcher: Matcher::of_resources(policy.at("spec.matchConstraints")),
            param_kind: policy.at("spec.paramKind").clone(),
            fails_open: *policy.at("spec.failurePolicy") == "Ignore",
            rules: PolicyExpressions::compile(&policy["spec"]),
        };
        let binding = |binding: &Value| CompiledBinding {
            name: binding.name().into(),
            policy: binding.at("spec.policyName").str().into(),
            matcher: Matcher::of_resources(binding.at("spec.matchResources")),
            param_ref: binding.at("spec.paramRef").clone(),
            actions: binding.at("spec.validationActions").clone(),
        };
        Self {
            policies: CompiledCache::new(POLICIES, policy),
            bindings: CompiledCache::new("validatingadmissionpolicybindings.admissionregistration.k8s.io", binding),
        }
    }
}

impl DynamicPlugin for Policies {
    fn applies(&self, request: &Request<'_>) -> bool {
        self.bindings.has_any(request) && !is_exempt(request)
    }

    fn validate<'a>(&'a self, request: &'a Request<'a>, object: &'a Value) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let Some(bindings) = self.bindings.at(request)? else { return Ok(()) };
            let Some(policies) = self.policies.at(request)? else { return Ok(()) };
            evaluate(&policies, &bindings, request, object).await
        })
    }
}

/// Whether policies skip the request. No policy may keep itself from being mended, nor break the reviews that other
/// servers ask for about their callers.
fn is_exempt(request: &Request<'_>) -> bool {
    let name = &request.target.resource.name;
    match name.group.as_str() {
        GROUP => !name.resource.ends_with("webhookconfigurations"),
        group => ["authentication.k8s.io", "authorization.k8s.io"].contains(&group),
    }
}

async fn evaluate(
    policies: &CompiledSet<CompiledPolicy>,
    bindings: &CompiledSet<CompiledBinding>,
    request: &Request<'_>,
    object: &Value,
) -> Result<()> {
    let mut outcome = PolicyDecision::new(request.call);
    for policy in policies.iter() {
        if let Err(status) = policy.evaluate(bindings, request, object, &mut outcome).await {
            outcome.misconfigured(policy, None, &status);
        }
    }
    outcome.finish(request, object)
}

impl CompiledPolicy {
    async fn evaluate(
        &self,
        bindings: &CompiledSet<CompiledBinding>,
        request: &Request<'_>,
        object: &Value,
        outcome: &mut PolicyDecision<'_>,
    ) -> Result<()> {
        let Some(resource) = self.matcher.select(request, object)? else { return Ok(()) };
        let bindings: Vec<_> = bindings.iter().filter(|binding| binding.policy == self.name).collect();
        if bindings.is_empty() {
            return Ok(());
        }
        let source = parameters::resource(request.api, &self.param_kind).map_err(Status::unprocessable)?;
        let review = AdmissionReview::new(request, object, resource).await?;
        let (attributes, namespace) = (review.attributes(), namespace_object(request)?);
        for binding in bindings {
            let found = match binding.matcher.select(request, object) {
                Ok(None) => continue,
                Ok(Some(_)) => parameters::find(&review, source.as_deref(), &binding.param_ref).await,
                Err(status) => Err(status),
            };
            for params in found.inspect_err(|why| outcome.misconfigured(self, Some(binding), why)).unwrap_or_default() {
                outcome.add(self, binding, self.rules.check(&review, &attributes, &params, &namespace));
                // Each check has a budget of its own, and there may be very many of them.
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }
}

/// What `namespaceObject` stands for: null for a cluster-scoped object, even a Namespace.
fn namespace_object(request: &Request<'_>) -> Result<Value> {
    request.snapshot.find("namespaces", "", &request.target.namespace).map_or(Ok(Value::Null), stored::decode)
}
