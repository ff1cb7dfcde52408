//! The values that the CEL expressions of overrides give one cluster.

use roadstead_kinds::roadstead::propagation::overrides::{self, EXPRESSION};
use roadstead_model::cel::{Bindings, Budget, EvalError, Program};
use roadstead_model::{Value, value};
use roadstead_store::{Record, stored};

/// What the expressions of one source may cost on all its clusters together. That bounds its copies' memory too.
const SOURCE_BUDGET: u64 = Budget::REQUEST;

/// One expression of an override, compiled.
pub(crate) struct Expression {
    /// Where it is within its override, for messages.
    place: String,
    program: Result<Program, String>,
    reads_beyond_name: bool,
}

impl Expression {
    /// The expressions of an override, in the order in which their values are used.
    pub fn all_in(strategic: &Value, patch: &[Value]) -> Vec<Self> {
        let merged = overrides::placeholders(strategic).into_iter().map(|placeholder| {
            let source = &placeholder[EXPRESSION];
            Self::new(format!("strategicMergePatch ({EXPRESSION} {source})"), source.str())
        });
        let computed = patch.iter().enumerate().filter_map(|(step, operation)| {
            Some(Self::new(format!("patch[{step}].expression"), operation["expression"].as_str()?))
        });
        merged.chain(computed).collect()
    }

    pub fn reads_object(&self) -> bool {
        self.program.as_ref().is_ok_and(|program| program.uses("object"))
    }

    fn new(place: String, source: &str) -> Self {
        Self {
            place,
            program: overrides::compile(source).map_err(|error| error.to_string()),
            reads_beyond_name: overrides::reads_beyond_name(source),
        }
    }
}

/// The variable `cluster`, as far as a policy's author may read it.
pub(super) fn cluster_variable(cluster: &Record, is_readable: bool) -> Value {
    let mut metadata = value!({"name": &cluster.key().name});
    if let Some(object) = stored::cached(cluster).ok().filter(|_| is_readable) {
        for field in ["labels", "annotations"] {
            metadata.set(field, object["metadata"][field].entries().clone());
        }
    }
    value!({"metadata": metadata})
}

/// Runs the expressions for the copies of one source.
pub(super) struct Evaluator {
    budget: Budget,
}

impl Evaluator {
    pub fn new() -> Self {
        Self { budget: Budget::new(SOURCE_BUDGET) }
    }

    /// The value of an expression of the override at a position.
    pub fn evaluate(
        &mut self,
        at: usize,
        expression: &Expression,
        cluster: &Value,
        object: &Value,
    ) -> Result<Value, String> {
        let blame = |why: &str| format!("spec.overrides[{at}].{} has no value: {why}", expression.place);
        let program = expression.program.as_ref().map_err(|why| blame(why))?;
        // Labels that merely seemed absent would give the copy a fallback value in silence.
        if expression.reads_beyond_name && !cluster.has("metadata.labels") {
            return Err(blame("the policy's author needs get on the Cluster to read its labels and annotations"));
        }
        let bindings = Bindings::new().with("cluster", cluster).with("object", object);
        program.evaluate(&bindings, &mut self.budget).map_err(|error| match error {
            EvalError::BudgetExhausted => {
                blame(&format!("the expressions of one source may cost {SOURCE_BUDGET} on all clusters together"))
            }
            // The message could quote a value, and more users read a policy than its Secrets.
            EvalError::Failed(_) | EvalError::UnfitPatch(_) if object["kind"] == "Secret" && program.uses("object") => {
                blame("it fails on this Secret")
            }
            error => blame(&error.to_string()),
        })
    }
}

/// Puts the next values in the places of a strategic merge patch's expressions.
pub(super) fn fill<'a>(patch: &mut Value, values: &mut impl Iterator<Item = &'a Value>) {
    if patch.get(EXPRESSION).is_some() {
        *patch = values.next().cloned().unwrap_or_default();
        return;
    }
    match patch {
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, values)),
        Value::Object(fields) => fields.iter_mut().for_each(|(_, field)| fill(field, values)),
        _ => {}
    }
}
