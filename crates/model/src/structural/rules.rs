//! `x-kubernetes-validations`: rules in CEL.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::OnceLock;

use super::blame;
use super::node::SchemaNode;
use super::ratchet::{OldItems, is_unchanged};
use crate::cel::{Bindings, Budget, CompileError, Environment, EvalError, Program, Type};
use crate::{Cursor, Fault, FaultReason, Features, Path, Release, Report, Str, Value};

/// The longest message that a `messageExpression` may yield.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;
const TOO_COSTLY: &str = "no further validation rules will be run due to call cost exceeds limit";

/// The rules of one place.
pub(super) struct Rules {
    of_self: Type,
    /// The place's `type`, which most faults show in place of the value.
    shown: Value,
    rules: Box<[Rule]>,
}

struct Rule {
    source: Str,
    message: Str,
    message_expression: Str,
    reason: FaultReason,
    field_path: Str,
    optional_old_self: bool,
    test: OnceLock<Result<Program, CompileError>>,
    wording: OnceLock<Result<Program, CompileError>>,
}

impl Rules {
    pub fn new(schema: &Value, of_self: Type) -> Self {
        let rules = schema["x-kubernetes-validations"].items().iter().map(|rule| Rule {
            source: rule["rule"].str().trim().into(),
            message: rule["message"].str().trim().into(),
            message_expression: rule["messageExpression"].str().into(),
            reason: [FaultReason::Forbidden, FaultReason::Required, FaultReason::Duplicate]
                .into_iter()
                .find(|reason| rule["reason"] == reason.as_str())
                .unwrap_or(FaultReason::Invalid),
            field_path: rule["fieldPath"].str().into(),
            optional_old_self: rule["optionalOldSelf"].is_true(),
            test: OnceLock::new(),
            wording: OnceLock::new(),
        });
        Self { of_self, shown: schema["type"].str().into(), rules: rules.collect() }
    }

    /// Whether a rule mentions `oldSelf`. Only then does Kubernetes give the messages that variable.
    fn has_transition(&self) -> bool {
        self.rules.iter().any(|rule| rule.test(&self.of_self).as_ref().is_ok_and(|test| test.uses("oldSelf")))
    }
}

impl Rule {
    fn compile(&self, source: &str, of_self: &Type, result: Type) -> Result<Program, CompileError> {
        let of_old = if self.optional_old_self { Type::optional(of_self.clone()) } else { of_self.clone() };
        let environment = Environment::new().for_stored().with("self", of_self.clone());
        environment.with("oldSelf", of_old).compile_as(source, &[result])
    }

    fn test(&self, of_self: &Type) -> &Result<Program, CompileError> {
        self.test.get_or_init(|| self.compile(&self.source, of_self, Type::Bool))
    }

    /// What a fault says if the rule yields neither true nor false.
    fn describe(&self, error: &EvalError) -> String {
        let name = self.name();
        match error {
            EvalError::BudgetExhausted => error.to_string(),
            EvalError::CostLimit => format!("'{error}': {TOO_COSTLY} for rule: {name}"),
            _ if error.is_about_overloads() => {
                let why = "call arguments did not match a supported operator, function or macro signature";
                format!("'{error}': {why} for rule: {name}")
            }
            _ => format!("{error} evaluating rule: {name}"),
        }
    }

    fn name(&self) -> &str {
        if self.message.is_empty() { &self.source } else { &self.message }
    }
}

pub(super) fn check(root: &SchemaNode, value: Cursor<'_>, old: Option<&Value>) {
    let features = value.features();
    let budget = Budget::new(Budget::REQUEST);
    let mut run = RuleRun { report: value.report(), features, budget, compared: HashMap::new() };
    let place = RuleInput { node: root, value: &value, old, anchor: None, may_spare: true };
    let _ = run.place(place, value.path());
}

#[derive(Clone, Copy)]
struct RuleInput<'a> {
    node: &'a SchemaNode,
    value: &'a Value,
    old: Option<&'a Value>,
    /// The nearest place above that has an earlier value: its node, its value and that one.
    anchor: Option<(&'a SchemaNode, &'a Value, &'a Value)>,
    /// Whether a broken rule is only a warning if nothing has changed.
    may_spare: bool,
}

impl<'a> RuleInput<'a> {
    fn nearest_change(&self) -> Option<(&'a SchemaNode, &'a Value, &'a Value)> {
        self.old.map(|old| (self.node, self.value, old)).or(self.anchor)
    }

    fn below(&self, node: &'a SchemaNode, value: &'a Value, old: Option<&'a Value>) -> Self {
        Self { node, value, old, anchor: self.nearest_change(), may_spare: true }
    }
}

/// One evaluation of an object's rules, which stops once the budget is spent.
struct RuleRun<'a> {
    report: &'a Report,
    features: Features,
    budget: Budget,
    /// Whether the value at an address is unchanged. Every item of a list may ask that about the list.
    compared: HashMap<*const Value, bool>,
}

