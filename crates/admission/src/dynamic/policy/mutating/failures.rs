//! The failures of one round of mutating policies, and the refusal that they come to.

use roadstead_api::Result;
use roadstead_api::admission::Request;
use roadstead_model::{Status, Value};

use super::mutations::Mutations;
use super::{CompiledBinding, Policy};

/// How many failures of each sort a refusal lists.
const MAX_CAUSES: usize = 50;

/// The messages of the policies whose `failurePolicy` is `Fail`.
#[derive(Default)]
pub(super) struct Failures {
    /// Of policies and bindings that could not be evaluated at all.
    configuration: Vec<String>,
    /// Of match conditions and mutations.
    evaluation: Vec<String>,
}

impl Failures {
    pub fn misconfigured(&mut self, policy: &Policy<Mutations>, binding: Option<&CompiledBinding>, why: &Status) {
        let what = if binding.is_some() { "binding" } else { "policy" };
        add(&mut self.configuration, policy, binding, &format!("failed to configure {what}: {why}"));
    }

    pub fn failed(&mut self, policy: &Policy<Mutations>, binding: &CompiledBinding, why: &str) {
        add(&mut self.evaluation, policy, Some(binding), why);
    }

    /// Refuses the write if anything has failed. The code is 403 even where the reason is `Invalid`, as in Kubernetes.
    pub fn finish(&self, request: &Request<'_>, object: &Value) -> Result<()> {
        let mut messages = self.configuration.iter().chain(&self.evaluation).peekable();
        let Some(first) = messages.peek() else { return Ok(()) };

        let mut status = request.forbid(object, "");
        status.message = first.to_string();
        if self.configuration.is_empty() {
            status.reason = "Invalid".into();
        }
        Err(messages.fold(status, |status, message| status.with_cause("", "", message)))
    }
}

fn add(messages: &mut Vec<String>, policy: &Policy<Mutations>, binding: Option<&CompiledBinding>, why: &str) {
    if policy.fails_open || messages.len() == MAX_CAUSES {
        return;
    }
    messages.push(match binding {
        Some(binding) => format!("policy '{}' with binding '{}' denied request: {why}", policy.name, binding.name),
        None => format!("policy {:?} denied request: {why}", policy.name),
    });
}
