//! Operators and calls of functions.

use ::cel::IdedExpr;
use ::cel::common::ast::{CallExpr, Expr, LiteralValue, operators};

use super::extent::{Contents, Extent};
use super::{Checked, TypeChecker, checked, estimate};
use crate::cel::Type;
use crate::cel::library::{self, Overload};
use crate::cel::node::{Call, ExprNode, Lookup};

impl<'a> TypeChecker<'a> {
    pub(super) fn call(&mut self, expr: &'a IdedExpr, call: &'a CallExpr) -> Box<Checked> {
        if let Some(part) = self.special_form(expr, call) {
            return part;
        }
        let qualified = self.qualified_function(call);
        let target = call.target.as_deref().filter(|_| qualified.is_none());
        let name = qualified.as_deref().unwrap_or(call.func_name.trim_start_matches('.'));
        // The receiver comes last, as in Kubernetes' estimate, where the order decides which path overwrites which.
        let mut arguments = Vec::new();
        for argument in &call.args {
            let part = match target {
                Some(format) if name == "format" => self.formatted(expr, format, argument),
                _ => self.check(argument),
            };
            arguments.push(*part);
        }
        if let Some(target) = target {
            arguments.insert(0, *self.check(target));
        }
        self.apply(expr, call, name, target.is_some(), arguments)
    }

    /// Checks the values of a `format`, and the clauses too if both are literals.
    fn formatted(&mut self, call: &IdedExpr, format: &IdedExpr, values: &'a IdedExpr) -> Box<Checked> {
        let was_formatting = std::mem::replace(&mut self.is_formatting, true);
        let mut types = Vec::new();
        let part = match &values.expr {
            Expr::List(list) => self.list(list, &mut types),
            _ => self.check(values),
        };
        self.is_formatting = was_formatting;
        if let (Expr::Literal(LiteralValue::String(format)), Expr::List(list)) = (&format.expr, &values.expr)
            && let Err((culprit, cause)) = library::check_format(format.inner(), &types)
        {
            self.refuse_literal(culprit.map_or(call, |index| &list.elements[index]), cause);
        }
        part
    }

    /// The name of a function such as `sets.contains`, which looks like a method.
    fn qualified_function(&self, call: &CallExpr) -> Option<String> {
        let Expr::Ident(prefix) = &call.target.as_deref()?.expr else { return None };
        if prefix.trim_start_matches('.') == "jsonpatch" && !self.environment.has_patch_types {
            return None;
        }
        let name = format!("{}.{}", prefix.trim_start_matches('.'), call.func_name);
        library::is_declared(&name, self.environment.list_extensions).then_some(name)
    }

    fn special_form(&mut self, expr: &'a IdedExpr, call: &'a CallExpr) -> Option<Box<Checked>> {
        Some(match (call.func_name.as_str(), &call.args[..]) {
            (operators::LOGICAL_AND, operands) => self.logic(false, operands),
            (operators::LOGICAL_OR, operands) => self.logic(true, operands),
            (operators::OPT_SELECT, [of, IdedExpr { expr: Expr::Literal(LiteralValue::String(name)), .. }]) => {
                self.field(expr, of, name, Lookup::Optional)
            }
            _ => return self.call_macro(expr, call),
        })
    }

    fn logic(&mut self, settling: bool, operands: &'a [IdedExpr]) -> Box<Checked> {
        let mut nodes = Vec::new();
        let mut costs = Vec::new();
        let mut of = Type::Bool;
        for operand in operands {
            let mut part = self.check(operand);
            if part.of.unify(&Type::Bool).is_none() {
                part = self.mismatch(operand, &Type::Bool, &part.of);
                of = Type::Mistaken;
            }
            costs.push(part.cost);
            nodes.push(part.node);
        }
        checked(ExprNode::Logic(settling, nodes.into()), of, Extent::default(), costs)
    }

