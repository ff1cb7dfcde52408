//! Checks the types of a syntax tree, estimates its cost and lowers it to [`ExprNode`]s, in one pass.

mod call;
mod constant;
mod estimate;
mod extent;
mod initializer;
mod literal;
mod macros;
mod member;
mod schema_path;

use std::fmt::Display;

use ::cel::IdedExpr;
use ::cel::common::ast::Expr;

use self::extent::{Extent, Size};
use self::schema_path::SchemaPath;
use super::error::brief;
use super::node::ExprNode;
use super::{CompileError, Environment, Program, Type, syntax};
use crate::{Release, Str, Value};

/// How large a type may grow: `map(x, {x: x})` doubles one.
const MAX_TYPE_WEIGHT: usize = 64;
/// How many mistakes of one expression are noted.
const MAX_MISTAKES: usize = 100;

/// A program, and why it cannot be used though it is well typed, if it cannot.
pub(super) fn compile(environment: &Environment, source: &str) -> Result<(Program, Option<String>), CompileError> {
    let tree = syntax::parse(source)?;
    let mut checker = TypeChecker::new(environment);
    let Checked { node, of, cost, .. } = *checker.check(&tree);
    if environment.is_stored {
        (checker.bad_literals, checker.bad_constant) = (Vec::new(), None);
    }
    let mistakes = if checker.mistakes.is_empty() { checker.bad_literals } else { checker.mistakes };
    if !mistakes.is_empty() {
        return Err(CompileError::at_each(source, syntax::locate(source, mistakes)));
    }
    let result = of.bare().substitute(&|inner| matches!(inner, Type::Open).then_some(Type::Dyn));
    let innermost_loop = checker.innermost_loop.map(|(_, id)| id);
    Ok((
        Program { root: node, variables: checker.variables.into(), result, cost, innermost_loop },
        checker.bad_constant,
    ))
}

/// A part of the program.
struct Checked {
    node: ExprNode,
    of: Type,
    extent: Extent,
    cost: u64,
}

/// Boxed, to keep the frames of the recursion small.
fn checked(node: ExprNode, of: Type, extent: Extent, costs: impl IntoIterator<Item = u64>) -> Box<Checked> {
    let cost = costs.into_iter().fold(0, u64::saturating_add);
    Box::new(Checked { node, extent: extent.settled(&of), of, cost })
}

impl Checked {
    fn size(&self) -> Size {
        self.extent.size.unwrap_or(Size::UNKNOWN)
    }
}

/// A variable that a macro declares.
struct Local<'a> {
    name: &'a str,
    of: Type,
    extent: Extent,
}

struct TypeChecker<'a> {
    environment: &'a Environment,
    /// Where paths start in the schema.
    origin: SchemaPath,
    variables: Vec<(Str, Type)>,
    locals: Vec<Local<'a>>,
    /// Within the arguments of `format`, literals may mix types.
    is_formatting: bool,
    /// Wrong names and types, each with the id of its node.
    mistakes: Vec<(u64, String)>,
    /// Literals that mix types or cannot be parsed. They are reported only if there is no other mistake.
    bad_literals: Vec<(u64, String)>,
    /// The error of the first constant that cannot be computed.
    bad_constant: Option<String>,
    /// The greatest number of locals around a loop, with the id of what that loop runs over.
    innermost_loop: Option<(usize, u64)>,
}

impl<'a> TypeChecker<'a> {
    fn new(environment: &'a Environment) -> Self {
        let root = environment.variables.first().filter(|_| !environment.is_for_devices);
        Self {
            environment,
            origin: SchemaPath::start(root.map(|(_, root)| root.clone())),
            variables: Vec::new(),
            locals: Vec::new(),
            is_formatting: false,
            mistakes: Vec::new(),
            bad_literals: Vec::new(),
            bad_constant: None,
            innermost_loop: None,
        }
    }

    fn check(&mut self, expr: &'a IdedExpr) -> Box<Checked> {
        let part = match &expr.expr {
            Expr::Literal(value) => literal::scalar(value),
            Expr::List(list) => self.list(list, &mut Vec::new()),
            Expr::Map(map) => self.map(expr, map),
            Expr::Ident(name) => self.identifier(expr, name),
            Expr::Select(select) => self.select(expr, select),
            Expr::Call(call) => self.call(expr, call),
            Expr::Comprehension(comprehension) => self.comprehension(expr, comprehension),
            Expr::Struct(object) => self.initializer(expr, object),
            Expr::Unspecified => self.refuse(expr, "expected an expression"),
        };
        if part.of.weight() > MAX_TYPE_WEIGHT { self.refuse(expr, "the type is nested too deeply") } else { part }
    }

