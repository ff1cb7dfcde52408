//! A policy's expressions, and what they find in a write.

use roadstead_kinds::admissionregistration::{Compiler, Purpose};
use roadstead_model::cel::{Bindings, Budget, Program};
use roadstead_model::{Str, Value};

use super::Review;
use crate::admission::dynamic::expression::{Expression, all_hold};

/// A longer computed message gives way to the fixed one.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

/// A longer audit annotation is cut.
const MAX_ANNOTATION_BYTES: usize = 10 * 1024;

pub(super) struct Rules {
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
pub(super) enum Finding {
    Violation { index: usize, reason: Reason, message: String },
    Error { index: usize, message: String },
    Annotation { key: Str, text: String },
    AnnotationError(String),
}

impl Rules {
    pub fn compile(spec: &Value) -> Self {
        let mut compiler = Compiler::for_policy(spec);
        // One that does not compile is absent, so that the expressions that need it fail.
        let declare = |variable: &Value| {
            let name = variable["name"].str();
            Some((name.into(), compiler.declare_variable(name, variable["expression"].str()).ok()?))
        };
        let variables = spec["variables"].items().iter().filter_map(declare).collect();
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

    /// Runs them with one object as `params`.
    pub fn check(&self, review: &Review<'_>, attributes: &Value, params: &Value, namespace: &Value) -> Vec<Finding> {
        let bindings = review.bindings(attributes).with("params", params);
        match all_hold(&self.conditions, &bindings) {
            Ok(true) => self.findings(&bindings.with("namespaceObject", namespace).with_composites(&self.variables)),
            Ok(false) => Vec::new(),
            Err(message) => vec![Finding::Error { index: 0, message }],
        }
    }

    fn findings(&self, bindings: &Bindings<'_>) -> Vec<Finding> {
        let mut budget = Budget::new(Budget::REQUEST);
        let validations = self.validations.iter().enumerate();
        let mut findings: Vec<_> =
            validations.filter_map(|(index, it)| it.check(index, bindings, &mut budget)).collect();

        let mut budget = Budget::new(Budget::REQUEST);
        for (key, expression) in &self.annotations {
            match expression.evaluate(bindings, &mut budget).as_ref().map(|value| value.str().trim()) {
                Ok("") => {}
                Ok(text) => {
                    let text = text[..text.floor_char_boundary(MAX_ANNOTATION_BYTES)].into();
                    findings.push(Finding::Annotation { key: key.clone(), text });
                }
                Err(message) => findings.push(Finding::AnnotationError(message.clone())),
            }
        }
        findings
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

    fn check(&self, index: usize, bindings: &Bindings<'_>, budget: &mut Budget) -> Option<Finding> {
        match self.requirement.evaluate(bindings, budget) {
            Ok(holds) if holds.is_true() => None,
            Ok(_) => Some(Finding::Violation { index, reason: self.reason, message: self.explain(bindings, budget) }),
            Err(message) => Some(Finding::Error { index, message }),
        }
    }

    fn explain(&self, bindings: &Bindings<'_>, budget: &mut Budget) -> String {
        let computed = self.computed_message.as_ref().and_then(|it| it.evaluate(bindings, budget).ok());
        let fits = |text: &&str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
        computed.as_ref().map(|value| value.str().trim()).filter(fits).unwrap_or(&self.message).into()
    }
}
