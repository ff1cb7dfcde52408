//! Macros: the calls that declare local variables.

use ::cel::IdedExpr;
use ::cel::common::ast::{CallExpr, ComprehensionExpr, Expr, operators};

use super::extent::{Contents, Extent, Size};
use super::schema_path::SchemaStep;
use super::{Checked, Local, MAX_MISTAKES, TypeChecker, checked};
use crate::cel::Type;
use crate::cel::library::cost;
use crate::cel::library::list_extensions::SORT_BY_KEYS;
use crate::cel::node::{Binding, ExprNode, Fold, Loop};

/// A loop as it is written.
struct LoopSyntax<'a> {
    at: &'a IdedExpr,
    fold: Fold,
    range: &'a IdedExpr,
    names: Vec<&'a str>,
    filter: Option<&'a IdedExpr>,
    body: &'a IdedExpr,
}

fn name_of(expr: &IdedExpr) -> Option<&str> {
    if let Expr::Ident(name) = &expr.expr { Some(name) } else { None }
}

fn as_call(expr: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    if let Expr::Call(call) = &expr.expr { Some((&call.func_name, &call.args)) } else { None }
}

/// The parser expands the standard macros into folds; the shape of the step tells which macro it was.
fn recognize<'a>(at: &'a IdedExpr, comprehension: &'a ComprehensionExpr) -> Option<LoopSyntax<'a>> {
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
    Some(LoopSyntax { at, fold, range: &comprehension.iter_range, names: vec![&comprehension.iter_var], filter, body })
}

impl<'a> TypeChecker<'a> {
    pub(super) fn comprehension(&mut self, expr: &'a IdedExpr, comprehension: &'a ComprehensionExpr) -> Box<Checked> {
        match recognize(expr, comprehension) {
            Some(written) => self.repeat(&written),
            None => self.refuse(expr, "unsupported macro"),
        }
    }

    /// Checks the call if it is of a macro that the parser does not know.
    pub(super) fn call_macro(&mut self, at: &'a IdedExpr, call: &'a CallExpr) -> Option<Box<Checked>> {
        let target = call.target.as_deref()?;
        let (fold, declared) = match (call.func_name.as_str(), &call.args[..]) {
            ("all", [_, _, _]) => (Fold::All, 2),
            ("exists", [_, _, _]) => (Fold::Exists, 2),
            ("existsOne" | "exists_one", [_, _, _]) => (Fold::ExistsOne, 2),
            ("transformList", [_, _, _] | [_, _, _, _]) => (Fold::List, 2),
            ("transformMap", [_, _, _] | [_, _, _, _]) => (Fold::Map, 2),
            ("transformMapEntry", [_, _, _] | [_, _, _, _]) => (Fold::MapEntries, 2),
            ("sortBy", [name, key]) if self.environment.list_extensions => {
                return Some(self.sort_by(at, call, target, name, key));
            }
            ("optMap", [name, body]) => return Some(self.bind(at, Binding::OptMap, name, target, body)),
            ("optFlatMap", [name, body]) => return Some(self.bind(at, Binding::OptFlatMap, name, target, body)),
            ("bind", [name, value, body]) if self.environment.is_for_devices && name_of(target) == Some("cel") => {
                return Some(self.bind(at, Binding::Plain, name, value, body));
            }
            _ => return None,
        };
        let (declared, rest) = call.args.split_at(declared);
        let (body, filter) = rest.split_last()?;
        if let Some(other) = declared.iter().find(|name| name_of(name).is_none()) {
            return Some(self.refuse(other, "argument must be a simple name"));
        }
        let names: Vec<&str> = declared.iter().filter_map(name_of).collect();
        Some(match names[..] {
            [first, second] if first == second => {
                self.refuse(&declared[1], format_args!("duplicate variable name: {first}"))
            }
            _ => self.repeat(&LoopSyntax { at, fold, range: target, names, filter: filter.first(), body }),
        })
    }

