//! Checks the types of a syntax tree, estimates its cost and lowers it to [`Node`]s, in one pass.

mod call;
mod literal;
mod macros;

use std::fmt::Display;

use ::cel::IdedExpr;
use ::cel::common::ast::{Expr, SelectExpr};

use super::node::{Lookup, Node};
use super::{CompileError, Environment, Program, Type, library, syntax};
use crate::Str;

/// The object whose fields are the composite variables.
const COMPOSITES: &str = "variables";
/// How large a type may grow: `map(x, {x: x})` doubles one.
const MAX_TYPE_WEIGHT: usize = 64;
const TYPE_NAMES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "int",
    "list",
    "map",
    "net.CIDR",
    "net.IP",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

pub(super) fn compile(environment: &Environment, source: &str) -> Result<Program, CompileError> {
    let tree = syntax::parse(source)?;
    let mut checker = Checker { environment, variables: Vec::new(), locals: Vec::new(), is_formatting: false };
    let Checked { node, of, cost } = *checker
        .check(&tree)
        .map_err(|Mistake(id, message)| CompileError::at(source, syntax::offset_of(source, id), message))?;
    let result = of.bare().substitute(&|inner| matches!(inner, Type::Open).then_some(Type::Dyn));
    Ok(Program { root: node, variables: checker.variables.into(), result, cost })
}

/// What is wrong with the node that has this id.
struct Mistake(u64, String);

fn refuse<T>(at: &IdedExpr, message: impl Display) -> Result<T, Mistake> {
    Err(Mistake(at.id, message.to_string()))
}

/// A part of the program. Its type carries the largest size that its value can have, where that is known.
struct Checked {
    node: Node,
    of: Type,
    cost: u64,
}

/// Boxed, to keep the frames of the recursion small.
type Verdict = Result<Box<Checked>, Mistake>;

fn checked(node: Node, of: Type, costs: impl IntoIterator<Item = u64>) -> Verdict {
    Ok(Box::new(Checked { node, of, cost: costs.into_iter().fold(0, u64::saturating_add) }))
}

impl Checked {
    fn size(&self) -> u64 {
        self.of.max_size().unwrap_or(match self.of {
            Type::String | Type::Bytes | Type::List(_) | Type::Map(_) | Type::Optional(_) | Type::Dyn | Type::Open => {
                u64::MAX
            }
            _ => 1,
        })
    }
}

struct Checker<'a> {
    environment: &'a Environment,
    variables: Vec<(Str, Type)>,
    locals: Vec<(&'a str, Type)>,
    /// Within the arguments of `format`, literals may mix types.
    is_formatting: bool,
}

impl<'a> Checker<'a> {
    fn check(&mut self, expr: &'a IdedExpr) -> Verdict {
        let verdict = match &expr.expr {
            Expr::Literal(value) => literal::scalar(value),
            Expr::List(list) => self.list(list, &mut Vec::new()),
            Expr::Map(map) => self.map(expr, map),
            Expr::Ident(name) => self.identifier(expr, name),
            Expr::Select(select) => self.select(expr, select),
            Expr::Call(call) => self.call(expr, call),
            Expr::Comprehension(comprehension) => self.comprehension(expr, comprehension),
            Expr::Struct(_) | Expr::Unspecified => refuse(expr, "objects cannot be constructed here"),
        };
        match verdict {
            Ok(part) if part.of.weight() > MAX_TYPE_WEIGHT => refuse(expr, "the type is nested too deeply"),
            verdict => verdict,
        }
    }

    /// Checks an expression that must be of the `expected` type, or may turn out to be.
    fn expect(&mut self, expr: &'a IdedExpr, expected: &Type) -> Verdict {
        let part = self.check(expr)?;
        if part.of.unify(expected).is_some() { Ok(part) } else { mismatch(expr, expected, &part.of) }
    }

    fn identifier(&mut self, expr: &IdedExpr, name: &str) -> Verdict {
        if let Some(place) = self.locals.iter().rposition(|(local, _)| *local == name) {
            return checked(Node::Local(place), self.locals[place].1.clone(), [1]);
        }
        self.global(name.trim_start_matches('.')).unwrap_or_else(|| undeclared(expr, name))
    }

