//! The keywords of OpenAPI. Operators' tests quote these messages, so they keep Kubernetes' words and order.

use std::cmp::Ordering;
use std::fmt::Display;

use super::node::{LazyPattern, Range, SchemaNode, ValueLimits};
use super::ratchet::{OldItems, is_unchanged};
use super::{blame, is_checked_format, numbers};
use crate::FaultReason::{Invalid, NotSupported, Required, TooLong, TooMany, TypeInvalid};
use crate::validation::{MAX_FAULTS, Quoted};
use crate::{Cursor, Fault, FaultReason, Features, Path, Release, Value, cel, go};

/// How much work one object may take: about a step for each value and keyword, and for each 16 bytes of text that is read.
const MAX_STEPS: usize = 20_000_000;
/// What it costs to word a fault, which an alternative may then discard.
const FAULT_STEPS: usize = 100;
const EFFORT_PER_STEP: usize = 4;

/// Validates a value against the keywords. The paths inside messages start at `value`, so those of a status lack their
/// `status.`.
pub(super) fn validate(root: &SchemaNode, value: Cursor<'_>, old: Option<&Value>) {
    let mut check = KeywordCheck { features: value.features(), ..KeywordCheck::default() };
    check.value(root, &value, old, &Path::Root);
    if check.steps > MAX_STEPS {
        check.faults = vec![Fault::new(Invalid, "", "the object takes too long to check against its schema")];
    }
    for fault in check.faults {
        let field = match fault.field.strip_prefix('.').unwrap_or(&fault.field) {
            "" => blame(value.path()),
            below => value.path().field(below).to_string(),
        };
        value.report().add(|| Fault { field, ..fault });
    }
}

#[derive(Default)]
struct KeywordCheck {
    features: Features,
    faults: Vec<Fault>,
    steps: usize,
    /// How many of the steps have been announced as effort.
    announced: usize,
    /// How much has been looked at. Of several alternatives that fail, the first with the highest score is reported.
    score: usize,
}

impl KeywordCheck {
    fn value(&mut self, node: &SchemaNode, value: &Value, old: Option<&Value>, path: &Path<'_>) {
        self.steps += 1;
        crate::effort::spend(EFFORT_PER_STEP * (self.steps - self.announced));
        self.announced = self.steps;
        if self.steps > MAX_STEPS || self.faults.len() >= MAX_FAULTS {
            return;
        }
        let before = self.faults.len();
        let limits = node.limits.as_deref();
        self.kind(node, value, path);
        if let Some(limits) = limits.filter(|_| value.is_set()) {
            self.combinations(limits, value, path);
        }
        match (value, limits) {
            (Value::String(_), Some(limits)) => self.text(limits, value, path),
            (Value::Int(_) | Value::Float(_), _) => self.number(node, value, path),
            (Value::Array(_), _) => self.list(node, value, old, path),
            _ => {}
        }
        if let Some(limits) = limits {
            self.choice(&limits.choices, value, path);
        }
        if value.as_object().is_some() {
            self.object(node, value, old, path);
        }
        self.score += match value {
            Value::Null => 0,
            Value::Bool(_) => 4,
            Value::String(_) | Value::Object(_) => 5,
            Value::Int(_) | Value::Float(_) | Value::Array(_) => 6,
        };

        if self.faults.len() > before && old.is_some_and(|old| is_unchanged(node, value, old)) {
            self.faults.truncate(before);
        }
    }

    fn add(&mut self, fault: Fault) {
        self.steps += FAULT_STEPS + fault.detail.len() / 16;
        self.faults.push(fault);
    }

    fn refuse(&mut self, reason: FaultReason, path: &Path<'_>, shown: &Value, rule: impl Display) {
        self.add(Fault::new(reason, path, format_args!("{path} in body {rule}")).showing(shown));
    }

    fn refuse_type(&mut self, path: &Path<'_>, wanted: &str, found: &str) {
        self.steps += found.len() / 16;
        self.refuse(TypeInvalid, path, &found.into(), format_args!("must be of type {wanted}: {}", Quoted(found)));
    }

    fn kind(&mut self, node: &SchemaNode, value: &Value, path: &Path<'_>) {
        let format = node.limits.as_ref().map_or("", |limits| limits.format_in(self.features.release()));
        if node.kind.is_empty() && (format.is_empty() || value.is_null()) {
            self.score += usize::from(value.is_null());
            return;
        }
        let is_text_or_list = matches!(value, Value::String(_) | Value::Array(_));
        let fits = match value {
            Value::Null => node.nullable,
            Value::Int(_) => node.takes("integer") || node.takes("number"),
            Value::Float(number) => node.takes("number") || (node.takes("integer") && numbers::is_whole(*number)),
            // Where there is a format, Kubernetes lets any text or list pass for anything but a number.
            _ if is_text_or_list && !format.is_empty() && !node.takes("integer") && !node.takes("number") => true,
            _ => node.takes(value.type_name()),
        };
        self.score += usize::from(value.is_set()) + usize::from(fits);

        match value {
            _ if fits => {}
            _ if format.is_empty() || value.is_null() || is_text_or_list => {
                self.refuse_type(path, &node.kind, value.type_name());
            }
            Value::Int(_) | Value::Float(_) => self.refuse_type(path, format, go::type_name(value)),
            _ => self.refuse_type(path, format, ""),
        }
    }

