//! A mutating policy's expressions, and the patches that they yield.

use roadstead_api::catalog::Form;
use roadstead_kinds::admissionregistration::{Compiler, Purpose};
use roadstead_model::cel::{Budget, Program};
use roadstead_model::{Str, Value, ownership, patch};

use crate::dynamic::expression::{Expression, all_hold, variables};
use crate::dynamic::patched;
use crate::dynamic::review::AdmissionReview;

pub(super) struct Mutations {
    conditions: Vec<Expression>,
    variables: Vec<(Str, Program)>,
    pub patches: Vec<Patch>,
    pub is_reinvocable: bool,
}

/// One entry of `mutations`.
pub(super) enum Patch {
    Apply(Expression),
    Json(Expression),
}

/// The variables of one invocation, besides the objects.
pub(super) struct Inputs<'a> {
    pub attributes: &'a Value,
    pub params: &'a Value,
    pub namespace: &'a Value,
}

/// Why a mutation was not applied.
pub(super) enum Unapplied {
    /// The failure policy decides.
    Failed(String),
    /// A JSON patch has made something that is no object of the kind. That fails the write under any failure policy.
    Undecodable(String),
}

impl Mutations {
    pub fn compile(spec: &Value) -> Self {
        let mut compiler = Compiler::for_policy(spec).for_stored();
        let variables = variables(spec, &mut compiler);
        let patch = |mutation: &Value| {
            if mutation["patchType"] == "JSONPatch" {
                Patch::Json(Expression::new(mutation.at("jsonPatch.expression"), Purpose::JsonPatch, &compiler))
            } else {
                let source = mutation.at("applyConfiguration.expression");
                Patch::Apply(Expression::new(source, Purpose::ApplyConfiguration, &compiler))
            }
        };
        Self {
            conditions: Expression::conditions(spec, &compiler),
            variables,
            patches: spec["mutations"].items().iter().map(patch).collect(),
            is_reinvocable: spec["reinvocationPolicy"] == "IfNeeded",
        }
    }

    pub fn conditions_hold(&self, review: &AdmissionReview<'_>, inputs: &Inputs<'_>) -> Result<bool, String> {
        all_hold(&self.conditions, &review.bindings(inputs.attributes).with("params", inputs.params))
    }

    /// The review's object with one mutation applied, and with its defaults.
    pub fn apply(&self, patch: &Patch, review: &AdmissionReview<'_>, inputs: &Inputs<'_>) -> Result<Value, Unapplied> {
        let (Patch::Apply(expression) | Patch::Json(expression)) = patch;
        let mut result = self.evaluate(expression, review, inputs).map_err(Unapplied::Failed)?;
        let (form, mut object) = (review.target.form(), Value::clone(&review.object));
        // To Kubernetes, which passes both through JSON, `1.0` is `1`.
        result.round_whole_floats();
        object.round_whole_floats();

        match patch {
            Patch::Apply(_) => apply_configuration(form, object, result).map_err(Unapplied::Failed),
            Patch::Json(_) => match patch::json(&mut object, without_empty_sources(result)) {
                Ok(()) => decode(form, object).map_err(Unapplied::Undecodable),
                // A `test` is how a patch says when it applies.
                Err(why) if patch::is_failed_test(&why) => Ok(Value::clone(&review.object)),
                Err(why) => Err(Unapplied::Failed(format!("JSON Patch: {why}"))),
            },
        }
    }

    /// Each mutation has a budget of its own, and computes its variables afresh from the object as it is by then.
    fn evaluate(
        &self,
        expression: &Expression,
        review: &AdmissionReview<'_>,
        inputs: &Inputs<'_>,
    ) -> Result<Value, String> {
        let bindings = review.bindings(inputs.attributes).with("params", inputs.params);
        let bindings = bindings.with("namespaceObject", inputs.namespace).with_composites(&self.variables);
        expression.evaluate(&bindings, &mut Budget::new(Budget::REQUEST))?
    }
}

fn apply_configuration(form: &Form, mut object: Value, mut applied: Value) -> Result<Value, String> {
    form.stamp(&mut applied);
    ownership::overlay(&form.shape, &mut object, applied).map_err(|why| format!("error applying patch: {why}"))?;
    patched::complete(form, &mut object)?;
    Ok(object)
}

/// A `JSONPatch` that sets no `from` has an empty one.
fn without_empty_sources(mut operations: Value) -> Value {
    for operation in operations.make_array().iter_mut().filter(|operation| operation["from"] == "") {
        operation.take("from");
    }
    operations
}

/// A custom object loses the fields that its schema lacks, whereas any other is refused for them.
fn decode(form: &Form, mut object: Value) -> Result<Value, String> {
    let unknown = patched::complete(form, &mut object)?;
    if unknown.is_empty() || form.is_custom() {
        return Ok(object);
    }
    let fields = Vec::from_iter(unknown.iter().map(|path| format!("unknown field {path:?}")));
    Err(format!("strict decoding error: {}", fields.join(", ")))
}