    /// Checks `list.sortBy(name, key)` as Kubernetes expands it: the list is bound, mapped to keys, and sorted by those.
    fn sort_by(
        &mut self,
        at: &'a IdedExpr,
        call: &CallExpr,
        range: &'a IdedExpr,
        name: &'a IdedExpr,
        key: &'a IdedExpr,
    ) -> Box<Checked> {
        const INPUT: &str = "@input";
        let Some(name) = name_of(name) else { return self.refuse(name, "argument must be a simple name") };
        let list = self.check(range);
        self.locals.push(Local { name: INPUT, of: list.of.clone(), extent: list.extent.clone() });
        let (receiver, mapped) = (self.identifier(at, INPUT), self.identifier(at, INPUT));
        let mapping = LoopSyntax { at, fold: Fold::List, range, names: vec![name], filter: None, body: key };
        let keys = self.repeat_over(&mapping, *mapped);
        let sorted = self.function(at, call, SORT_BY_KEYS, true, vec![*receiver, *keys]);
        self.locals.pop();
        self.bound(at, Binding::Plain, *list, *sorted)
    }

    fn bind(
        &mut self,
        at: &IdedExpr,
        binding: Binding,
        name: &'a IdedExpr,
        source: &'a IdedExpr,
        body: &'a IdedExpr,
    ) -> Box<Checked> {
        let Some(name) = name_of(name) else { return self.refuse(name, "variable name must be a simple identifier") };
        let earlier = self.mistakes.len();
        let value = self.check(source);
        if binding != Binding::Plain {
            // Kubernetes expands the macro to two copies of the optional, and finds each mistake in both.
            self.mistakes.extend_from_within(earlier..);
            self.mistakes.truncate(MAX_MISTAKES);
        }
        let (of, extent) = match value.of.bare() {
            _ if binding == Binding::Plain => (value.of.clone(), value.extent.clone()),
            Type::Optional(inner) => ((**inner).clone(), Extent::default()),
            other if other.is_dynamic() => (Type::Dyn, Extent::default()),
            other => {
                self.no_overload(at, "hasValue", true, &[other]);
                (self.no_overload(at, "value", true, &[other]).of, Extent::default())
            }
        };
        self.locals.push(Local { name, of, extent });
        let body = self.check(body);
        self.locals.pop();
        self.bound(at, binding, *value, *body)
    }

    fn bound(&mut self, at: &IdedExpr, binding: Binding, value: Checked, body: Checked) -> Box<Checked> {
        let nothing = Type::optional(Type::Open);
        // Kubernetes evaluates the optional twice: to see whether it has a value, and to take that.
        let again = value.cost.saturating_add(2);
        let (of, extent, bookkeeping) = match (binding, body.of.unify(&nothing)) {
            (Binding::Plain, _) => (body.of, body.extent.displaced(), 0),
            (Binding::OptMap, _) => (Type::optional(body.of), Extent::default(), again.saturating_add(1)),
            (Binding::OptFlatMap, Some(of)) => (of, Extent::default(), again),
            (Binding::OptFlatMap, None) => {
                return self.no_overload(at, operators::CONDITIONAL, false, &[&Type::Bool, &body.of, &nothing]);
            }
        };
        let costs = [value.cost, body.cost, cost::LIST, bookkeeping];
        checked(ExprNode::Bind(binding, Box::new([value.node, body.node])), of, extent, costs)
    }

    fn repeat(&mut self, written: &LoopSyntax<'a>) -> Box<Checked> {
        let range = self.check(written.range);
        self.repeat_over(written, *range)
    }

    fn repeat_over(&mut self, written: &LoopSyntax<'a>, mut range: Checked) -> Box<Checked> {
        let outer = self.locals.len();
        self.innermost_loop = self.innermost_loop.max(Some((outer, written.range.id)));
        let key = self.declare(written, &range);
        let filter = written.filter.map(|filter| self.check(filter));
        let body = match written.fold {
            Fold::All | Fold::Exists => self.condition(written.body),
            _ => self.check(written.body),
        };
        self.locals.truncate(outer);
        // Kubernetes looks this size up only now, when the body may have overwritten the path.
        if matches!(written.range.expr, Expr::Select(_)) {
            range.extent.size = range.extent.place.size();
        }
        self.assemble(written, key, range, filter.map(|filter| *filter), *body)
    }

