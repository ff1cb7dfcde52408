//! `matchConditions`: which requests a webhook is asked about.

use std::collections::HashSet;

use roadstead_model::cel::Type;
use roadstead_model::{Cursor, Value, go};

use crate::expression::{Expression, Variable};

#[derive(Default)]
pub(in crate::authz) struct MatchConditions(Vec<Expression>);

impl MatchConditions {
    /// Compiles a list of conditions, and reports those that it cannot.
    pub fn compile(conditions: Cursor<'_>) -> Self {
        let request = Variable::new("request", request_type());
        let (mut sources, mut expressions) = (HashSet::new(), Vec::new());
        for condition in conditions.each() {
            let source = condition.field("expression");
            if let Some(expression) = request.compile(source, &[Type::Bool]) {
                source.unique(&mut sources);
                expressions.push(expression);
            }
        }
        Self(expressions)
    }

    /// Whether all hold for a review's `spec`. One that is false makes up for the errors of the others.
    pub(super) fn hold_for(&self, spec: &Value) -> Result<bool, String> {
        let mut errors = Vec::new();
        for condition in &self.0 {
            match condition.evaluate(spec) {
                Ok(outcome) if outcome.is_true() => {}
                Ok(_) => return Ok(false),
                Err(why) => errors.push(format!("cel evaluation error: {why}")),
            }
        }
        if errors.is_empty() { Ok(true) } else { Err(go::aggregate(&errors)) }
    }
}

fn request_type() -> Type {
    let object = |name, texts: &'static str, others: Vec<(&'static str, Type)>| {
        Type::object(name, texts.split(' ').map(|field| (field, Type::String)).chain(others))
    };
    let texts = Type::list(Type::String);
    let requirement = object("kubernetes.SelectorRequirement", "key operator", vec![("values", texts.clone())]);
    let selector = |name| object(name, "rawSelector", vec![("requirements", Type::list(requirement.clone()))]);

    let selectors = vec![
        ("fieldSelector", selector("kubernetes.FieldSelectorAttributes")),
        ("labelSelector", selector("kubernetes.LabelSelectorAttributes")),
    ];
    let resource = "namespace verb group version resource subresource name";
    let parts = vec![
        ("resourceAttributes", object("kubernetes.ResourceAttributes", resource, selectors)),
        ("nonResourceAttributes", object("kubernetes.NonResourceAttributes", "path verb", Vec::new())),
        ("groups", texts.clone()),
        ("extra", Type::map(Type::String, texts)),
    ];
    object("kubernetes.SubjectAccessReviewSpec", "user uid", parts)
}
