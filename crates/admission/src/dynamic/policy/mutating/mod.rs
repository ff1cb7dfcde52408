//! MutatingAdmissionPolicy: one after another, once for each binding and parameter, each seeing what those before it
//! made of the object.

mod failures;
mod mutations;

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use roadstead_api::admission::{DynamicPlugin, Mutation, Operation, Request, Round};
use roadstead_api::{Builder, Resource, Result};
use roadstead_model::{Gate, Status, Str, Value};

use self::failures::Failures;
use self::mutations::{Inputs, Mutations, Unapplied};
use super::{CompiledBinding, Policy, PolicySet, PolicySource, namespace_object, parameters};
use crate::Settings;
use crate::dynamic::review::AdmissionReview;
use crate::dynamic::{MUTATING_POLICIES, patched};

pub(crate) struct MutatingPolicies {
    source: PolicySource<Mutations>,
}

impl MutatingPolicies {
    pub fn install(builder: &mut Builder, _: &Settings) {
        if builder.features().is_on(Gate::MutatingAdmissionPolicy) {
            let source = PolicySource::new(&MUTATING_POLICIES, Mutations::compile);
            builder.dynamic_admission(Arc::new(Self { source }));
        }
    }
}

impl DynamicPlugin for MutatingPolicies {
    fn applies(&self, request: &Request<'_>) -> bool {
        request.operation != Operation::Delete && self.source.applies(request)
    }

    fn mutation<'a>(&'a self, request: &'a Request<'a>) -> Result<Option<Box<dyn Mutation + 'a>>> {
        Ok(Some(Box::new(Rounds { request, sets: self.source.at(request)?, reinvocable: HashSet::new() })))
    }
}

/// One write's way through the policies.
struct Rounds<'a> {
    request: &'a Request<'a>,
    sets: Vec<PolicySet<Mutations>>,
    /// The invocations of the first round whose policies ask for a second.
    reinvocable: HashSet<InvocationKey>,
}

/// The position of a [`PolicySet`], the name of a binding in it, and that of a parameter.
type InvocationKey = (usize, Str, Str);

/// A binding that selects the write, and whose policy does too.
struct Selected<'a> {
    /// The position of their [`PolicySet`].
    set: usize,
    policy: &'a Policy<Mutations>,
    binding: &'a CompiledBinding,
    /// The version in which the policy wants the object.
    resource: Arc<Resource>,
    /// Where the policy's parameters are.
    source: Option<Arc<Resource>>,
}

/// The state of one round.
struct Pass<'a> {
    request: &'a Request<'a>,
    round: Round,
    reinvocable: &'a mut HashSet<InvocationKey>,
    failures: Failures,
    /// The object before the first mutation, once there has been one.
    original: Option<Value>,
}

impl Mutation for Rounds<'_> {
    /// As in Kubernetes, any mutation that is applied calls for the reinvocation of every policy that allows it, be it
    /// the only one and have it changed nothing.
    fn run<'a>(&'a mut self, round: Round, object: &'a mut Value) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let request = self.request;
            let failures = Failures::default();
            let mut pass = Pass { request, round, reinvocable: &mut self.reinvocable, failures, original: None };

            // Selectors see the object as it is before the round, and match conditions as it is at their turn.
            for selected in pass.select(&self.sets, object) {
                pass.invoke_each(&selected, object).await?;
            }

            pass.failures.finish(request, object)?;
            if let Some(original) = &pass.original {
                patched::restore_spoiled_owners(request.call, object, original, "policy");
            }
            Ok(pass.original.is_some())
        })
    }
}