    /// Declares the loop's locals, and returns the type of the range's keys.
    fn declare(&mut self, written: &LoopSyntax<'a>, range: &Checked) -> Type {
        let (key, value) = match range.of.bare() {
            Type::List(item) => (Type::Int, (**item).clone()),
            Type::Map(entry) => (entry.key.clone(), entry.value.clone()),
            other if other.is_dynamic() => (Type::Dyn, Type::Dyn),
            other => {
                let why = "cannot be range of a comprehension (must be list, map, or dynamic)";
                self.refuse(written.range, format_args!("expression of type '{other}' {why}"));
                (Type::Mistaken, Type::Mistaken)
            }
        };
        let Extent { place, contents, .. } = &range.extent;
        let is_list = contents.map_or(matches!(range.of.bare(), Type::List(_)), |contents| contents.is_list);
        let keys =
            (&key, if is_list { SchemaStep::Index } else { SchemaStep::Key }, contents.map(|contents| contents.keys));
        let values = (&value, SchemaStep::Element, contents.map(|contents| contents.values));
        let skipped = usize::from(written.names.len() == 1 && is_list);
        for (name, (of, step, size)) in written.names.iter().zip([keys, values].into_iter().skip(skipped)) {
            let extent = Extent { place: place.after(step, &self.origin), size, contents: None };
            self.locals.push(Local { name, of: of.clone(), extent });
        }
        key
    }

    fn assemble(
        &mut self,
        written: &LoopSyntax<'_>,
        key: Type,
        range: Checked,
        filter: Option<Checked>,
        body: Checked,
    ) -> Box<Checked> {
        let rounds = range.size();
        let items = Contents::of_list(Size::up_to(body.size().most));
        let scalar = Extent::default();
        let list = Extent::sized(rounds, Some(items));
        let map = Extent::sized(rounds, None);
        let any_map = Type::map(Type::Open, Type::Open);
        // The last two are what the bookkeeping of the expanded macro costs in Kubernetes: in each round, and once.
        let (of, extent, each_round, once) = match written.fold {
            Fold::All => (Type::Bool, scalar, 3, 1),
            Fold::Exists => (Type::Bool, scalar, 4, 1),
            Fold::ExistsOne => (Type::Bool, scalar, 2, 2),
            Fold::List => (Type::list(body.of.clone()), list, cost::LIST + 2, cost::LIST + 1),
            Fold::Map => (Type::map(key, body.of.clone()), map, 3, cost::MAP + 1),
            Fold::MapEntries if body.of.is_dynamic() => (any_map, map, 2, cost::MAP + 1),
            Fold::MapEntries if let Some(of) = body.of.unify(&any_map) => (of, map, 2, cost::MAP + 1),
            Fold::MapEntries => return self.no_overload(written.at, "cel.@mapInsert", false, &[&any_map, &body.of]),
        };
        let (test, gathered) = match written.fold {
            Fold::ExistsOne => (Some(&body), &Type::Int),
            _ => (filter.as_ref(), &of),
        };
        if let Some(test) = test.filter(|test| test.of.unify(&Type::Bool).is_none()) {
            return self.no_overload(written.at, operators::CONDITIONAL, false, &[&test.of, gathered, gathered]);
        }

        let filtering = filter.as_ref().map_or(0, |filter| filter.cost);
        let round = body.cost.saturating_add(filtering).saturating_add(each_round);
        let fold = written.fold;
        let pairs = written.names.len() == 2;
        let filter = filter.map(|filter| filter.node);
        let node = ExprNode::Loop(Box::new(Loop { fold, pairs, range: range.node, filter, body: body.node }));
        checked(node, of, extent, [range.cost, rounds.most.saturating_mul(round), once])
    }
}