    fn choice(&mut self, choices: &[Value], value: &Value, path: &Path<'_>) {
        self.steps += choices.len();
        if choices.is_empty() || choices.iter().any(|choice| numbers::is_choice(value, choice)) {
            return;
        }
        let quote = |choice: &Value| Quoted(&choice.as_str().map_or_else(|| go::json(choice), Into::into)).to_string();
        let choices = choices.iter().map(quote).collect::<Vec<_>>().join(", ");
        self.add(Fault::new(NotSupported, path, format_args!("supported values: {choices}")).showing(value));
    }

    fn text(&mut self, limits: &ValueLimits, value: &Value, path: &Path<'_>) {
        let text = value.str();
        self.steps += text.len() / 16;
        let (Range { least, most }, length) = (&limits.length, text.chars().count());
        if length > *most {
            let unit = if *most == 1 { "byte" } else { "bytes" };
            self.add(Fault::new(TooLong, path, format_args!("may not be more than {most} {unit}")));
        } else if length < *least {
            self.refuse(Invalid, path, value, format_args!("should be at least {least} chars long"));
        } else if let Some(pattern) = &limits.pattern {
            self.pattern(pattern, value, path);
        }
        if let Some(accepts) = limits.format.filter(|_| !limits.format_in(self.features.release()).is_empty()) {
            self.score += 1;
            let is_outdated_url = || limits.format_name == "uri" && !cel::is_url_in(text, self.features.release());
            if !accepts(text) || is_outdated_url() {
                self.refuse_type(path, &limits.format_name, text);
            }
        }
    }

    fn pattern(&mut self, pattern: &LazyPattern, value: &Value, path: &Path<'_>) {
        let mut toll = |steps| {
            self.steps = self.steps.saturating_add(steps).min(self.steps.max(MAX_STEPS + 1));
            if self.steps > MAX_STEPS { Err(()) } else { Ok(()) }
        };
        let remark = match pattern.get() {
            Ok(valid) if valid.is_match(value.str(), &mut toll) == Ok(true) => return,
            Ok(_) => String::new(),
            Err(error) => format!(", but pattern is invalid: {error}"),
        };
        self.refuse(Invalid, path, value, format_args!("should match '{}{remark}'", pattern.source));
    }

    /// From 1.36 on, requires a value or a keyword's number to be in the range of the place's type and format.
    fn range(&mut self, node: &SchemaNode, what: &str, number: &Value, path: &Path<'_>) -> bool {
        if !self.features.since(Release::V1_36) {
            return true;
        }
        let (kind, release) = (node.kind.as_str(), self.features.release());
        let format = node.limits.as_ref().map_or("", |limits| limits.format_in(release));
        if numbers::is_in_range(number, kind, format) {
            return true;
        }
        let format = if is_checked_format(format, kind, release) {
            &format!("with format {format}")
        } else {
            "(default format)"
        };
        let rule = format_args!("{what} value must be of type {kind} {format} in {path}");
        self.add(Fault::new(Invalid, "", rule).showing(&"".into()));
        false
    }

    /// A keyword's number as it applies to a value. One that is out of range is a fault, and then applies as a float.
    fn operand(&mut self, node: &SchemaNode, what: &str, keyword: f64, value: &Value, path: &Path<'_>) -> Value {
        let float = Value::Float(keyword);
        if self.range(node, what, &float, path) { numbers::for_value(keyword, value) } else { float }
    }

    fn number(&mut self, node: &SchemaNode, value: &Value, path: &Path<'_>) {
        self.range(node, "Checked", value, path);
        let Some(limits) = &node.limits else { return };
        if let Some(factor) = limits.multiple_of.map(|factor| self.operand(node, "MultipleOf", factor, value, path)) {
            if factor.as_float() <= Some(0.0) {
                let rule = format!("factor MultipleOf declared for {path} must be positive: {}", go::plain(&factor));
                self.add(Fault::new(Invalid, path, rule).showing(&factor));
            } else if !numbers::is_multiple(value, &factor) {
                let shown = numbers::like(value, &factor);
                self.refuse(Invalid, path, &shown, format_args!("should be a multiple of {}", go::plain(&factor)));
            }
        }
        for (bound, what, side, word) in [
            (&limits.minimum, "Minimum boundary", Ordering::Greater, "greater"),
            (&limits.maximum, "Maximum boundary", Ordering::Less, "less"),
        ] {
            let Some(bound) = bound else { continue };
            let at = self.operand(node, what, bound.at, value, path);
            let order = numbers::compare(value, &at);
            if order != Some(side) && (bound.exclusive || order != Some(Ordering::Equal)) {
                let or_equal = if bound.exclusive { "" } else { " or equal to" };
                let shown = numbers::like(value, &at);
                self.refuse(Invalid, path, &shown, format_args!("should be {word} than{or_equal} {}", go::plain(&at)));
            }
        }
    }