impl RuleRun<'_> {
    fn place(&mut self, place: RuleInput<'_>, path: &Path<'_>) -> ControlFlow<()> {
        let RuleInput { node, value, old, .. } = place;
        if !node.holds.rules || value.is_null() {
            return Continue(());
        }
        if let Some(rules) = &node.rules {
            rules.rules.iter().try_for_each(|rule| self.rule(rules, rule, place, path))?;
        }
        for (name, field) in value.entries().iter() {
            let old = old.and_then(|old| old.get(name));
            match (node.property(name), &node.additional) {
                // The stored object has been given the type of the request, so it does not tell what has changed.
                (Some(node), _) if matches!((path, name), (Path::Root, "apiVersion" | "kind")) => {
                    self.place(RuleInput { may_spare: false, ..place.below(node, field, old) }, &path.field(name))?;
                }
                (Some(node), _) => self.place(place.below(node, field, old), &path.field(name))?,
                (None, Some(node)) => self.place(place.below(node, field, old), &path.key(name))?,
                (None, None) => {}
            }
        }
        if let Some(item) = node.items.as_ref().filter(|item| item.holds.rules) {
            let olds = OldItems::new(node, old);
            for (index, value) in value.items().iter().enumerate() {
                self.place(place.below(item, value, olds.of(value)), &path.index(index))?;
            }
        }
        Continue(())
    }

    fn rule(&mut self, rules: &Rules, rule: &Rule, place: RuleInput<'_>, path: &Path<'_>) -> ControlFlow<()> {
        let report = self.report;
        let fail =
            |why: String| report.add(|| Fault::new(FaultReason::Invalid, blame(path), why).showing(&rules.shown));
        let test = match rule.test(&rules.of_self) {
            Ok(test) => test,
            Err(error) => {
                fail(format!("rule compile error: {error}"));
                return Continue(());
            }
        };
        let is_transition = test.uses("oldSelf");
        let mut bindings = Bindings::new().under(self.features).with("self", place.value);
        match place.old.filter(|old| old.is_set()) {
            Some(old) => bindings = bindings.with("oldSelf", old),
            None if is_transition && !rule.optional_old_self => return Continue(()),
            None => {}
        }
        match test.evaluate(&bindings, &mut self.budget) {
            Ok(holds) if holds.is_true() => return Continue(()),
            Ok(_) => {}
            Err(error) => {
                fail(rule.describe(&error));
                return if error.is_about_cost() { Break(()) } else { Continue(()) };
            }
        }

        let (reason, message, flow) = match self.message(rules, rule, place) {
            Ok(message) => (rule.reason, message, Continue(())),
            Err(why) => (FaultReason::Invalid, why, Break(())),
        };
        // From 1.35 on, a broken rule shows a scalar itself, and nothing of a list or an object.
        let shows_value = self.features.since(Release::V1_35) && flow.is_continue();
        let showing = |fault: Fault| match rules.shown.str() {
            _ if !shows_value => fault.showing(&rules.shown),
            "array" | "object" => fault,
            _ => fault.showing(place.value),
        };
        let fault = || {
            let field = blame_below(place.node, path, &rule.field_path);
            match reason {
                FaultReason::Invalid => showing(Fault::new(reason, field, &message)),
                FaultReason::Duplicate => showing(Fault::new(reason, field, "")),
                _ => Fault::new(reason, field, &message),
            }
        };
        let is_spared = |(node, new, old): (&SchemaNode, &Value, &Value)| {
            *self.compared.entry(new).or_insert_with(|| is_unchanged(node, new, old))
        };
        if !is_transition && place.may_spare && place.nearest_change().is_some_and(is_spared) {
            report.warn(fault());
        } else {
            report.add(fault);
        }
        flow
    }

    /// What a broken rule says, or that finding out cost too much. A `messageExpression` that yields nothing usable
    /// gives way to the `message`.
    fn message(&mut self, rules: &Rules, rule: &Rule, place: RuleInput<'_>) -> Result<String, String> {
        let compile = || rule.compile(&rule.message_expression, &rules.of_self, Type::String);
        if !rule.message_expression.is_empty()
            && let Ok(wording) = rule.wording.get_or_init(compile)
        {
            let mut bindings = Bindings::new().under(self.features).with("self", place.value).ignoring_optionals();
            if let Some(old) = place.old.filter(|old| old.is_set() && rules.has_transition()) {
                bindings = bindings.with("oldSelf", old);
            }
            let is_usable = |text: &str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains('\n');
            match wording.evaluate(&bindings, &mut self.budget) {
                Ok(text) if is_usable(text.str().trim()) => return Ok(text.str().trim().into()),
                Err(EvalError::CostLimit) => {
                    return Err(format!("{TOO_COSTLY} for messageExpression: {:?}", rule.message_expression));
                }
                Err(EvalError::BudgetExhausted) => {
                    let why = "running out of cost budget, no further validation rules will be run";
                    return Err(format!("messageExpression evaluation failed due to {why}"));
                }
                _ => {}
            }
        }
        Ok(if rule.message.is_empty() { format!("failed rule: {}", rule.source) } else { rule.message.to_string() })
    }
}

/// The path at which a rule with a `fieldPath` is reported. Kubernetes always puts a dot before the `fieldPath`, as in
/// `labels.[app]`.
fn blame_below(node: &SchemaNode, path: &Path<'_>, field_path: &str) -> String {
    match follow(node, &Path::Root, field_path).as_str() {
        "" => blame(path),
        below => path.field(below).to_string(),
    }
}

/// The path that a `fieldPath` such as `.ports['a.b']` names.
fn follow(node: &SchemaNode, path: &Path<'_>, field_path: &str) -> String {
    let mut name = String::new();
    let mut letters = field_path.chars();
    let rest = match letters.next() {
        Some('.') => {
            let end = letters.as_str().find(['.', '[']).unwrap_or(letters.as_str().len());
            name.push_str(&letters.as_str()[..end]);
            &letters.as_str()[end..]
        }
        Some('[') => {
            letters.next();
            while let Some(letter) = letters.next().filter(|letter| *letter != '\'') {
                name.extend(if letter == '\\' { letters.next() } else { Some(letter) });
            }
            letters.as_str().trim_start_matches(']')
        }
        _ => return path.to_string(),
    };
    match (node.property(&name), &node.additional) {
        (Some(node), _) => follow(node, &path.field(&name), rest),
        (None, Some(node)) => follow(node, &path.key(&name), rest),
        (None, None) => path.to_string(),
    }
}
