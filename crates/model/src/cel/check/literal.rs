//! Literals. Those that JSON can hold become constants, which need not be built in each run.

use ::cel::IdedExpr;
use ::cel::common::ast::{EntryExpr, ListExpr, LiteralValue, MapExpr};

use super::extent::{Contents, Extent, Size};
use super::{Checked, TypeChecker, checked};
use crate::Value;
use crate::cel::Type;
use crate::cel::library::cost;
use crate::cel::node::ExprNode;

pub(super) fn scalar(literal: &LiteralValue) -> Box<Checked> {
    let (node, of, size) = match literal {
        LiteralValue::Null => (ExprNode::Constant(Value::Null), Type::Null, 1),
        LiteralValue::Boolean(truth) => (ExprNode::Constant(Value::Bool(**truth)), Type::Bool, 1),
        LiteralValue::Int(number) => (ExprNode::Constant(Value::Int(**number)), Type::Int, 1),
        LiteralValue::UInt(number) => (ExprNode::Uint(**number), Type::Uint, 1),
        LiteralValue::Double(number) => (ExprNode::Constant(Value::Float(**number)), Type::Double, 1),
        LiteralValue::Bytes(bytes) => (ExprNode::Bytes(bytes.inner().into()), Type::Bytes, bytes.len()),
        LiteralValue::String(text) => (ExprNode::Constant(text.inner().into()), Type::String, text.chars().count()),
    };
    checked(node, of, Extent::sized(Size::exactly(size), None), [])
}

/// The items, keys or values of a literal.
struct LiteralElements {
    of: Type,
    /// The type that all must have: that of the first, with what it left open filled in.
    expected: Type,
    size: Option<Size>,
    cost: u64,
    is_mixed: bool,
}

impl LiteralElements {
    fn new() -> Self {
        Self { of: Type::Open, expected: Type::Open, size: None, cost: 0, is_mixed: false }
    }

    fn size(&self) -> Size {
        self.size.unwrap_or(Size::exactly(0))
    }
}

/// Whether two types are equal. Even `dyn` differs from every other type here; only an open type may be filled in.
fn is_same(left: &Type, right: &Type) -> bool {
    match (left.bare(), right.bare()) {
        (Type::Open, _) | (_, Type::Open) => true,
        (Type::List(left), Type::List(right)) | (Type::Optional(left), Type::Optional(right)) => is_same(left, right),
        (Type::Map(left), Type::Map(right)) => is_same(&left.key, &right.key) && is_same(&left.value, &right.value),
        _ => left == right,
    }
}

fn constant(node: &ExprNode) -> Option<&Value> {
    if let ExprNode::Constant(value) = node { Some(value) } else { None }
}

impl<'a> TypeChecker<'a> {
    fn add_to(&mut self, column: &mut LiteralElements, expr: &IdedExpr, part: Checked, is_optional: bool) -> ExprNode {
        let of = match part.of.bare() {
            Type::Optional(inner) if is_optional => inner,
            other if is_optional && !other.is_dynamic() => {
                self.mismatch(expr, &Type::optional(other.clone()), other);
                other
            }
            other => other,
        };
        match column.expected.unify(of) {
            Some(unified) if is_same(&column.expected, of) => column.expected = unified,
            _ if self.is_formatting || column.is_mixed => {}
            _ => {
                column.is_mixed = true;
                self.refuse_literal(expr, format_args!("expected type '{}' but found '{of}'", column.expected));
            }
        }
        column.of = column.of.unify(of).unwrap_or(Type::Dyn);
        column.size = Some(column.size.map_or(part.size(), |size| size.or(part.size())));
        column.cost = column.cost.saturating_add(part.cost);
        part.node
    }

    /// Leaves the type of each item in `types`.
    pub(super) fn list(&mut self, list: &'a ListExpr, types: &mut Vec<Type>) -> Box<Checked> {
        let mut column = LiteralElements::new();
        let mut items = Vec::new();
        for (index, item) in list.elements.iter().enumerate() {
            let is_optional = list.optional_indices.binary_search(&index).is_ok();
            let part = self.check(item);
            types.push(part.of.clone());
            items.push((self.add_to(&mut column, item, *part, is_optional), is_optional));
        }
        finish_list(items, column, self.folds_literals())
    }

    pub(super) fn map(&mut self, expr: &IdedExpr, map: &'a MapExpr) -> Box<Checked> {
        let mut keys = LiteralElements::new();
        let mut values = LiteralElements::new();
        let mut entries = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else {
                return self.refuse(expr, "expected a key and a value");
            };
            let key = self.check(&entry.key);
            let value = self.check(&entry.value);
            let key = self.add_to(&mut keys, &entry.key, *key, false);
            entries.push((key, self.add_to(&mut values, &entry.value, *value, entry.optional), entry.optional));
            // Each map entry of another type is reported, whereas in a list only the first is.
            (keys.is_mixed, values.is_mixed) = (false, false);
        }
        finish_map(entries, keys, values, self.folds_literals())
    }

    /// In a mutation a literal must stay apart from the data of an object, since not every literal can go into a patch.
    fn folds_literals(&self) -> bool {
        !self.environment.has_patch_types
    }
}

fn finish_list(items: Vec<(ExprNode, bool)>, column: LiteralElements, folds: bool) -> Box<Checked> {
    let extent = Extent::sized(Size::exactly(items.len()), Some(Contents::of_list(column.size())));
    let constants = items.iter().map(|(item, is_optional)| constant(item).filter(|_| !is_optional).cloned());
    let node = match constants.collect::<Option<Value>>().filter(|_| folds) {
        Some(list) => ExprNode::Constant(list),
        None => ExprNode::List { is_constant: items.iter().all(|(item, _)| item.is_constant()), items: items.into() },
    };
    checked(node, Type::list(column.of), extent, [column.cost, cost::LIST])
}

fn finish_map(
    entries: Vec<(ExprNode, ExprNode, bool)>,
    keys: LiteralElements,
    values: LiteralElements,
    folds: bool,
) -> Box<Checked> {
    let contents = Contents { is_list: false, keys: keys.size(), values: values.size() };
    let extent = Extent::sized(Size::exactly(entries.len()), Some(contents));
    let constants = entries.iter().map(|(key, value, is_optional)| {
        Some((constant(key)?.as_str()?, constant(value).filter(|_| !is_optional)?.clone()))
    });
    let node = match constants.collect::<Option<_>>().filter(|_| folds) {
        Some(map) => ExprNode::Constant(Value::Object(map)),
        None => {
            let is_constant = entries.iter().all(|(key, value, _)| key.is_constant() && value.is_constant());
            ExprNode::Map { entries: entries.into(), is_constant }
        }
    };
    checked(node, Type::map(keys.of, values.of), extent, [keys.cost, values.cost, cost::MAP])
}
