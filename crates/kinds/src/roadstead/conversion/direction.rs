//! Conversion in one direction: from one version to the hub, or back.

use roadstead_model::cel::{Bindings, Budget, EvalError, Program};
use roadstead_model::schema::Shape;
use roadstead_model::{Str, Value};

use super::field_path::FieldPath;
use super::fit::{self, Undeclared};
use super::merge::merge;

pub(super) struct Direction {
    /// The shape of the result.
    pub target: Shape,
    /// What becomes of fields that the target does not declare. On the way to the hub they are kept, so that they reach
    /// the other versions that have them.
    pub undeclared: Undeclared,
    /// Each source with its destination, the shallowest destination first.
    pub moves: Vec<(FieldPath, FieldPath)>,
    pub computed: Vec<Computed>,
    /// The source's fields that only spell those of the target another way.
    pub spellings: Vec<FieldPath>,
    /// The objects that the source has only to hold what is moved or computed there.
    pub source_scaffolds: Vec<FieldPath>,
    /// The objects that the target has only to hold what is moved or computed there.
    pub scaffolds: Vec<FieldPath>,
}

/// A rule of `toHub` or `fromHub`.
pub(super) struct Computed {
    pub place: FieldPath,
    pub when: Option<Program>,
    pub expression: Program,
    /// The fields of `self` that the expression reads.
    pub inputs: Vec<Vec<Str>>,
}

/// An object, and what the rules make of it.
pub(super) struct Converted<'a> {
    source: &'a Value,
    pub result: Value,
    /// The rules that gave no value, by position, and why.
    failures: Vec<(usize, String)>,
}

impl<'a> Converted<'a> {
    pub fn unchanged(source: &'a Value) -> Self {
        Self { source, result: source.clone(), failures: Vec::new() }
    }
}

/// A rule that fails on an object.
pub(super) struct RuleFailure<'a> {
    pub rule: &'a Computed,
    pub why: &'a str,
}

impl RuleFailure<'_> {
    pub fn describe(&self, version: &str) -> String {
        format!("cannot be converted to {} of {version}: {}", self.rule.place, self.why)
    }
}

impl Direction {
    /// A rule that fails is passed over, so that no object can break a list.
    pub fn convert<'a>(&self, source: &'a Value) -> Converted<'a> {
        let mut result = source.clone();
        self.relocate(&mut result);
        fit::fit(&self.target, &mut result, self.undeclared);
        let bindings = Bindings::new().with("self", source);
        let mut budget = Budget::new(Budget::REQUEST);
        let mut failures = Vec::new();
        for (position, rule) in self.computed.iter().enumerate() {
            match rule.evaluate(&self.target, &bindings, &mut budget) {
                Ok(Some(value)) => rule.set(&mut result, value),
                Ok(None) => {}
                Err(why) => failures.push((position, why)),
            }
        }
        Converted { source, result, failures }
    }

    fn relocate(&self, object: &mut Value) {
        // All sources are taken before anything is put, so that two fields can swap, and inner ones first.
        let mut order: Vec<_> = (0..self.moves.len()).collect();
        order.sort_by_key(|at| std::cmp::Reverse(self.moves[*at].0.0.len()));
        let mut taken = vec![Vec::new(); order.len()];
        for place in &self.spellings {
            place.take(object);
        }
        for at in order {
            let source = &self.moves[at].0;
            self.clear_scaffolds(object, |scaffold| scaffold.0.len() > source.0.len());
            taken[at] = source.take(object);
        }
        self.clear_scaffolds(object, |_| true);
        for ((_, destination), values) in self.moves.iter().zip(taken) {
            destination.take(object);
            values.into_iter().for_each(|value| destination.put(object, value));
        }
    }

    fn clear_scaffolds(&self, object: &mut Value, is_due: impl Fn(&FieldPath) -> bool) {
        for scaffold in self.source_scaffolds.iter().filter(|scaffold| is_due(scaffold)) {
            scaffold.take_if(object, |value| value.as_object().is_some_and(|fields| fields.is_empty()));
        }
    }

    /// `kept`, an object of the target, after the source has changed from `before` to `after`.
    pub fn follow(&self, before: &Converted<'_>, after: &Converted<'_>, kept: &Value) -> Value {
        let mut merged = merge(&self.target, &self.scaffolds, &before.result, &after.result, kept);
        // Different inputs can give the same result, as in rounding. What was kept is out of date all the same.
        for rule in self.computed.iter().filter(|rule| rule.is_affected(before.source, after.source)) {
            let value = rule.place.get(&after.result);
            if value.is_set() && !matches!(value, Value::Array(_) | Value::Object(_)) {
                rule.set(&mut merged, value.clone());
            }
        }
        merged
    }

    /// The rules that fail on `after`, except those that failed on the same input `before`.
    pub fn new_failures<'a>(
        &'a self,
        before: Option<&'a Converted<'_>>,
        after: &'a Converted<'_>,
    ) -> impl Iterator<Item = RuleFailure<'a>> {
        after.failures.iter().filter_map(move |(position, why)| {
            let rule = &self.computed[*position];
            let is_old = before.is_some_and(|before| {
                before.failures.iter().any(|(failed, _)| failed == position)
                    && !rule.is_affected(before.source, after.source)
            });
            (!is_old).then_some(RuleFailure { rule, why })
        })
    }
}

impl Computed {
    fn evaluate(&self, target: &Shape, bindings: &Bindings<'_>, budget: &mut Budget) -> Result<Option<Value>, String> {
        match self.when.as_ref().map(|when| when.evaluate(bindings, budget)) {
            None | Some(Ok(Value::Bool(true))) => {}
            Some(Ok(_)) => return Ok(None),
            // `has(self.spec.timeout)` fails on an object without a spec, which is never what its author means.
            Some(Err(EvalError::Failed(why))) if why.starts_with("no such key") => return Ok(None),
            Some(Err(error)) => return Err(error.to_string()),
        }
        let mut value = self.expression.evaluate(bindings, budget).map_err(|error| error.to_string())?;
        match self.place.shape(target) {
            Some(shape) if !fit::fit(shape, &mut value, Undeclared::Drop) => {
                Err(format!("the field cannot hold this {}", value.type_name()))
            }
            _ => Ok(Some(value)),
        }
    }

    fn set(&self, object: &mut Value, value: Value) {
        if value.is_null() {
            self.place.take(object);
        } else {
            self.place.put(object, (Vec::new(), value));
        }
    }

    fn is_affected(&self, before: &Value, after: &Value) -> bool {
        fn at<'a>(root: &'a Value, path: &[Str]) -> &'a Value {
            path.iter().fold(root, |value, name| &value[name.as_str()])
        }
        self.inputs.iter().any(|path| at(before, path) != at(after, path))
    }
}
