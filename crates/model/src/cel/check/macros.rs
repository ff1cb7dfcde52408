//! Macros: the calls that declare local variables.

use ::cel::IdedExpr;
use ::cel::common::ast::{CallExpr, ComprehensionExpr, Expr, operators};

use super::{Checked, Checker, Mistake, Verdict, checked, mismatch, refuse};
use crate::cel::Type;
use crate::cel::library::cost;
use crate::cel::node::{Binding, Fold, Loop, Node};

/// A loop as it is written.
struct Written<'a> {
    fold: Fold,
    range: &'a IdedExpr,
    names: Vec<&'a str>,
    filter: Option<&'a IdedExpr>,
    body: &'a IdedExpr,
}

fn name_of(expr: &IdedExpr) -> Result<&str, Mistake> {
    if let Expr::Ident(name) = &expr.expr { Ok(name) } else { refuse(expr, "argument must be a simple name") }
}

fn as_call(expr: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    if let Expr::Call(call) = &expr.expr { Some((&call.func_name, &call.args)) } else { None }
}

/// The parser expands the standard macros into folds; the shape of the step tells which macro it was.
fn recognize(comprehension: &ComprehensionExpr) -> Option<Written<'_>> {
    let (filter, step) = match as_call(&comprehension.loop_step)? {
        (operators::CONDITIONAL, [filter, step, _]) => (Some(filter), as_call(step)?),
        step => (None, step),
    };
    let (fold, filter, body) = match step {
        (operators::LOGICAL_AND, [_, body]) => (Fold::All, None, body),
        (operators::LOGICAL_OR, [_, body]) => (Fold::Exists, None, body),
        (_, [_, IdedExpr { expr: Expr::List(list), .. }]) => (Fold::List, filter, list.elements.first()?),
        _ => (Fold::ExistsOne, None, filter?),
    };
    Some(Written { fold, range: &comprehension.iter_range, names: vec![&comprehension.iter_var], filter, body })
}

impl<'a> Checker<'a> {
    pub(super) fn comprehension(&mut self, expr: &IdedExpr, comprehension: &'a ComprehensionExpr) -> Verdict {
        recognize(comprehension).map_or_else(|| refuse(expr, "unsupported macro"), |written| self.repeat(&written))
    }

    /// Checks the call if it is of a macro that the parser does not know.
    pub(super) fn call_macro(&mut self, call: &'a CallExpr) -> Option<Verdict> {
        let target = call.target.as_deref()?;
        let (fold, names) = match (call.func_name.as_str(), &call.args[..]) {
            ("all", [_, _, _]) => (Fold::All, 2),
            ("exists", [_, _, _]) => (Fold::Exists, 2),
            ("existsOne" | "exists_one", [_, _, _]) => (Fold::ExistsOne, 2),
            ("transformList", [_, _, _] | [_, _, _, _]) => (Fold::List, 2),
            ("transformMap", [_, _, _] | [_, _, _, _]) => (Fold::Map, 2),
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => (Fold::MapEntries, 2),
            ("sortBy", [_, _]) if self.environment.list_extensions => (Fold::SortBy, 1),
            ("optMap", [name, body]) => return Some(self.bind(Binding::OptMap, name, target, body)),
            ("optFlatMap", [name, body]) => return Some(self.bind(Binding::OptFlatMap, name, target, body)),
            ("bind", [name, value, body])
                if self.environment.bind && name_of(target).is_ok_and(|name| name == "cel") =>
            {
                return Some(self.bind(Binding::Plain, name, value, body));
            }
            _ => return None,
        };
        let (names, rest) = call.args.split_at(names);
        let (body, filter) = rest.split_last()?;
        Some(names.iter().map(name_of).collect::<Result<Vec<_>, _>>().and_then(|names| match names[..] {
            [first, second] if first == second => {
                refuse(&call.args[1], format_args!("duplicate variable name: {first}"))
            }
            _ => self.repeat(&Written { fold, range: target, names, filter: filter.first(), body }),
        }))
    }

