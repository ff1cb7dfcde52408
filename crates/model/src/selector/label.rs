use std::fmt;

use super::SelectorError;
use crate::validation::format::{LABEL_VALUE, QUALIFIED_NAME};
use crate::{Fault, FaultReason, Str, Value};

/// A label selector: all of its requirements must hold. The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    requirements: Vec<Requirement>,
    /// What a null `LabelSelector` means.
    nothing: bool,
}

/// A condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    key: Str,
    operator: Operator,
    values: Vec<Str>,
}

/// How a [`Requirement`] compares a label with its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `key=value`
    Equals,
    /// `key!=value`, which also holds without the label.
    NotEquals,
    /// `key in (a,b)`
    In,
    /// `key notin (a,b)`, which also holds without the label.
    NotIn,
    /// `key`
    Exists,
    /// `!key`
    DoesNotExist,
    /// `key>5`
    GreaterThan,
    /// `key<5`
    LessThan,
}

impl Requirement {
    /// Checks the key and the values, and that the operator takes that many.
    pub fn new(key: &str, operator: Operator, mut values: Vec<Str>) -> Result<Self, SelectorError> {
        let refuse = |path: &str, shown: Value, rule: &str| {
            Err(SelectorError(Fault::new(FaultReason::Invalid, path, rule).showing(&shown).to_string()))
        };
        if !QUALIFIED_NAME.accepts(key) {
            return refuse("<nil>", key.into(), &QUALIFIED_NAME.objections(key).join("; "));
        }
        if let Some((index, value)) = values.iter().enumerate().find(|(_, value)| !LABEL_VALUE.accepts(value)) {
            let rule = LABEL_VALUE.objections(value).join("; ");
            return refuse(&format!("values[{index}][{key}]"), value.as_str().into(), &rule);
        }
        match (operator, values.as_slice()) {
            (Operator::Equals | Operator::NotEquals, [_])
            | (Operator::In | Operator::NotIn, [_, ..])
            | (Operator::Exists | Operator::DoesNotExist, []) => {}
            (Operator::GreaterThan | Operator::LessThan, [bound]) if bound.parse::<i64>().is_ok() => {}
            (Operator::GreaterThan | Operator::LessThan, [bound]) => {
                let rule = "for 'Gt', 'Lt' operators, the value must be an integer";
                return refuse("values[0]", bound.as_str().into(), rule);
            }
            (_, values) => {
                let shown = values.iter().map(Str::as_str).collect();
                return refuse("values", shown, "has the wrong number of values for its operator");
            }
        }
        values.sort_unstable();
        values.dedup();
        Ok(Self { key: key.into(), operator, values })
    }

    /// From a `LabelSelectorRequirement` or `NodeSelectorRequirement`.
    pub fn from_expression(expression: &Value) -> Result<Self, SelectorError> {
        let operator = match expression["operator"].str() {
            "In" => Operator::In,
            "NotIn" => Operator::NotIn,
            "Exists" => Operator::Exists,
            "DoesNotExist" => Operator::DoesNotExist,
            "Gt" => Operator::GreaterThan,
            "Lt" => Operator::LessThan,
            other => return Err(SelectorError(format!("{other:?} is not a valid label selector operator"))),
        };
        Self::new(expression["key"].str(), operator, expression["values"].strs().map(Str::from).collect())
    }

    /// The label that this is about.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The comparison.
    pub fn operator(&self) -> Operator {
        self.operator
    }

    /// The values, sorted.
    pub fn values(&self) -> &[Str] {
        &self.values
    }

    /// Whether it holds for the label's value, or for its absence.
    pub fn accepts(&self, label: Option<&str>) -> bool {
        let listed =
            || label.is_some_and(|label| self.values.binary_search_by(|value| value.as_str().cmp(label)).is_ok());
        let order = || Some(label?.parse::<i64>().ok()?.cmp(&self.values[0].parse().ok()?));
        match self.operator {
            Operator::Equals | Operator::In => listed(),
            Operator::NotEquals | Operator::NotIn => !listed(),
            Operator::Exists => label.is_some(),
            Operator::DoesNotExist => label.is_none(),
            Operator::GreaterThan => order().is_some_and(|order| order.is_gt()),
            Operator::LessThan => order().is_some_and(|order| order.is_lt()),
        }
    }
}

impl Selector {
    /// The selector that no object matches.
    pub fn nothing() -> Self {
        Self { requirements: Vec::new(), nothing: true }
    }

    /// Reads the syntax of `?labelSelector=`.
    pub fn parse(text: &str) -> Result<Self, SelectorError> {
        super::label_syntax::parse(text).map(Self::from_iter)
    }

    /// From a map of labels, as Services have. An empty one selects everything.
    pub fn from_labels(labels: &Value) -> Self {
        let equals = |(key, value): (&str, &Value)| Requirement {
            key: key.into(),
            operator: Operator::Equals,
            values: vec![value.str().into()],
        };
        labels.entries().iter().map(equals).collect()
    }

    /// From a `LabelSelector`. Null selects nothing, and `{}` everything.
    pub fn from_label_selector(selector: &Value) -> Result<Self, SelectorError> {
        if selector.is_null() {
            return Ok(Self::nothing());
        }
        let equals = |(key, value): (&str, &Value)| Requirement::new(key, Operator::Equals, vec![value.str().into()]);
        let expression = |expression: &Value| match Requirement::from_expression(expression)? {
            Requirement { operator: Operator::GreaterThan | Operator::LessThan, .. } => {
                Err(SelectorError("Gt and Lt are only for selecting nodes".into()))
            }
            requirement => Ok(requirement),
        };
        let labels = selector["matchLabels"].entries().iter().map(equals);
        labels.chain(selector["matchExpressions"].items().iter().map(expression)).collect()
    }

    /// The requirements, by key.
    pub fn requirements(&self) -> &[Requirement] {
        &self.requirements
    }

    /// Whether every object matches.
    pub fn is_everything(&self) -> bool {
        !self.nothing && self.requirements.is_empty()
    }

    /// The labels that every match must have, which an index can look up.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.requirements.iter().filter_map(|requirement| match (requirement.operator, requirement.values()) {
            (Operator::Equals | Operator::In, [value]) => Some((requirement.key(), value.as_str())),
            _ => None,
        })
    }

    /// Whether a map of labels matches.
    pub fn matches(&self, labels: &Value) -> bool {
        self.matches_by(|key| labels[key].as_str())
    }

    /// Whether the labels that `label` looks up match.
    pub fn matches_by<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        !self.nothing && self.requirements.iter().all(|requirement| requirement.accepts(label(&requirement.key)))
    }
}

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        let mut requirements: Vec<_> = requirements.into_iter().collect();
        requirements.sort_by(|a, b| a.key.cmp(&b.key));
        Self { requirements, nothing: false }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        let values = self.values.join(",");
        match self.operator {
            Operator::Equals => write!(out, "{key}={values}"),
            Operator::NotEquals => write!(out, "{key}!={values}"),
            Operator::In => write!(out, "{key} in ({values})"),
            Operator::NotIn => write!(out, "{key} notin ({values})"),
            Operator::Exists => write!(out, "{key}"),
            Operator::DoesNotExist => write!(out, "!{key}"),
            Operator::GreaterThan => write!(out, "{key}>{values}"),
            Operator::LessThan => write!(out, "{key}<{values}"),
        }
    }
}

/// The syntax of `?labelSelector=`.
impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.requirements.iter().map(Requirement::to_string).collect::<Vec<_>>().join(","))
    }
}