impl Pass<'_> {
    fn select<'s>(&mut self, sets: &'s [PolicySet<Mutations>], object: &Value) -> Vec<Selected<'s>> {
        let mut selected = Vec::new();
        for (position, set) in sets.iter().enumerate() {
            for policy in set.policies.iter() {
                match self.select_bindings(position, set, policy, object) {
                    Ok(more) => selected.extend(more),
                    Err(why) => self.failures.misconfigured(policy, None, &why),
                }
            }
        }
        selected
    }

    fn select_bindings<'s>(
        &mut self,
        position: usize,
        set: &'s PolicySet<Mutations>,
        policy: &'s Policy<Mutations>,
        object: &Value,
    ) -> Result<Vec<Selected<'s>>> {
        let mut selected = Vec::new();
        let Some(resource) = policy.matcher.select(self.request, object)? else { return Ok(selected) };
        for binding in set.bindings_of(policy) {
            let source = parameters::resource(self.request.api, &policy.param_kind).map_err(Status::unprocessable)?;
            match binding.matcher.select(self.request, object) {
                Ok(None) => {}
                Ok(Some(_)) => {
                    selected.push(Selected { set: position, policy, binding, resource: resource.clone(), source })
                }
                Err(why) => self.failures.misconfigured(policy, Some(binding), &why),
            }
        }
        Ok(selected)
    }

    /// Invokes a policy with each of a binding's parameters.
    async fn invoke_each(&mut self, selected: &Selected<'_>, object: &mut Value) -> Result<()> {
        let Selected { policy, binding, source, .. } = selected;
        let all_params = match parameters::find(self.request, object, source.as_deref(), &binding.param_ref).await {
            Ok(all_params) => all_params,
            Err(why) => {
                self.failures.misconfigured(policy, Some(binding), &why);
                return Ok(());
            }
        };

        let namespace = namespace_object(self.request)?;
        for params in all_params {
            if let Some(mutated) = self.invoke(selected, &params, &namespace, object).await? {
                self.original.get_or_insert(std::mem::replace(object, mutated));
            }
            // Each expression has a budget of its own, and there may be very many of them.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// The object in the request's version, if any of the policy's mutations was applied.
    async fn invoke(
        &mut self,
        selected: &Selected<'_>,
        params: &Value,
        namespace: &Value,
        object: &Value,
    ) -> Result<Option<Value>> {
        let Selected { policy, binding, .. } = selected;
        let mut review = match AdmissionReview::new(self.request, object, selected.resource.clone()).await {
            Ok(review) => review,
            Err(why) => {
                self.failures.misconfigured(policy, None, &why);
                return Ok(None);
            }
        };
        let attributes = review.attributes();
        let inputs = Inputs { attributes: &attributes, params, namespace };
        if !self.is_due(selected, &review, &inputs) {
            return Ok(None);
        }

        let mut is_mutated = false;
        for patch in &policy.rules.patches {
            match policy.rules.apply(patch, &review, &inputs) {
                Ok(mutated) => {
                    review.object = Cow::Owned(mutated);
                    is_mutated = true;
                }
                Err(Unapplied::Failed(why)) => self.failures.failed(policy, binding, &why),
                Err(Unapplied::Undecodable(why)) => return Err(Status::internal(why)),
            }
            tokio::task::yield_now().await;
        }
        if !is_mutated {
            return Ok(None);
        }

        // The JSON that patches are applied to has no empty lists.
        self.request.call.forget_sent_empty();
        let mutated = std::mem::take(&mut review.object).into_owned();
        review.take_back(mutated).await.map(Some)
    }

    /// Whether the mutations are to run in this round. As in Kubernetes, match conditions are evaluated in both rounds
    /// whatever the reinvocation policy, and so can fail in the second.
    fn is_due(&mut self, selected: &Selected<'_>, review: &AdmissionReview<'_>, inputs: &Inputs<'_>) -> bool {
        let Selected { set, policy, binding, .. } = selected;
        match policy.rules.conditions_hold(review, inputs) {
            Ok(true) => {}
            Ok(false) => return false,
            Err(why) => {
                self.failures.failed(policy, binding, &why);
                return false;
            }
        }

        let key = (*set, binding.name.clone(), inputs.params.name().into());
        if self.round == Round::Reinvocation {
            return self.reinvocable.contains(&key);
        }
        if policy.rules.is_reinvocable {
            self.reinvocable.insert(key);
        }
        true
    }
}