    fn global(&mut self, name: &str) -> Option<Verdict> {
        if let Some(variable) = self.environment.variables.iter().find(|(declared, _)| declared == name) {
            let place = self.variables.iter().position(|(used, _)| used == name).unwrap_or_else(|| {
                self.variables.push(variable.clone());
                self.variables.len() - 1
            });
            return Some(checked(Node::Variable(place), variable.1.clone(), [1]));
        }
        TYPE_NAMES.iter().find(|known| **known == name).map(|name| checked(Node::Type(name), Type::Type, [1]))
    }

    /// The dotted name that `expr` is, unless it starts with a local, or is longer than any global name.
    fn global_name(&self, expr: &IdedExpr, most_parts: usize) -> Option<String> {
        match &expr.expr {
            Expr::Ident(name) if self.locals.iter().all(|(local, _)| local != name) => {
                Some(name.trim_start_matches('.').to_owned())
            }
            Expr::Select(select) if most_parts > 1 && !select.test => {
                Some(self.global_name(&select.operand, most_parts - 1)? + "." + &select.field)
            }
            _ => None,
        }
    }

    fn select(&mut self, expr: &IdedExpr, select: &'a SelectExpr) -> Verdict {
        if let Some(verdict) = self.global_name(expr, 3).and_then(|name| self.global(&name)) {
            return verdict;
        }
        let lookup = if select.test { Lookup::Presence } else { Lookup::Required };
        self.field(expr, &select.operand, &select.field, lookup)
    }

    fn field(&mut self, expr: &IdedExpr, of: &'a IdedExpr, name: &str, lookup: Lookup) -> Verdict {
        match &self.environment.composites {
            Some(composites) if self.global_name(of, 1).is_some_and(|name| name == COMPOSITES) => {
                composite(expr, name, composites.get(name), lookup)
            }
            _ => field(expr, *self.check(of)?, name, lookup),
        }
    }
}

fn composite(expr: &IdedExpr, name: &str, declared: Option<&Type>, lookup: Lookup) -> Verdict {
    let Some(declared) = declared else { return undefined(expr, name) };
    let node = Node::Composite(name.into());
    match lookup {
        Lookup::Required => checked(node, declared.clone(), [2]),
        Lookup::Presence => checked(Node::Constant(true.into()), Type::Bool, [1]),
        Lookup::Optional => {
            let wrap = library::find("optional.of", false, false).map(|overload| overload.function).collect();
            checked(Node::Call(wrap, Box::new([node])), Type::optional(declared.clone()), [2])
        }
    }
}

/// The type to look into, and whether it came in an optional.
fn unwrapped(of: &Type) -> (&Type, bool) {
    match of.bare() {
        Type::Optional(inner) => (inner.bare(), true),
        bare => (bare, false),
    }
}

fn field(expr: &IdedExpr, of: Checked, name: &str, lookup: Lookup) -> Verdict {
    let (inner, is_optional) = unwrapped(&of.of);
    let (name, found) = match inner {
        Type::Object(object) => match object.select(name) {
            Some((name, field)) => (name.as_str(), field.clone()),
            None => return undefined(expr, name),
        },
        // Kubernetes knows the size of `map['key']`, but not of `map.key`.
        Type::Map(entry) => (name, entry.1.bare().clone()),
        _ if inner.is_dynamic() => (name, Type::Dyn),
        _ => return refuse(expr, format_args!("type '{inner}' does not support field selection")),
    };
    let is_free = lookup == Lookup::Presence || lookup == Lookup::Required && (is_optional || inner.is_dynamic());
    let found = match lookup {
        Lookup::Presence => Type::Bool,
        Lookup::Required if !is_optional => found,
        _ => Type::optional(found),
    };
    let key = Node::Constant(name.into());
    checked(Node::Member(lookup, Box::new([of.node, key])), found, [of.cost, u64::from(!is_free)])
}

fn undeclared<T>(expr: &IdedExpr, name: &str) -> Result<T, Mistake> {
    refuse(expr, format_args!("undeclared reference to '{name}'"))
}

fn undefined<T>(expr: &IdedExpr, name: &str) -> Result<T, Mistake> {
    refuse(expr, format_args!("undefined field '{name}'"))
}

fn mismatch<T>(expr: &IdedExpr, expected: &Type, found: &Type) -> Result<T, Mistake> {
    refuse(expr, format_args!("expected type '{expected}' but found '{found}'"))
}