    fn apply(
        &mut self,
        expr: &IdedExpr,
        call: &CallExpr,
        name: &str,
        is_method: bool,
        arguments: Vec<Checked>,
    ) -> Box<Checked> {
        match (name, arguments.len()) {
            (operators::CONDITIONAL, 3) => self.conditional(expr, counted(arguments)),
            (operators::INDEX | operators::OPT_INDEX, 2) => {
                let [holder, key] = counted(arguments);
                self.index(
                    expr,
                    if name == operators::INDEX { Lookup::Required } else { Lookup::Optional },
                    holder,
                    key,
                )
            }
            ("or" | "orValue", 2) if is_method => self.fallback(expr, name, counted(arguments)),
            _ if !library::is_declared(name, self.environment.list_extensions) => self.undeclared(expr, name),
            _ => self.function(expr, call, name, is_method, arguments),
        }
    }

    fn conditional(&mut self, expr: &IdedExpr, [condition, then, otherwise]: [Checked; 3]) -> Box<Checked> {
        let Some(of) = condition.of.unify(&Type::Bool).and(then.of.unify(&otherwise.of)) else {
            return self.no_overload(expr, operators::CONDITIONAL, false, &[&condition.of, &then.of, &otherwise.of]);
        };
        let contents = Contents::either(then.extent.contents, otherwise.extent.contents);
        let extent = Extent::sized(then.size().or(otherwise.size()), contents);
        let costs = [condition.cost, then.cost.max(otherwise.cost)];
        checked(ExprNode::Conditional(Box::new([condition.node, then.node, otherwise.node])), of, extent, costs)
    }

    fn fallback(&mut self, expr: &IdedExpr, name: &str, [first, second]: [Checked; 2]) -> Box<Checked> {
        let unwraps = name == "orValue";
        let inner = match first.of.bare() {
            Type::Optional(inner) => Some((**inner).clone()),
            other => other.is_dynamic().then_some(Type::Open),
        };
        let of = inner.and_then(|inner| match second.of.bare() {
            _ if unwraps => inner.unify(&second.of),
            other if other.is_dynamic() => Some(Type::optional(inner)),
            other => Type::optional(inner).unify(other),
        });
        let Some(of) = of else { return self.no_overload(expr, name, true, &[&first.of, &second.of]) };
        let costs = [first.cost, second.cost, 1];
        let pair = Box::new([first.node, second.node]);
        checked(if unwraps { ExprNode::OrValue(pair) } else { ExprNode::Or(pair) }, of, Extent::default(), costs)
    }

    /// With arguments of type `dyn` several overloads may fit. The worst of them is estimated.
    pub(super) fn function(
        &mut self,
        expr: &IdedExpr,
        call: &CallExpr,
        name: &str,
        is_method: bool,
        arguments: Vec<Checked>,
    ) -> Box<Checked> {
        let types: Vec<&Type> = arguments.iter().map(|argument| &argument.of).collect();
        let mut overloads = Vec::<&Overload>::new();
        let mut result = None;
        for overload in library::find(name, is_method, self.environment.list_extensions) {
            if let Some(of) = overload.accept(&types).filter(|_| overload.exists_in(self.environment.features)) {
                result = Some(if result.is_none_or(|known| known == of) { of } else { Type::Dyn });
                overloads.push(overload);
                // The first that fits settles a type that was still open, such as that of the items of `[]`.
                if types.iter().any(|argument| argument.is_unsettled()) {
                    break;
                }
            }
        }
        let Some(result) = result else { return self.no_overload(expr, name, is_method, &types) };

        let classes = || overloads.iter().map(|overload| overload.function.cost);
        let cost =
            classes().map(|class| estimate::cost(class, &arguments, self.environment.features)).max().unwrap_or(0);
        let sized = classes().map(|class| estimate::result(class, &arguments)).filter(|it| it.size.is_some());
        let extent = match &arguments[..] {
            [value] if name == "dyn" => value.extent.displaced(),
            _ => sized.max_by_key(|extent| extent.size.map(|size| size.most)).unwrap_or_default(),
        };
        let costs: Vec<u64> = arguments.iter().map(|argument| argument.cost).chain([cost]).collect();
        let arguments = arguments.into_iter().map(|argument| argument.node).collect();
        let node = self.precompute(call, Call { overloads: overloads.into(), arguments, is_free: false });
        checked(node, result, extent, costs)
    }
}

fn counted<const N: usize>(arguments: Vec<Checked>) -> [Checked; N] {
    arguments.try_into().ok().expect("the arguments were counted")
}
