//! Operators and calls of functions.

use ::cel::IdedExpr;
use ::cel::common::ast::{CallExpr, Expr, LiteralValue, operators};

use super::{Checked, Checker, Mistake, Verdict, checked, refuse, undeclared, unwrapped};
use crate::Value;
use crate::cel::eval::Val;
use crate::cel::library::{self, Function};
use crate::cel::node::{Lookup, Node};
use crate::cel::types::DYN;
use crate::cel::{Budget, Pattern, Type};

/// A constant that one of these cannot convert is a mistake in the expression.
const CONVERSIONS: [&str; 6] = ["bool", "double", "duration", "int", "timestamp", "uint"];
/// The second argument of these is a regular expression.
const SEARCHES: [&str; 3] = ["matches", "find", "findAll"];

impl<'a> Checker<'a> {
    pub(super) fn call(&mut self, expr: &'a IdedExpr, call: &'a CallExpr) -> Verdict {
        if let Some(verdict) = self.special_form(expr, call) {
            return verdict;
        }
        let extended = self.environment.list_extensions;
        let qualified = self.qualified_function(call);
        let target = call.target.as_deref().filter(|_| qualified.is_none());
        let name = qualified.as_deref().unwrap_or(call.func_name.trim_start_matches('.'));
        let mut arguments = Vec::new();
        for argument in target.into_iter().chain(&call.args) {
            let part = match arguments.first() {
                Some(format) if name == "format" => self.formatted(format, argument),
                _ => self.check(argument),
            };
            arguments.push(*part?);
        }
        apply(expr, call, name, target.is_some(), extended, arguments)
    }

    /// Checks the values of a `format`, and the clauses too if both are literals.
    fn formatted(&mut self, format: &Checked, values: &'a IdedExpr) -> Verdict {
        let (was_formatting, mut types) = (std::mem::replace(&mut self.is_formatting, true), Vec::new());
        let part = match &values.expr {
            Expr::List(list) => self.list(list, &mut types),
            _ => self.check(values),
        }?;
        self.is_formatting = was_formatting;
        match (&format.node, &values.expr) {
            (Node::Constant(Value::String(format)), Expr::List(_)) => {
                library::check_format(format, &types).map_or_else(|cause| refuse(values, cause), |()| Ok(part))
            }
            _ => Ok(part),
        }
    }

    /// The name of a function such as `sets.contains`, which looks like a method.
    fn qualified_function(&self, call: &CallExpr) -> Option<String> {
        let name = self.global_name(call.target.as_deref()?, 1)? + "." + &call.func_name;
        library::is_declared(&name, self.environment.list_extensions).then_some(name)
    }

    fn special_form(&mut self, expr: &'a IdedExpr, call: &'a CallExpr) -> Option<Verdict> {
        Some(match (call.func_name.as_str(), &call.args[..]) {
            (operators::LOGICAL_AND, operands) => self.logic(false, operands),
            (operators::LOGICAL_OR, operands) => self.logic(true, operands),
            (operators::OPT_SELECT, [of, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }]) => {
                self.field(expr, of, name, Lookup::Optional)
            }
            _ => return self.call_macro(call),
        })
    }

    fn logic(&mut self, settling: bool, operands: &'a [IdedExpr]) -> Verdict {
        let (mut nodes, mut costs) = (Vec::new(), Vec::new());
        for operand in operands {
            let operand = self.expect(operand, &Type::Bool)?;
            costs.push(operand.cost);
            nodes.push(operand.node);
        }
        checked(Node::Logic(settling, nodes.into()), Type::Bool, costs)
    }
}

fn apply(
    expr: &IdedExpr,
    call: &CallExpr,
    name: &str,
    is_method: bool,
    extended: bool,
    mut arguments: Vec<Checked>,
) -> Verdict {
    let found = match (name, &arguments[..]) {
        (operators::CONDITIONAL, [condition, then, otherwise]) => {
            let cost = condition.cost.saturating_add(then.cost.max(otherwise.cost));
            match condition.of.unify(&Type::Bool).and(then.of.unify(&otherwise.of)) {
                Some(of) => return checked(Node::Conditional(nodes(arguments)), of, [cost]),
                None => None,
            }
        }
        (operators::INDEX, [of, key]) => index(Lookup::Required, &of.of, &key.of),
        (operators::OPT_INDEX, [of, key]) => index(Lookup::Optional, &of.of, &key.of),
        ("or", [first, second]) if is_method => fallback(&first.of, &second.of, false),
        ("orValue", [first, second]) if is_method => fallback(&first.of, &second.of, true),
        _ if !library::is_declared(name, extended) => return undeclared(expr, name),
        _ => resolve(name, is_method, extended, &arguments),
    };
    let Some((form, of, cost)) = found else { return no_overload(expr, name, is_method, &arguments) };
    let costs: Vec<u64> = arguments.iter().map(|argument| argument.cost).chain([cost]).collect();
    let node = match form {
        Form::Member(lookup) => Node::Member(lookup, nodes(arguments)),
        Form::Fallback { unwrap: false } => Node::Or(nodes(arguments)),
        Form::Fallback { unwrap: true } => Node::OrValue(nodes(arguments)),
        Form::Call(functions) => {
            if let Err(cause) = prepare_constants(name, &functions, &mut arguments) {
                let culprit = call.args.get(usize::from(!is_method && arguments.len() > 1)).unwrap_or(expr);
                return refuse(culprit, format_args!("invalid {name} argument: {cause}"));
            }
            Node::Call(functions.into(), arguments.into_iter().map(|argument| argument.node).collect())
        }
    };
    checked(node, of, costs)
}

