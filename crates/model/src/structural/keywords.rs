//! The keywords of OpenAPI. Operators' tests match on these messages, so they keep Kubernetes' phrases.

use std::cmp::Ordering;
use std::fmt::Display;

use super::node::{Limits, Node, Range};
use super::ratchet::{OldItems, is_unchanged};
use super::{NO_FIELD, blame};
use crate::FaultReason::{Invalid, NotSupported, Required, TooLong, TooMany, TypeInvalid};
use crate::validation::MAX_FAULTS;
use crate::{Cursor, Fault, FaultReason, Path, Value};

/// How much work one object may take: about a step for each value and keyword, and for each 16 bytes of text that is read.
const MAX_STEPS: usize = 20_000_000;
/// What it costs to word a fault, which an alternative may then discard.
const FAULT_STEPS: usize = 100;
const EFFORT_PER_STEP: usize = 4;

pub(super) fn validate(root: &Node, value: Cursor<'_>, old: Option<&Value>) {
    let mut check = Check::default();
    check.value(root, &value, old, value.path());
    if check.steps > MAX_STEPS {
        check.faults = vec![Fault::new(Invalid, NO_FIELD, "the object takes too long to check against its schema")];
    }
    check.faults.into_iter().for_each(|fault| value.report().add(|| fault));
}

#[derive(Default)]
struct Check {
    faults: Vec<Fault>,
    steps: usize,
    /// How many of the steps have been announced as effort.
    announced: usize,
    /// How many checks have passed, by which the nearest of several alternatives is chosen.
    passed: usize,
}

impl Check {
    fn value(&mut self, node: &Node, value: &Value, old: Option<&Value>, path: &Path<'_>) {
        self.steps += 1;
        crate::effort::spend(EFFORT_PER_STEP * (self.steps - self.announced));
        self.announced = self.steps;
        if self.steps > MAX_STEPS || self.faults.len() >= MAX_FAULTS {
            return;
        }
        let before = self.faults.len();
        self.kind(node, value, path);
        self.parts(node, value, old, path);
        if let Some(limits) = &node.limits {
            self.limits(limits, value, path);
        }
        if self.faults.len() > before && old.is_some_and(|old| is_unchanged(node, value, old)) {
            self.faults.truncate(before);
        }
        self.passed += usize::from(self.faults.len() == before);
    }

    fn add(&mut self, fault: Fault) {
        self.steps += FAULT_STEPS + fault.detail.len() / 16;
        self.faults.push(fault);
    }

    fn refuse(&mut self, reason: FaultReason, path: &Path<'_>, shown: &Value, rule: impl Display) {
        self.steps += shown.str().len() / 16;
        self.add(Fault::new(reason, blame(path), format_args!("{path} in body {rule}")).showing(shown));
    }

    fn kind(&mut self, node: &Node, value: &Value, path: &Path<'_>) {
        let (found, takes) = (value.type_name(), |name| node.types.contains(&name));
        let fits = match value {
            Value::Null => node.nullable,
            Value::Int(_) => takes("integer") || takes("number"),
            Value::Float(number) if number.fract() == 0.0 && number.abs() < 2f64.powi(53) => {
                takes("integer") || takes("number")
            }
            _ => takes(found),
        };
        if !fits && !node.types.is_empty() {
            let rule = format!("must be of type {}: {found:?}", node.types.join(","));
            self.refuse(TypeInvalid, path, &found.into(), rule);
        }
    }

    fn parts(&mut self, node: &Node, value: &Value, old: Option<&Value>, path: &Path<'_>) {
        self.steps += value.entries().len();
        for (name, field) in value.entries().iter() {
            if let Some(member) = node.member(name) {
                self.value(member, field, old.and_then(|old| old.get(name)), &path.field(name));
            }
        }
        if let Some(item) = &node.items {
            let olds = OldItems::new(node, old);
            for (index, value) in value.items().iter().enumerate() {
                self.value(item, value, olds.of(value), &path.index(index));
            }
        }
    }

    fn limits(&mut self, limits: &Limits, value: &Value, path: &Path<'_>) {
        self.steps += limits.choices.len() + limits.required.len();
        if !limits.choices.is_empty() && !limits.choices.iter().any(|it| crate::patch::same(it, value)) {
            let quote =
                |choice: &Value| format!("{:?}", choice.as_str().map_or_else(|| choice.to_string(), Into::into));
            let choices = limits.choices.iter().map(quote).collect::<Vec<_>>().join(", ");
            self.add(Fault::new(NotSupported, blame(path), format_args!("supported values: {choices}")).showing(value));
        }
        match value {
            Value::Null => return,
            Value::String(text) => self.text(limits, text, value, path),
            Value::Int(_) | Value::Float(_) => self.number(limits, value, path),
            Value::Array(items) => self.count(&limits.items, items.len(), "items", path),
            Value::Object(fields) => {
                self.count(&limits.properties, fields.len(), "properties", path);
                for name in limits.required.iter().filter(|name| !fields.contains_key(name)).take(MAX_FAULTS) {
                    self.add(Fault::new(Required, path.field(name), ""));
                }
            }
            Value::Bool(_) => {}
        }
        self.combinations(limits, value, path);
    }