    fn list(&mut self, node: &SchemaNode, list: &Value, old: Option<&Value>, path: &Path<'_>) {
        if let Some(item) = &node.items {
            let olds = OldItems::new(node, old);
            for (index, value) in list.items().iter().enumerate() {
                self.value(item, value, olds.of(value), &path.index(index));
            }
        }
        if let Some(limits) = &node.limits {
            self.count(&limits.items, list.items().len(), "items", path);
        }
    }

    fn object(&mut self, node: &SchemaNode, object: &Value, old: Option<&Value>, path: &Path<'_>) {
        let fields = object.entries();
        self.steps += fields.len();
        if let Some(limits) = &node.limits {
            self.count(&limits.properties, fields.len(), "properties", path);
        }
        // Kubernetes writes a dot before a map's key even at the top.
        let nameless = Path::Root.field("");
        let map = if matches!(path, Path::Root) { &nameless } else { path };
        for (name, field) in fields.iter() {
            let old = old.and_then(|old| old.get(name));
            match (node.property(name), &node.additional, node.allows_any_other) {
                (Some(property), ..) => self.value(property, field, old, &path.field(name)),
                (None, Some(values), None) => self.value(values, field, old, &map.field(name)),
                (None, _, Some(false)) if self.faults.len() < MAX_FAULTS => {
                    let rule = format_args!("{path}.{name} in body is a forbidden property");
                    self.add(Fault::new(Invalid, path, rule).showing(&name.into()));
                }
                _ => {}
            }
        }
        let required = node.limits.as_ref().map_or(&[][..], |limits| &limits.required);
        self.steps += required.len();
        for name in required.iter().filter(|name| !fields.contains_key(name)).take(MAX_FAULTS) {
            self.add(Fault::new(Required, path.field(name), ""));
        }
    }

    fn count(&mut self, Range { least, most }: &Range, count: usize, noun: &str, path: &Path<'_>) {
        if count < *least {
            self.refuse(Invalid, path, &count.into(), format_args!("should have at least {least} {noun}"));
        }
        if count > *most {
            let rule = format!("must have at most {most} {}", if *most == 1 { "item" } else { "items" });
            self.add(Fault::new(TooMany, path, rule).showing(&count.into()));
        }
    }
}

/// `anyOf`, `oneOf`, `allOf` and `not`. Their own faults name no field.
impl KeywordCheck {
    fn combinations(&mut self, limits: &ValueLimits, value: &Value, path: &Path<'_>) {
        let unmet = |rule: &str| {
            Fault::new(Invalid, "", format_args!("{} {rule}", Quoted(&path.to_string()))).showing(&"".into())
        };
        if let (met, Some(chosen)) = self.alternatives(&limits.any_of, value, path) {
            if met == 0 {
                self.add(unmet("must validate at least one schema (anyOf)"));
            }
            self.adopt(chosen);
        }
        if let (met, Some(chosen)) = self.alternatives(&limits.one_of, value, path) {
            const ONE_OF: &str = "must validate one and only one schema (oneOf)";
            match met {
                0 => self.add(unmet(&format!("{ONE_OF}. Found none valid"))),
                1 => {}
                _ => self.add(unmet(&format!("{ONE_OF}. Found {met} valid alternatives"))),
            }
            if met <= 1 {
                self.adopt(chosen);
            }
        }
        let mut met = 0;
        for node in &limits.all_of {
            let before = self.faults.len();
            self.value(node, value, None, path);
            met += usize::from(self.faults.len() == before);
        }
        if met < limits.all_of.len() {
            let remark = if met == 0 { ". None validated" } else { "" };
            self.add(unmet(&format!("must validate all the schemas (allOf){remark}")));
        }
        if self.alternatives(limits.not.as_slice(), value, path).0 > 0 {
            self.add(unmet("must not validate the schema (not)"));
        }
    }

    /// How many of the alternatives hold, and the first that does, or else the one that came nearest.
    fn alternatives(&mut self, nodes: &[SchemaNode], value: &Value, path: &Path<'_>) -> (usize, Option<Self>) {
        let mut met = 0;
        let mut chosen = None::<Self>;
        for node in nodes {
            let mut trial =
                Self { features: self.features, steps: self.steps, announced: self.announced, ..Self::default() };
            trial.value(node, value, None, path);
            (self.steps, self.announced) = (trial.steps, trial.announced);

            let holds = trial.faults.is_empty();
            if met == 0 && (holds || chosen.as_ref().is_none_or(|nearest| trial.score > nearest.score)) {
                chosen = Some(trial);
            }
            met += usize::from(holds);
        }
        (met, chosen)
    }

    fn adopt(&mut self, trial: Self) {
        self.faults.extend(trial.faults);
        self.score += trial.score;
    }
}