    /// Checks an expression that must be a condition, or may turn out to be.
    fn condition(&mut self, expr: &'a IdedExpr) -> Box<Checked> {
        let part = self.check(expr);
        if part.of.unify(&Type::Bool).is_some() { part } else { self.mismatch(expr, &Type::Bool, &part.of) }
    }

    fn identifier(&mut self, expr: &IdedExpr, name: &str) -> Box<Checked> {
        if let Some(place) = self.local_named(name) {
            let Local { of, extent, .. } = &self.locals[place];
            return checked(ExprNode::Local(place), of.clone(), extent.clone().bound(of), [1]);
        }
        self.global(name.trim_start_matches('.')).unwrap_or_else(|| self.undeclared(expr, name))
    }

    /// The place of the innermost local of this name. From 1.37 on, a name with a leading dot is never a local's.
    fn local_named(&self, name: &str) -> Option<usize> {
        let (environment, bare) = (self.environment, name.trim_start_matches('.'));
        // A stored expression may be of any release. Its dot counts if there is a variable that it can mean.
        let is_variable = || environment.variables.iter().any(|(declared, _)| declared == bare);
        if bare != name && (environment.features.since(Release::V1_37) || (environment.is_stored && is_variable())) {
            return None;
        }
        self.locals.iter().rposition(|local| local.name == bare)
    }

    fn global(&mut self, name: &str) -> Option<Box<Checked>> {
        let Some(variable) = self.environment.variables.iter().find(|(declared, _)| declared == name) else {
            let (name, named) = Type::named(name)?;
            return Some(checked(ExprNode::Type(name), Type::of_type(named), Extent::at(self.origin.clone()), [1]));
        };
        let position = self.variables.iter().position(|(used, _)| used == name).unwrap_or_else(|| {
            self.variables.push(variable.clone());
            self.variables.len() - 1
        });
        let (_, declared) = variable;
        let place = if self.environment.is_for_devices {
            SchemaPath::start(Some(declared.clone()))
        } else {
            self.origin.clone()
        };
        Some(checked(ExprNode::Variable(position), declared.clone(), Extent::at(place), [1]))
    }

    /// The dotted name that `expr` is, unless it starts with a local, or is longer than any global name.
    fn global_name(&self, expr: &IdedExpr, most_parts: usize) -> Option<String> {
        match &expr.expr {
            Expr::Ident(name) if self.local_named(name).is_none() => Some(name.trim_start_matches('.').to_owned()),
            Expr::Select(select) if most_parts > 1 && !select.test => {
                Some(self.global_name(&select.operand, most_parts - 1)? + "." + &select.field)
            }
            _ => None,
        }
    }

    /// Notes a mistake, and stands in for the part that has it, so that further ones are found.
    fn refuse(&mut self, at: &IdedExpr, message: impl Display) -> Box<Checked> {
        if self.mistakes.len() < MAX_MISTAKES {
            self.mistakes.push((at.id, brief(message)));
        }
        checked(ExprNode::Constant(Value::Null), Type::Mistaken, Extent::default(), [])
    }

    fn refuse_literal(&mut self, at: &IdedExpr, message: impl Display) {
        if self.bad_literals.len() < MAX_MISTAKES {
            self.bad_literals.push((at.id, brief(message)));
        }
    }

    fn undeclared(&mut self, expr: &IdedExpr, name: &str) -> Box<Checked> {
        self.refuse(expr, format_args!("undeclared reference to '{name}' (in container '')"))
    }

    fn mismatch(&mut self, expr: &IdedExpr, expected: &Type, found: &Type) -> Box<Checked> {
        self.refuse(expr, format_args!("expected type '{expected}' but found '{found}'"))
    }

    /// `types` begin with that of the receiver, if it `is_method`.
    fn no_overload(&mut self, expr: &IdedExpr, name: &str, is_method: bool, types: &[&Type]) -> Box<Checked> {
        let mut types = types.iter().map(ToString::to_string);
        let receiver = if is_method { types.next().unwrap_or_default() + "." } else { String::new() };
        let types = types.collect::<Vec<_>>().join(", ");
        self.refuse(expr, format_args!("found no matching overload for '{name}' applied to '{receiver}({types})'"))
    }
}
