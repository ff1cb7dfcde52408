//! ValidatingAdmissionPolicy: rules that refuse a write, or warn of it.

mod outcome;
mod rules;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use roadstead_api::admission::{DynamicPlugin, Request};
use roadstead_api::{Builder, Result};
use roadstead_model::{Status, Value};

use self::outcome::PolicyDecision;
use self::rules::PolicyExpressions;
use super::{CompiledBinding, Policy, PolicySet, PolicySource, namespace_object, parameters};
use crate::Settings;
use crate::dynamic::VALIDATING_POLICIES;
use crate::dynamic::review::AdmissionReview;

type CompiledPolicy = Policy<PolicyExpressions>;

pub(crate) struct ValidatingPolicies {
    source: PolicySource<PolicyExpressions>,
}

impl ValidatingPolicies {
    pub fn install(builder: &mut Builder, _: &Settings) {
        let source = PolicySource::new(&VALIDATING_POLICIES, PolicyExpressions::compile);
        builder.dynamic_admission(Arc::new(Self { source }));
    }
}

impl DynamicPlugin for ValidatingPolicies {
    fn applies(&self, request: &Request<'_>) -> bool {
        self.source.applies(request)
    }

    fn validate<'a>(&'a self, request: &'a Request<'a>, object: &'a Value) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut outcome = PolicyDecision::new(request.call);
            for set in self.source.at(request)? {
                for policy in set.policies.iter() {
                    if let Err(status) = policy.evaluate(&set, request, object, &mut outcome).await {
                        outcome.misconfigured(policy, None, &status);
                    }
                }
            }
            outcome.finish(request, object)
        })
    }
}

impl CompiledPolicy {
    async fn evaluate(
        &self,
        set: &PolicySet<PolicyExpressions>,
        request: &Request<'_>,
        object: &Value,
        outcome: &mut PolicyDecision<'_>,
    ) -> Result<()> {
        let Some(resource) = self.matcher.select(request, object)? else { return Ok(()) };
        let bindings = set.bindings_of(self);
        if bindings.is_empty() {
            return Ok(());
        }
        let source = parameters::resource(request.api, &self.param_kind).map_err(Status::unprocessable)?;
        let review = AdmissionReview::new(request, object, resource).await?;
        let (attributes, namespace) = (review.attributes(), namespace_object(request)?);
        for binding in bindings {
            let found = match binding.matcher.select(request, object) {
                Ok(None) => continue,
                Ok(Some(_)) => parameters::find(request, object, source.as_deref(), &binding.param_ref).await,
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
