//! `x-kubernetes-validations`: rules in CEL.

use std::collections::HashMap;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::OnceLock;

use super::blame;
use super::node::Node;
use super::ratchet::{OldItems, is_unchanged};
use crate::cel::{Bindings, Budget, CompileError, Environment, EvalError, Program, Type};
use crate::{Cursor, Fault, FaultReason, Path, Report, Str, Value};

/// The longest message that a `messageExpression` may yield.
const MAX_MESSAGE_BYTES: usize = 5 * 1024;

/// The rules of one place.
pub(super) struct Rules {
    of_self: Type,
    /// What a fault shows in place of the value.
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
}

impl Rule {
    fn compile(&self, source: &str, of_self: &Type, result: Type) -> Result<Program, CompileError> {
        let of_old = if self.optional_old_self { Type::optional(of_self.clone()) } else { of_self.clone() };
        let environment = Environment::new().with_list_extensions().with("self", of_self.clone());
        environment.with("oldSelf", of_old).compile_as(source, &[result])
    }

    fn name(&self) -> &str {
        if self.message.is_empty() { &self.source } else { &self.message }
    }
}

pub(super) fn check(root: &Node, value: Cursor<'_>, old: Option<&Value>) {
    let mut run = Run { report: value.report(), budget: Budget::new(Budget::REQUEST), compared: HashMap::new() };
    let place = Place { node: root, value: &value, old, anchor: None };
    let _ = run.place(place, value.path());
}

#[derive(Clone, Copy)]
struct Place<'a> {
    node: &'a Node,
    value: &'a Value,
    old: Option<&'a Value>,
    /// The nearest place above that has an earlier value: its node, its value and that one.
    anchor: Option<(&'a Node, &'a Value, &'a Value)>,
}

impl<'a> Place<'a> {
    fn nearest_change(&self) -> Option<(&'a Node, &'a Value, &'a Value)> {
        self.old.map(|old| (self.node, self.value, old)).or(self.anchor)
    }

    fn below(&self, node: &'a Node, value: &'a Value, old: Option<&'a Value>) -> Self {
        Self { node, value, old, anchor: self.nearest_change() }
    }
}

/// Breaks off once the budget is spent.
struct Run<'a> {
    report: &'a Report,
    budget: Budget,
    /// Whether the value at an address is unchanged. Every item of a list may ask that about the list.
    compared: HashMap<*const Value, bool>,
}

impl Run<'_> {
    fn place(&mut self, place: Place<'_>, path: &Path<'_>) -> ControlFlow<()> {
        let Place { node, value, old, .. } = place;
        if !node.holds.rules || value.is_null() {
            return Continue(());
        }
        if let Some(rules) = &node.rules {
            rules.rules.iter().try_for_each(|rule| self.rule(rules, rule, place, path))?;
        }
        for (name, field) in value.entries().iter() {
            let old = old.and_then(|old| old.get(name));
            match (node.property(name), &node.additional) {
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

    fn rule(&mut self, rules: &Rules, rule: &Rule, place: Place<'_>, path: &Path<'_>) -> ControlFlow<()> {
        let report = self.report;
        let fail =
            |why: String| report.add(|| Fault::new(FaultReason::Invalid, blame(path), why).showing(&rules.shown));
        let test = match rule.test.get_or_init(|| rule.compile(&rule.source, &rules.of_self, Type::Bool)) {
            Ok(test) => test,
            Err(error) => {
                fail(format!("rule compile error: {error}"));
                return Continue(());
            }
        };
        let (is_transition, mut bindings) = (test.uses("oldSelf"), Bindings::new().with("self", place.value));
        match place.old.filter(|old| old.is_set()) {
            Some(old) => bindings = bindings.with("oldSelf", old),
            None if is_transition && !rule.optional_old_self => return Continue(()),
            None => {}
        }
        let verdict = test.evaluate(&bindings, &mut self.budget);
        let message =
            match verdict.and_then(|it| (!it.is_true()).then(|| self.message(rules, rule, &bindings)).transpose()) {
                Ok(None) => return Continue(()),
                Ok(Some(message)) => message,
                Err(error) if error.is_about_cost() => {
                    fail(format!("{error}: no further validation rules will be run after the rule: {}", rule.name()));
                    return Break(());
                }
                Err(error) => {
                    fail(format!("{error} evaluating rule: {}", rule.name()));
                    return Continue(());
                }
            };
        let fault = || {
            let field = blame_below(place.node, path, &rule.field_path);
            match rule.reason {
                FaultReason::Invalid => Fault::new(rule.reason, field, &message).showing(&rules.shown),
                FaultReason::Duplicate => Fault::new(rule.reason, field, "").showing(&rules.shown),
                _ => Fault::new(rule.reason, field, &message),
            }
        };
        let is_spared = |(node, new, old): (&Node, &Value, &Value)| {
            *self.compared.entry(new).or_insert_with(|| is_unchanged(node, new, old))
        };
        if !is_transition && place.nearest_change().is_some_and(is_spared) {
            report.warn(fault());
        } else {
            report.add(fault);
        }
        Continue(())
    }

    /// What a broken rule says. A `messageExpression` that yields nothing usable gives way to the `message`.
    fn message(&mut self, rules: &Rules, rule: &Rule, bindings: &Bindings<'_>) -> Result<String, EvalError> {
        let compile = || rule.compile(&rule.message_expression, &rules.of_self, Type::String);
        if !rule.message_expression.is_empty()
            && let Ok(wording) = rule.wording.get_or_init(compile)
        {
            let is_usable = |text: &str| (1..=MAX_MESSAGE_BYTES).contains(&text.len()) && !text.contains(['\n', '\r']);
            match wording.evaluate(bindings, &mut self.budget) {
                Ok(text) if is_usable(text.str().trim()) => return Ok(text.str().trim().into()),
                Err(error) if error.is_about_cost() => return Err(error),
                _ => {}
            }
        }
        Ok(if rule.message.is_empty() { format!("failed rule: {}", rule.source) } else { rule.message.to_string() })
    }
}

/// The path that a `fieldPath` such as `.ports['a.b']` names, from the place of its rule.
fn blame_below(node: &Node, path: &Path<'_>, field_path: &str) -> String {
    let (mut name, mut letters) = (String::new(), field_path.chars());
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
        _ => return blame(path),
    };
    match (node.property(&name), &node.additional) {
        (Some(node), _) => blame_below(node, &path.field(&name), rest),
        (None, Some(node)) => blame_below(node, &path.key(&name), rest),
        (None, None) => blame(path),
    }
}
