//! A policy's expressions, and what they find in a write.

use roadstead_kinds::admissionregistration::{Compiler, Purpose};
use roadstead_model::cel::{Bindings, Budget, Program};
use roadstead_model::{Str, Value};

use super::AdmissionReview;
use crate::dynamic::expression::{Expression, OutOfBudget, all_hold, variables};

/// The longest result of a `messageExpression`. A longer one gives way to the fixed message.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

/// The longest audit annotation. A longer one is cut.
const MAX_ANNOTATION_BYTES: usize = 10 * 1024;

pub(super) struct PolicyExpressions {
    conditions: Vec<Expression>,
    variables: Vec<(Str, Program)>,
    validations: Vec<Validation>,
    annotations: Vec<(Str, Expression)>,
}

struct Validation {
    requirement: Expression,
    reason: Reason,
    message: String,
    computed_message: Option<Expression>,
}

/// The `reason` of a refusal.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Forbidden,
    Invalid,
    RequestEntityTooLarge,
}

/// What an expression has to report. `index` counts the validations.
pub(super) enum PolicyFinding {
    Violation { index: usize, reason: Reason, message: String },
    Error { index: usize, message: String },
    Annotation { key: Str, text: String },
    AnnotationError(String),
}

impl PolicyExpressions {
    pub fn compile(spec: &Value) -> Self {
        let mut compiler = Compiler::for_policy(spec).for_stored();
        let variables = variables(spec, &mut compiler);
        let annotation = |it: &Value| {
            (it["key"].str().into(), Expression::new(&it["valueExpression"], Purpose::AuditValue, &compiler))
        };
        Self {
            conditions: Expression::conditions(spec, &compiler),
            variables,
            validations: spec["validations"].items().iter().map(|rule| Validation::new(rule, &compiler)).collect(),
            annotations: spec["auditAnnotations"].items().iter().map(annotation).collect(),
        }
    }

    /// Evaluates the policy's expressions with one object as `params`.
    pub fn check(
        &self,
        review: &AdmissionReview<'_>,
        attributes: &Value,
        params: &Value,
        namespace: &Value,
    ) -> Vec<PolicyFinding> {
        let common = || review.bindings(attributes).with("params", params);
        let bindings = || common().with("namespaceObject", namespace).with_composites(&self.variables);
        let findings = match all_hold(&self.conditions, &common()) {
            Ok(true) => self.findings(bindings).map_err(String::from),
            Ok(false) => Ok(Vec::new()),
            Err(message) => Err(message),
        };
        findings.unwrap_or_else(|message| vec![PolicyFinding::Error { index: 0, message }])
    }

    /// Validations, messages and annotations each get fresh `bindings`, and so pay for their own variables.
    fn findings<'a>(&self, bindings: impl Fn() -> Bindings<'a>) -> Result<Vec<PolicyFinding>, OutOfBudget> {
        let (mut budget, tested) = (Budget::new(Budget::REQUEST), bindings());
        let verdicts = self.validations.iter().map(|it| it.requirement.evaluate(&tested, &mut budget));
        let verdicts = verdicts.collect::<Result<Vec<_>, _>>()?;

        // The messages of validations that hold count towards the budget too.
        let worded = bindings().without_authorizer();
        let messages = self.validations.iter().map(|validation| validation.computed_message(&worded, &mut budget));
        let mut messages = messages.collect::<Result<Vec<_>, _>>().map_err(String::from);

        let mut findings = Vec::new();
        for (index, (validation, verdict)) in self.validations.iter().zip(verdicts).enumerate() {
            findings.push(match (verdict, &mut messages) {
                (Err(message), _) => PolicyFinding::Error { index, message },
                (_, Err(why)) => PolicyFinding::Error { index, message: format!("failed messageExpression: {why}") },
                (Ok(holds), _) if holds.is_true() => continue,
                (_, Ok(messages)) => {
                    let message = messages[index].take().unwrap_or_else(|| validation.message.clone());
                    PolicyFinding::Violation { index, reason: validation.reason, message }
                }
            });
        }

        let (mut budget, annotated) = (Budget::new(Budget::REQUEST), bindings().without_authorizer());
        for (key, expression) in &self.annotations {
            match expression.evaluate(&annotated, &mut budget)?.as_ref().map(|value| value.str().trim()) {
                Ok("") => {}
                Ok(text) => {
                    let text = text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)].into();
                    findings.push(PolicyFinding::Annotation { key: key.clone(), text });
                }
                Err(message) => findings.push(PolicyFinding::AnnotationError(message.clone())),
            }
        }
        Ok(findings)
    }
}

impl Validation {
    fn new(rule: &Value, compiler: &Compiler) -> Self {
        let requirement = Expression::new(&rule["expression"], Purpose::Validation, compiler);
        let computed_message = rule.get("messageExpression").map(|it| Expression::new(it, Purpose::Message, compiler));
        let reason = match rule["reason"].str() {
            "Forbidden" => Reason::Forbidden,
            "RequestEntityTooLarge" => Reason::RequestEntityTooLarge,
            _ => Reason::Invalid,
        };
        let message = match rule["message"].str().trim() {
            "" => format!("failed expression: {}", requirement.source),
            given => given.into(),
        };
        Self { requirement, reason, message, computed_message }
    }

    /// What its `messageExpression` yields, if that is usable.
    fn computed_message(&self, bindings: &Bindings<'_>, budget: &mut Budget) -> Result<Option<String>, OutOfBudget> {
        let Some(expression) = &self.computed_message else { return Ok(None) };
        let computed = expression.evaluate(bindings, budget)?.ok();
        let fits = |text: &&str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
        Ok(computed.as_ref().map(|value| value.str().trim()).filter(fits).map(str::to_owned))
    }
}
