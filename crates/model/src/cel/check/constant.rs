//! Calls with constant arguments. Kubernetes prepares them when it compiles, so their faults refuse the expression, and
//! some of them cost nothing in a run.

use ::cel::common::ast::{CallExpr, Expr, LiteralValue, operators};

use super::TypeChecker;
use crate::Value;
use crate::cel::error::EvalResult;
use crate::cel::eval::Val;
use crate::cel::node::{Call, ExprNode};
use crate::cel::{Bindings, Budget, Pattern, Program, Type, eval};

const CONVERSIONS: [&str; 10] =
    ["bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"];
/// The second argument of these is a regular expression.
const SEARCHES: [&str; 3] = ["matches", "find", "findAll"];

impl TypeChecker<'_> {
    pub(super) fn precompute(&mut self, written: &CallExpr, mut call: Call) -> ExprNode {
        let name = call.name();
        match &mut call.arguments[..] {
            [_, pattern, ..] if SEARCHES.contains(&name) => self.search(written, name, pattern),
            [value] if CONVERSIONS.contains(&name) && value.is_constant() => return self.convert(written, call),
            [_, ExprNode::Constant(Value::Array(items))] if name == operators::IN && items.is_empty() => {
                return ExprNode::Constant(false.into());
            }
            [_, list] if name == operators::IN => call.is_free = is_list_of_primitives(list),
            _ => {}
        }
        ExprNode::Call(call)
    }

    fn search(&mut self, written: &CallExpr, name: &str, pattern: &mut ExprNode) {
        let mut is_sound = true;
        if let ExprNode::Constant(Value::String(source)) = pattern {
            match Pattern::new(source) {
                Ok(compiled) => *pattern = ExprNode::Pattern(Box::new(compiled)),
                Err(cause) => {
                    is_sound = false;
                    self.bad_constant.get_or_insert(cause.to_string());
                }
            }
        }
        // Kubernetes looks at what comes first in the brackets, though in `matches(text, pattern)` that is the text.
        if let ("matches", Expr::Literal(LiteralValue::String(first))) = (name, &written.args[0].expr) {
            if written.target.is_none() {
                is_sound = Pattern::new(first.inner()).is_ok();
            }
            if !is_sound {
                self.refuse_literal(&written.args[0], "invalid matches argument");
            }
        }
    }

    fn convert(&mut self, written: &CallExpr, call: Call) -> ExprNode {
        let name = call.name();
        let (node, outcome) = try_out(ExprNode::Call(Call { is_free: true, ..call }), |_| Ok(()));
        match (outcome, &written.args[0]) {
            (Ok(()), _) => {}
            (Err(_), argument) if matches!((name, &argument.expr), ("duration" | "timestamp", Expr::Literal(_))) => {
                self.refuse_literal(argument, format_args!("invalid {name} argument"));
            }
            (Err(cause), _) => _ = self.bad_constant.get_or_insert(cause.to_string()),
        }
        node
    }

    pub(super) fn precompute_key(&mut self, key: ExprNode) -> ExprNode {
        if !key.is_constant() {
            return key;
        }
        let (key, outcome) = try_out(key, |key| key.check_as_key());
        if let Err(cause) = outcome {
            self.bad_constant.get_or_insert(cause.to_string());
        }
        key
    }
}

/// Evaluates a constant, lets `check` see its value, and hands the constant back.
fn try_out(root: ExprNode, check: fn(&Val<'_>) -> EvalResult<()>) -> (ExprNode, EvalResult<()>) {
    let trial = Program { root, variables: Box::new([]), result: Type::Dyn, cost: 0, innermost_loop: None };
    let outcome = Budget::new(Budget::CALL).metered(|meter| check(&eval::run(&trial, &Bindings::new(), meter)?));
    (trial.root, outcome)
}

/// Whether a list holds only primitives. Kubernetes turns a constant one into a set, in which a search is free.
fn is_list_of_primitives(list: &ExprNode) -> bool {
    match list {
        ExprNode::Constant(Value::Array(items)) => items.iter().all(is_primitive_value),
        ExprNode::List { items, is_constant: true } => items.iter().all(|(item, _)| is_primitive(item)),
        _ => false,
    }
}

fn is_primitive(constant: &ExprNode) -> bool {
    match constant {
        ExprNode::Constant(value) => is_primitive_value(value),
        ExprNode::Uint(_) => true,
        ExprNode::Call(call) if call.name() == "dyn" => is_primitive(&call.arguments[0]),
        ExprNode::Call(call) => ["bool", "double", "int", "string", "uint"].contains(&call.name()),
        _ => false,
    }
}

fn is_primitive_value(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_) | Value::String(_))
}
