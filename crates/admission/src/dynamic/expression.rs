//! Running the CEL of webhooks and policies over a write.

use roadstead_kinds::admissionregistration::{Compiler, Purpose};
use roadstead_model::cel::{Access, Bindings, Budget, CompileError, EvalError, Program};
use roadstead_model::{Str, Value};

use super::review::AdmissionReview;

/// A stored expression. One that no longer compiles fails each time that it is run.
pub(super) struct Expression {
    pub source: String,
    program: Result<Program, CompileError>,
}

impl Expression {
    pub fn new(source: &Value, purpose: Purpose, compiler: &Compiler) -> Self {
        let source = source.str().trim();
        Self { source: source.into(), program: compiler.compile(source, purpose) }
    }

    /// The `matchConditions` of a webhook, or of a policy's spec.
    pub fn conditions(owner: &Value, compiler: &Compiler) -> Vec<Self> {
        let conditions = owner["matchConditions"].items().iter();
        conditions.map(|condition| Self::new(&condition["expression"], Purpose::MatchCondition, compiler)).collect()
    }

    /// Evaluates the expression. A spent budget fails all the expressions that share it, and any other error this one
    /// alone.
    pub fn evaluate(&self, bindings: &Bindings<'_>, budget: &mut Budget) -> Result<Result<Value, String>, OutOfBudget> {
        let program = match &self.program {
            Ok(program) => program,
            Err(error) => return Ok(Err(format!("compilation error: {error}"))),
        };
        match program.evaluate(bindings, budget) {
            Err(EvalError::BudgetExhausted) => Err(OutOfBudget),
            Err(error @ EvalError::UnfitPatch(_)) => Ok(Err(error.to_string())),
            outcome => Ok(outcome.map_err(|error| format!("expression '{}' resulted in error: {error}", self.source))),
        }
    }
}

/// Compiles the `variables` of a policy's spec, and declares them for its other expressions. One that does not compile
/// is absent, so that the expressions that need it fail.
pub(super) fn variables(spec: &Value, compiler: &mut Compiler) -> Vec<(Str, Program)> {
    let declare = |variable: &Value| {
        let name = variable["name"].str();
        Some((name.into(), compiler.declare_variable(name, variable["expression"].str()).ok()?))
    };
    spec["variables"].items().iter().filter_map(declare).collect()
}

pub(super) struct OutOfBudget;

impl From<OutOfBudget> for String {
    fn from(_: OutOfBudget) -> Self {
        EvalError::BudgetExhausted.to_string()
    }
}

/// Whether all match conditions hold. One that is false settles it, even if others fail, but not if they spend the
/// budget.
pub(super) fn all_hold(conditions: &[Expression], bindings: &Bindings<'_>) -> Result<bool, String> {
    let (mut budget, mut holds, mut failures) = (Budget::new(Budget::MATCH_CONDITIONS), true, Vec::new());
    for condition in conditions {
        match condition.evaluate(bindings, &mut budget)? {
            Ok(verdict) => holds &= verdict.is_true(),
            Err(why) if failures.contains(&why) => {}
            Err(why) => failures.push(why),
        }
    }
    match failures.len() {
        count if count == 0 || !holds => Ok(holds),
        1 => Err(failures.concat()),
        _ => Err(format!("[{}]", failures.join(", "))),
    }
}

impl AdmissionReview<'_> {
    /// The variables that every expression has. `attributes` are the review's own.
    pub fn bindings<'a>(&'a self, attributes: &'a Value) -> Bindings<'a> {
        let (request, target) = (self.request, self.request.target);
        let access = Access {
            group: target.resource.name.group.clone(),
            resource: target.resource.name.resource.clone(),
            subresource: target.subresource_name().into(),
            namespace: attributes["namespace"].str().into(),
            name: attributes["name"].str().into(),
            ..Access::default()
        };
        Bindings::new()
            .under(request.api.features())
            .with("object", &self.object)
            .with("oldObject", &self.old)
            .with("request", attributes)
            .with("namespaceObject", &Value::Null)
            .with_authorizer(request.api.authorizer(), &request.call.user, access)
    }
}