    fn bind(&mut self, binding: Binding, name: &'a IdedExpr, source: &'a IdedExpr, body: &'a IdedExpr) -> Verdict {
        let optional = Type::optional(Type::Open);
        let value = self.check(source)?;
        let local = match value.of.bare() {
            _ if binding == Binding::Plain || value.of.is_dynamic() => value.of.clone(),
            Type::Optional(inner) => (**inner).clone(),
            other => return mismatch(source, &optional, other),
        };
        self.locals.push((name_of(name)?, local));
        let body = self.expect(body, if binding == Binding::OptFlatMap { &optional } else { &Type::Open })?;
        self.locals.pop();
        let of = if binding == Binding::OptMap { Type::optional(body.of) } else { body.of };
        checked(Node::Bind(binding, Box::new([value.node, body.node])), of, [value.cost, body.cost, cost::LIST])
    }

    fn repeat(&mut self, written: &Written<'a>) -> Verdict {
        let range = self.check(written.range)?;
        let outer = self.locals.len();
        let entry = self.declare(written, &range.of)?;
        let filter = written.filter.map(|filter| self.expect(filter, &Type::Bool)).transpose()?;
        let expected = match written.fold {
            Fold::All | Fold::Exists | Fold::ExistsOne => Type::Bool,
            Fold::MapEntries => Type::map(Type::Open, Type::Open),
            Fold::List | Fold::Map | Fold::SortBy => Type::Open,
        };
        let body = self.expect(written.body, &expected)?;
        self.locals.truncate(outer);
        assemble(written, entry, *range, filter.map(|filter| *filter), *body)
    }

    /// Declares the loop's locals, and returns the types of the range's keys and values.
    fn declare(&mut self, written: &Written<'a>, range: &Type) -> Result<(Type, Type), Mistake> {
        let (key, value) = match range.bare() {
            Type::List(item) => (Type::Int, (**item).clone()),
            Type::Map(entry) if written.fold != Fold::SortBy => (**entry).clone(),
            _ if range.is_dynamic() => (Type::Dyn, Type::Dyn),
            _ => {
                return refuse(
                    written.range,
                    format_args!("expression of type '{range}' cannot be range of a comprehension"),
                );
            }
        };
        // Kubernetes estimates a local of unknown size, such as a part of a split string, to be as large as `self`.
        let root = self.environment.variables.first().and_then(|(_, root)| root.max_size());
        let sized = |local: &Type| match root {
            Some(size) if local.max_size().is_none() => local.clone().at_most(size),
            _ => local.clone(),
        };
        let skipped = usize::from(written.names.len() == 1 && !matches!(range.bare(), Type::Map(_)));
        self.locals.extend(written.names.iter().copied().zip([&key, &value].into_iter().skip(skipped).map(sized)));
        Ok((key, value))
    }
}

fn assemble(
    written: &Written<'_>,
    (key, value): (Type, Type),
    range: Checked,
    filter: Option<Checked>,
    body: Checked,
) -> Verdict {
    let rounds = range.size();
    // What the bookkeeping of the expanded macro costs in Kubernetes: in each round, and once.
    let (of, each_round, once) = match written.fold {
        Fold::All => (Type::Bool, 3, 1),
        Fold::Exists => (Type::Bool, 4, 1),
        Fold::ExistsOne => (Type::Bool, 2, 2),
        Fold::List => (Type::list(body.of.bare().clone()).at_most(rounds), cost::LIST + 2, cost::LIST + 1),
        Fold::SortBy => (Type::list(value).at_most(rounds), cost::LIST + 2, 2 * cost::LIST + 3),
        Fold::Map => (Type::map(key, body.of).at_most(rounds), 3, cost::MAP + 1),
        Fold::MapEntries => (body.of.at_most(rounds), 2, cost::MAP + 1),
    };
    let round = body.cost.saturating_add(filter.as_ref().map_or(0, |filter| filter.cost)).saturating_add(each_round);
    let (fold, pairs, filter) = (written.fold, written.names.len() == 2, filter.map(|filter| filter.node));
    let node = Node::Loop(Box::new(Loop { fold, pairs, range: range.node, filter, body: body.node }));
    checked(node, of, [range.cost, rounds.saturating_mul(round), once])
}