enum Form {
    Member(Lookup),
    Fallback { unwrap: bool },
    Call(Vec<&'static Function>),
}

/// How a call is evaluated, the type of its result and its own cost.
type Resolution = Option<(Form, Type, u64)>;

fn nodes<const N: usize>(arguments: Vec<Checked>) -> Box<[Node; N]> {
    let nodes: Vec<Node> = arguments.into_iter().map(|argument| argument.node).collect();
    nodes.try_into().expect("the arguments were counted")
}

fn index(lookup: Lookup, of: &Type, key: &Type) -> Resolution {
    let (inner, is_optional) = unwrapped(of);
    let found = match inner {
        Type::List(item) => key.unify(&Type::Int).map(|_| (**item).clone())?,
        Type::Map(entry) => key.unify(&entry.0).map(|_| entry.1.clone())?,
        _ => inner.is_dynamic().then_some(Type::Dyn)?,
    };
    Some((
        Form::Member(lookup),
        if is_optional || lookup == Lookup::Optional { Type::optional(found) } else { found },
        1,
    ))
}

fn fallback(first: &Type, second: &Type, unwrap: bool) -> Resolution {
    let first = if first.is_dynamic() { &Type::optional(Type::Open) } else { first };
    let Type::Optional(inner) = first.bare() else { return None };
    Some((Form::Fallback { unwrap }, if unwrap { inner } else { first }.unify(second)?.bare().clone(), 1))
}

/// With arguments of type `dyn` several overloads may fit. The worst of them is estimated.
fn resolve(name: &str, is_method: bool, extended: bool, arguments: &[Checked]) -> Resolution {
    let (mut functions, mut result, mut cost, mut size) = (Vec::<&Function>::new(), None, 0, None);
    for overload in library::find(name, is_method, extended) {
        let Some(of) = overload.accept(arguments.iter().map(|argument| &argument.of)) else { continue };
        let sizes = std::array::from_fn(|place| arguments.get(place).map_or(0, Checked::size));
        let item = arguments.first().and_then(|first| first.of.element());
        let (price, bound) = overload.function.cost.estimate(sizes, item);
        (cost, size) = (price.max(cost), bound.max(size));
        result = Some(if result.is_none_or(|known| known == of) { of } else { Type::Dyn });
        if !functions.iter().any(|known| std::ptr::eq(*known, overload.function)) {
            functions.push(overload.function);
        }
    }
    let result = result?.bare().clone();
    Some((Form::Call(functions), size.map_or(result.clone(), |size| result.at_most(size)), cost))
}

/// Does now what need not wait for a run, so that mistakes in constants show at once.
fn prepare_constants(name: &str, functions: &[&Function], arguments: &mut [Checked]) -> Result<(), String> {
    match arguments {
        [_, Checked { node, .. }, ..] if SEARCHES.contains(&name) => {
            if let Node::Constant(Value::String(source)) = node {
                *node = Node::Pattern(Box::new(Pattern::new(source).map_err(|error| error.to_string())?));
            }
            Ok(())
        }
        [Checked { node: Node::Constant(value), .. }] if CONVERSIONS.contains(&name) && functions.len() == 1 => {
            let outcome =
                Budget::new(Budget::CALL).metered(|meter| functions[0].call(&[Val::view(value, &DYN)?], meter));
            outcome.map(drop).map_err(|error| error.to_string())
        }
        _ => Ok(()),
    }
}

fn no_overload<T>(expr: &IdedExpr, name: &str, is_method: bool, arguments: &[Checked]) -> Result<T, Mistake> {
    let mut types = arguments.iter().map(|argument| argument.of.to_string());
    let receiver = if is_method { types.next().unwrap_or_default() + "." } else { String::new() };
    let types = types.collect::<Vec<_>>().join(", ");
    refuse(expr, format_args!("found no matching overload for '{name}' applied to '{receiver}({types})'"))
}
