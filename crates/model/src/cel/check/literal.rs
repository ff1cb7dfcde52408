//! Literals. Those that JSON can hold become constants, which cost nothing to evaluate.

use ::cel::IdedExpr;
use ::cel::common::ast::{EntryExpr, ListExpr, LiteralValue, MapExpr};

use super::{Checked, Checker, Mistake, Verdict, checked, mismatch, refuse};
use crate::Value;
use crate::cel::Type;
use crate::cel::library::cost;
use crate::cel::node::Node;

pub(super) fn scalar(literal: &LiteralValue) -> Verdict {
    let (node, of) = match literal {
        LiteralValue::Null => (Node::Constant(Value::Null), Type::Null),
        LiteralValue::Boolean(truth) => (Node::Constant(Value::Bool(**truth)), Type::Bool),
        LiteralValue::Int(number) => (Node::Constant(Value::Int(**number)), Type::Int),
        LiteralValue::UInt(number) => (Node::Uint(**number), Type::Uint),
        LiteralValue::Double(number) => (Node::Constant(Value::Float(**number)), Type::Double),
        LiteralValue::Bytes(bytes) => (Node::Bytes(bytes.inner().into()), Type::Bytes.at_most(bytes.len() as u64)),
        LiteralValue::String(text) => {
            (Node::Constant(text.inner().into()), Type::String.at_most(text.chars().count() as u64))
        }
    };
    checked(node, of, [])
}

/// The items, keys or values of a literal.
struct Column {
    of: Type,
    cost: u64,
    is_homogeneous: bool,
}

impl Column {
    fn new(is_homogeneous: bool) -> Self {
        Self { of: Type::Open, cost: 0, is_homogeneous }
    }

    fn add(&mut self, expr: &IdedExpr, part: Checked, is_optional: bool) -> Result<Node, Mistake> {
        let of = match part.of.bare() {
            Type::Optional(inner) if is_optional => inner,
            _ if is_optional && !part.of.is_dynamic() => return mismatch(expr, &Type::optional(Type::Open), &part.of),
            _ => &part.of,
        };
        // Even `dyn` is unlike every other type here; only what is still open may be filled in.
        self.of = match self.of.unify(of) {
            Some(unified) if is_same(&self.of, of) => unified,
            _ if self.is_homogeneous => return mismatch(expr, &self.of, of),
            _ => Type::Dyn,
        };
        self.cost = self.cost.saturating_add(part.cost);
        Ok(part.node)
    }
}

fn is_same(left: &Type, right: &Type) -> bool {
    match (left.bare(), right.bare()) {
        (Type::Open, _) | (_, Type::Open) => true,
        (Type::List(left), Type::List(right)) | (Type::Optional(left), Type::Optional(right)) => is_same(left, right),
        (Type::Map(left), Type::Map(right)) => is_same(&left.0, &right.0) && is_same(&left.1, &right.1),
        _ => left == right,
    }
}

fn constant(node: &Node) -> Option<&Value> {
    if let Node::Constant(value) = node { Some(value) } else { None }
}

impl<'a> Checker<'a> {
    /// Leaves the type of each item in `types`.
    pub(super) fn list(&mut self, list: &'a ListExpr, types: &mut Vec<Type>) -> Verdict {
        let (mut column, mut items) = (Column::new(!self.is_formatting), Vec::new());
        for (index, item) in list.elements.iter().enumerate() {
            let is_optional = list.optional_indices.binary_search(&index).is_ok();
            let part = self.check(item)?;
            types.push(part.of.clone());
            items.push((column.add(item, *part, is_optional)?, is_optional));
        }
        let of = Type::list(column.of).at_most(items.len() as u64);
        let constants = items.iter().map(|(item, is_optional)| constant(item).filter(|_| !is_optional).cloned());
        let node = constants.collect::<Option<Value>>().map_or_else(|| Node::List(items.into()), Node::Constant);
        checked(node, of, [column.cost, cost::LIST])
    }

    pub(super) fn map(&mut self, expr: &IdedExpr, map: &'a MapExpr) -> Verdict {
        let (mut keys, mut values, mut entries) =
            (Column::new(!self.is_formatting), Column::new(!self.is_formatting), Vec::new());
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { return refuse(expr, "expected a key and a value") };
            let key = keys.add(&entry.key, *self.check(&entry.key)?, false)?;
            entries.push((key, values.add(&entry.value, *self.check(&entry.value)?, entry.optional)?, entry.optional));
        }
        let of = Type::map(keys.of, values.of).at_most(entries.len() as u64);
        let constants = entries.iter().map(|(key, value, is_optional)| {
            Some((constant(key)?.as_str()?, constant(value).filter(|_| !is_optional)?.clone()))
        });
        let constants = constants.collect::<Option<_>>().map(Value::Object);
        checked(
            constants.map_or_else(|| Node::Map(entries.into()), Node::Constant),
            of,
            [keys.cost, values.cost, cost::MAP],
        )
    }
}
