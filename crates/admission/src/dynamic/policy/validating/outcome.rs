//! What the findings of all policies come to: a refusal, warnings and audit annotations.

use std::collections::{BTreeMap, BTreeSet};

use roadstead_api::admission::Request;
use roadstead_api::{Call, Result};
use roadstead_model::{Status, Value, value};

use super::rules::{PolicyFinding, Reason};
use super::{CompiledBinding, CompiledPolicy};

/// How many failures the audit log is told of.
const MAX_AUDITED_FAILURES: usize = 50;

pub(super) struct PolicyDecision<'a> {
    call: &'a Call,
    /// The reason and the message of the refusal. The first one counts.
    denial: Option<(Reason, String)>,
    audited: Vec<Value>,
    /// The audit annotations. Several bindings and parameters may each give a key a value.
    annotations: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> PolicyDecision<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self { call, denial: None, audited: Vec::new(), annotations: BTreeMap::new() }
    }

    /// A policy or binding that cannot be evaluated refuses the write, whatever the binding's actions are.
    pub fn misconfigured(&mut self, policy: &CompiledPolicy, binding: Option<&CompiledBinding>, why: &Status) {
        if !policy.fails_open {
            let what = if binding.is_some() { "binding" } else { "policy" };
            self.deny(policy, binding, Reason::Invalid, &format!("failed to configure {what}: {why}"));
        }
    }

    pub fn add(&mut self, policy: &CompiledPolicy, binding: &CompiledBinding, findings: Vec<PolicyFinding>) {
        for finding in findings {
            match finding {
                PolicyFinding::Violation { index, reason, message } => {
                    self.act(policy, binding, index, reason, &message)
                }
                PolicyFinding::Annotation { key, text } => {
                    self.annotations.entry(format!("{}/{key}", policy.name)).or_default().insert(text);
                }
                _ if policy.fails_open => {}
                PolicyFinding::Error { index, message } => self.act(policy, binding, index, Reason::Invalid, &message),
                PolicyFinding::AnnotationError(message) => self.deny(policy, Some(binding), Reason::Invalid, &message),
            }
        }
    }

    fn act(&mut self, policy: &CompiledPolicy, binding: &CompiledBinding, index: usize, reason: Reason, message: &str) {
        for action in binding.actions.strs() {
            match action {
                "Warn" => {
                    self.call.warn(format!("Validation failed for {}: {message}", source(policy, Some(binding))));
                }
                "Audit" if self.audited.len() == MAX_AUDITED_FAILURES => {}
                "Audit" => self.audited.push(value!({
                    "message": message,
                    "policy": &policy.name,
                    "binding": &binding.name,
                    "expressionIndex": index,
                    "validationActions": &binding.actions,
                })),
                _ => self.deny(policy, Some(binding), reason, message),
            }
        }
    }

    fn deny(&mut self, policy: &CompiledPolicy, binding: Option<&CompiledBinding>, reason: Reason, message: &str) {
        self.denial.get_or_insert_with(|| (reason, format!("{} denied request: {message}", source(policy, binding))));
    }

    pub fn finish(self, request: &Request<'_>, object: &Value) -> Result<()> {
        if !self.audited.is_empty() {
            let failures = Value::Array(self.audited).to_string();
            self.call.annotate("validation.policy.admission.k8s.io/validation_failure", failures);
        }
        for (key, texts) in self.annotations {
            self.call.annotate(key, Vec::from_iter(texts).join(", "));
        }
        let Some((reason, message)) = self.denial else { return Ok(()) };
        let mut status = request.forbid(object, &message).with_cause("", "", &message);
        let (code, word) = match reason {
            Reason::Forbidden => (403, "Forbidden"),
            Reason::RequestEntityTooLarge => (413, "RequestEntityTooLarge"),
            Reason::Invalid => (422, "Invalid"),
        };
        status.code = code;
        status.reason = word.into();
        Err(status)
    }
}

fn source(policy: &CompiledPolicy, binding: Option<&CompiledBinding>) -> String {
    let binding = binding.map(|binding| format!(" with binding '{}'", binding.name));
    format!("ValidatingAdmissionPolicy '{}'{}", policy.name, binding.unwrap_or_default())
}