    fn text(&mut self, limits: &Limits, text: &str, value: &Value, path: &Path<'_>) {
        self.steps += text.len() / 16;
        let (Range { least, most }, length) = (&limits.length, text.chars().count());
        if length > *most {
            let unit = if *most == 1 { "byte" } else { "bytes" };
            self.add(Fault::new(TooLong, blame(path), format_args!("may not be more than {most} {unit}")));
        } else if length < *least {
            self.refuse(Invalid, path, value, format_args!("should be at least {least} chars long"));
        } else if let Some(pattern) = limits.pattern.as_ref().filter(|pattern| !pattern.is_match(text)) {
            self.refuse(Invalid, path, value, format_args!("should match '{}'", pattern.source));
        }
        if let Some(format) = limits.format.filter(|format| !format.accepts(text)) {
            self.refuse(TypeInvalid, path, value, format_args!("must be of type {}", format.rule()));
        }
    }

    fn number(&mut self, limits: &Limits, value: &Value, path: &Path<'_>) {
        if let Some(factor) = limits.multiple_of.as_ref().filter(|factor| !is_multiple(value, factor)) {
            self.refuse(Invalid, path, value, format_args!("should be a multiple of {factor}"));
        }
        for (bound, side, word) in
            [(&limits.minimum, Ordering::Greater, "greater"), (&limits.maximum, Ordering::Less, "less")]
        {
            let Some(bound) = bound else { continue };
            let order = match (value, &bound.at) {
                (Value::Int(value), Value::Int(bound)) => Some(value.cmp(bound)),
                _ => value.as_float().partial_cmp(&bound.at.as_float()),
            };
            if order != Some(side) && (bound.exclusive || order != Some(Ordering::Equal)) {
                let or_equal = if bound.exclusive { "" } else { " or equal to" };
                self.refuse(Invalid, path, value, format_args!("should be {word} than{or_equal} {}", bound.at));
            }
        }
    }

    fn count(&mut self, Range { least, most }: &Range, count: usize, noun: &str, path: &Path<'_>) {
        if count < *least {
            self.refuse(Invalid, path, &count.into(), format_args!("should have at least {least} {noun}"));
        }
        if count > *most {
            let rule = format!("must have at most {most} {}", if *most == 1 { "item" } else { "items" });
            self.add(Fault::new(TooMany, blame(path), rule).showing(&count.into()));
        }
    }

    fn combinations(&mut self, limits: &Limits, value: &Value, path: &Path<'_>) {
        let unmet = |rule: &str| Fault::new(Invalid, NO_FIELD, format_args!("\"{path}\" {rule}")).showing(&"".into());
        let before = self.faults.len();
        limits.all_of.iter().for_each(|node| self.value(node, value, None, path));
        if self.faults.len() > before {
            self.add(unmet("must validate all the schemas (allOf)"));
        }
        if let (0, nearest) = self.alternatives(&limits.any_of, value, path)
            && !limits.any_of.is_empty()
        {
            self.add(unmet("must validate at least one schema (anyOf)"));
            self.faults.extend(nearest);
        }
        const ONE_OF: &str = "must validate one and only one schema (oneOf)";
        match self.alternatives(&limits.one_of, value, path) {
            (0, nearest) if !limits.one_of.is_empty() => {
                self.add(unmet(&format!("{ONE_OF}. Found none valid")));
                self.faults.extend(nearest);
            }
            (met @ 2.., _) => self.add(unmet(&format!("{ONE_OF}. Found {met} valid alternatives"))),
            _ => {}
        }
        if self.alternatives(limits.not.as_slice(), value, path).0 > 0 {
            self.add(unmet("must not validate the schema (not)"));
        }
    }

    /// How many of the alternatives hold, and the faults of the one that came nearest among the others.
    fn alternatives(&mut self, nodes: &[Node], value: &Value, path: &Path<'_>) -> (usize, Vec<Fault>) {
        let (mut met, mut nearest) = (0, None::<Self>);
        for node in nodes {
            let mut trial = Self { steps: self.steps, announced: self.announced, ..Self::default() };
            trial.value(node, value, None, path);
            (self.steps, self.announced) = (trial.steps, trial.announced);
            if trial.faults.is_empty() {
                met += 1;
            } else if nearest.as_ref().is_none_or(|nearest| trial.passed > nearest.passed) {
                nearest = Some(trial);
            }
        }
        (met, nearest.map(|nearest| nearest.faults).unwrap_or_default())
    }
}

fn is_multiple(value: &Value, factor: &Value) -> bool {
    if let (Value::Int(value), Value::Int(factor)) = (value, factor) {
        return *factor > 0 && value % factor == 0;
    }
    let times = value.as_float().zip(factor.as_float().filter(|factor| *factor > 0.0)).map(|(a, b)| a / b);
    // 0.3 is a multiple of 0.1, though not in binary.
    times.is_some_and(|times| (times - times.round()).abs() <= 1e-9 * times.abs())
}
